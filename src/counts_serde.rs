//! Counters in a reply: a struct of whole numbers, under their names in the API.

use core::fmt;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::limiter::stats::{Counts, Stats};

macro_rules! as_struct {
    ($type:ident { $($field:ident),* }) => {const _: () = {
        const NAMES: &[&str] = &[$(stringify!($field)),*];

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                // With no `..`, so that a new counter cannot be left out.
                let Self { $($field),* } = self;
                let mut fields = serializer.serialize_struct(stringify!($type), NAMES.len())?;
                $(fields.serialize_field(stringify!($field), $field)?;)*
                fields.end()
            }
        }

        /// A missing counter is 0 and an unknown one is skipped, so releases read each other's.
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let fields = Fields::<{ NAMES.len() }>(NAMES);
                let [$($field),*] = deserializer.deserialize_struct(stringify!($type), NAMES, fields)?;
                Ok(Self { $($field),* })
            }
        }
    };};
}

as_struct!(Counts {
    allowed,
    delayed,
    denied,
    queue_full,
    timed_out,
    abandoned,
    crowded_out,
    evicted_in_debt
});
as_struct!(Stats {
    allowed,
    delayed,
    denied,
    queue_full,
    timed_out,
    abandoned,
    crowded_out,
    evicted_in_debt,
    keys,
    bytes
});

/// Reads the fields of these names, in their order.
struct Fields<const N: usize>(&'static [&'static str]);

impl<'de, const N: usize> de::Visitor<'de> for Fields<N> {
    type Value = [u64; N];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a limiter's counters")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<[u64; N], A::Error> {
        let mut values = [0; N];
        while let Some(position) = map.next_key_seed(PositionIn(self.0))? {
            match position {
                Some(position) => values[position] = map.next_value()?,
                None => _ = map.next_value::<de::IgnoredAny>()?,
            }
        }
        Ok(values)
    }

    /// For formats that write no names.
    fn visit_seq<A: de::SeqAccess<'de>>(self, mut sequence: A) -> Result<[u64; N], A::Error> {
        let mut values = [0; N];
        for (position, value) in values.iter_mut().enumerate() {
            *value = sequence
                .next_element()?
                .ok_or_else(|| de::Error::invalid_length(position, &self))?;
        }
        Ok(values)
    }
}

/// Reads a field's name, with no need for an allocator.
struct PositionIn(&'static [&'static str]);

impl<'de> de::DeserializeSeed<'de> for PositionIn {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl de::Visitor<'_> for PositionIn {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a counter's name")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok(self.0.iter().position(|known| *known == name))
    }
}
