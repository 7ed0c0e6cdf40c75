//! Wait limits in a config file. Both are required and any other name is an error, so that a
//! misspelt one is never passed over.

use core::fmt;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::WaitLimits;
use crate::quota::Length;

const MAX_WAIT: &str = "max_wait";
const MAX_WAITERS: &str = "max_waiters";
const NAMES: &[&str] = &[MAX_WAIT, MAX_WAITERS];

impl Serialize for WaitLimits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("WaitLimits", NAMES.len())?;
        fields.serialize_field(MAX_WAIT, &Length(self.max_wait))?;
        fields.serialize_field(MAX_WAITERS, &self.max_waiters)?;
        fields.end()
    }
}

impl<'de> Deserialize<'de> for WaitLimits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("WaitLimits", NAMES, Fields)
    }
}

struct Fields;

impl<'de> de::Visitor<'de> for Fields {
    type Value = WaitLimits;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("wait limits, like { max_wait = \"30s\", max_waiters = 200 }")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<WaitLimits, A::Error> {
        let (mut max_wait, mut max_waiters) = (None, None);
        while let Some(name) = map.next_key_seed(Name)? {
            let is_repeated = match name {
                MAX_WAIT => max_wait.replace(map.next_value::<Length>()?.0).is_some(),
                _ => max_waiters.replace(map.next_value()?).is_some(),
            };
            if is_repeated {
                return Err(de::Error::duplicate_field(name));
            }
        }
        Ok(WaitLimits::new(
            max_wait.ok_or_else(|| de::Error::missing_field(MAX_WAIT))?,
            max_waiters.ok_or_else(|| de::Error::missing_field(MAX_WAITERS))?,
        ))
    }

    /// For formats that write no names.
    fn visit_seq<A: de::SeqAccess<'de>>(self, mut sequence: A) -> Result<WaitLimits, A::Error> {
        let short = |length| de::Error::invalid_length(length, &self);
        let Length(max_wait) = sequence.next_element()?.ok_or_else(|| short(0))?;
        Ok(WaitLimits::new(max_wait, sequence.next_element()?.ok_or_else(|| short(1))?))
    }
}

/// Reads a field's name, with no need for an allocator.
struct Name;

impl<'de> de::DeserializeSeed<'de> for Name {
    type Value = &'static str;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl de::Visitor<'_> for Name {
    type Value = &'static str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a wait limit's name")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        let known = NAMES.iter().copied().find(|known| *known == name);
        known.ok_or_else(|| E::unknown_field(name, NAMES))
    }
}
