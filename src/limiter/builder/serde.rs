//! A builder's choices in a config file: one word each, however it is cased and separated.

use core::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Allocate, WhenFull};

macro_rules! as_words {
    ($type:ident: $($variant:ident = $word:literal),*) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(match self { $(Self::$variant => $word),* })
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(OneOf(&[$(($word, Self::$variant)),*]))
            }
        }
    };
}

as_words!(WhenFull: Inherit = "inherit", Forgive = "forgive");
as_words!(Allocate: UpFront = "up_front", OnFirstUse = "on_first_use");

struct OneOf<T: 'static>(&'static [(&'static str, T)]);

impl<T: Copy> de::Visitor<'_> for OneOf<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, (word, _))| {
            write!(f, "{}{word:?}", if index == 0 { "" } else { " or " })
        })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        match self.0.iter().find(|(word, _)| letters(word).eq(letters(text))) {
            Some((_, choice)) => Ok(*choice),
            None => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }
}

fn letters(text: &str) -> impl Iterator<Item = char> {
    let is_separator = |c: &char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{feff}');
    text.chars().filter(move |c| !is_separator(c)).map(|c| c.to_ascii_lowercase())
}
