//! A WhatsApp address, as far as the examples and the recipes need one. It has the names of
//! whatsapp-rust's `Jid`, which needs a newer compiler and is used in `examples/whatsapp-rust`.

use std::fmt;

const GROUPS: &str = "g.us";

/// Like the real one, it hashes its device too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Jid {
    pub user: String,
    server: &'static str,
    device: u16,
}

impl Jid {
    pub fn group(id: impl Into<String>) -> Self {
        Self { user: id.into(), server: GROUPS, device: 0 }
    }

    /// A user, by phone number.
    pub fn pn(number: impl Into<String>) -> Self {
        Self::pn_device(number, 0)
    }

    pub fn pn_device(number: impl Into<String>, device: u16) -> Self {
        Self { user: number.into(), server: "s.whatsapp.net", device }
    }

    pub fn status_broadcast() -> Self {
        Self { user: "status".into(), server: "broadcast", device: 0 }
    }

    /// The same user, without the device.
    pub fn to_non_ad(&self) -> Self {
        Self { device: 0, ..self.clone() }
    }
}

pub trait JidExt {
    fn is_group(&self) -> bool;
}

impl JidExt for Jid {
    fn is_group(&self) -> bool {
        self.server == GROUPS
    }
}

impl fmt::Display for Jid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.device {
            0 => write!(f, "{}@{}", self.user, self.server),
            device => write!(f, "{}:{device}@{}", self.user, self.server),
        }
    }
}
