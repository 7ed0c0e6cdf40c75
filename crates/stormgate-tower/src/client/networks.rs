//! The address ranges of trusted proxies.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net};

use super::address::canonical;
use crate::error::Fault;

pub(super) struct Networks(Vec<IpNet>);

impl Networks {
    /// Each text holds any number of ranges, as an environment variable would.
    pub(super) fn parse(texts: &[String]) -> Result<Self, Fault> {
        let mut networks = Vec::new();
        for text in texts {
            let words = text.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';'));
            let before = networks.len();
            for word in words.filter(|word| !word.is_empty()) {
                networks.push(network(word).ok_or_else(|| Fault::Network(word.to_owned()))?);
            }
            // An unset variable would otherwise put every client in the proxy's bucket.
            if networks.len() == before {
                return Err(Fault::Network(text.clone()));
            }
        }
        Ok(Self(networks))
    }

    #[inline]
    pub(super) fn contain(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address))
    }

    pub(super) fn include_everybody(&self) -> bool {
        self.0.iter().any(|network| network.prefix_len() == 0)
    }
}

/// Addresses are compared unwrapped, so a range of wrapped IPv4 addresses is unwrapped too.
fn network(word: &str) -> Option<IpNet> {
    let network = word.parse().or_else(|_| word.parse::<IpAddr>().map(IpNet::from)).ok()?;
    match (canonical(network.addr()), network.prefix_len().checked_sub(96)) {
        (IpAddr::V4(address), Some(bits)) => Ipv4Net::new(address, bits).ok().map(IpNet::V4),
        _ => Some(network),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str, address: &str) -> bool {
        Networks::parse(&[text.to_owned()]).unwrap().contain(address.parse().unwrap())
    }

    #[test]
    fn ranges_are_read_as_people_write_them() {
        for text in [
            "10.1.0.0/16",
            " 10.1.9.9/16\r\n",
            "10.1.2.3",
            "::1, 10.1.0.0/16,",
            "FD00::/8 10.1.0.0/16;",
            "::ffff:10.1.0.0/112",
            "::ffff:10.1.2.3",
        ] {
            assert!(holds(text, "10.1.2.3"), "{text}");
            assert!(!holds(text, "10.2.2.3"), "{text}");
        }
        assert!(!holds("::/0", "10.1.2.3"));
    }

    #[test]
    fn a_bad_range_is_named() {
        for text in ["", " ", "10.0.0.0/33", "10.0.0/8", "::/129", "proxy.internal", "10.0.0.0/"] {
            let fault = Networks::parse(&[text.to_owned()]).err();
            assert_eq!(fault, Some(Fault::Network(text.to_owned())));
        }
    }
}
