//! A length of time in a config file, written as a quota's period is.

use core::fmt;
use core::time::Duration;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::decimal::ONE;
use super::error::QuotaError;
use super::words::Words;
use super::{text, units};

/// Text such as "30s" for people, and serde's own form of a `Duration` for binary formats.
pub(crate) struct Length(pub(crate) Duration);

impl Serialize for Length {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let nanos = u64::try_from(self.0.as_nanos()).ok();
        match nanos.and_then(|nanos| Some((nanos, units::to_print(nanos)?))) {
            _ if !serializer.is_human_readable() => self.0.serialize(serializer),
            Some((0, _)) => serializer.serialize_str("0s"),
            Some((nanos, unit)) => {
                serializer.collect_str(&format_args!("{}{}", nanos / unit.nanos, unit.names[0]))
            }
            None if self.0 == Duration::MAX => serializer.serialize_str("unlimited"),
            None => self.0.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(AnyForm).map(Self)
        } else {
            Duration::deserialize(deserializer).map(Self)
        }
    }
}

struct AnyForm;

impl<'de> de::Visitor<'de> for AnyForm {
    type Value = Duration;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time with its unit, like \"30s\" or \"500ms\", or \"unlimited\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Duration, E> {
        parse(text).map_err(|fault| E::custom(format_args!("invalid time {text:?}: {fault}")))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Duration, A::Error> {
        Duration::deserialize(MapAccessDeserializer::new(map))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, sequence: A) -> Result<Duration, A::Error> {
        Duration::deserialize(SeqAccessDeserializer::new(sequence))
    }
}

fn parse(text: &str) -> Result<Duration, &'static str> {
    const TOO_LONG: &str = "it is over 584 years (for no limit, write \"unlimited\")";
    let mut words = Words(text);
    let length = if words.eat(&["unlimited"]) {
        Duration::MAX
    } else {
        let nanos = text::period(&mut words).map_err(|error| match error {
            QuotaError::Malformed { fault } => fault,
            _ => TOO_LONG,
        })?;
        Duration::from_nanos(u64::try_from(nanos / ONE).or(Err(TOO_LONG))?)
    };
    words.is_at_end().then_some(length).ok_or("nothing may follow the time")
}
