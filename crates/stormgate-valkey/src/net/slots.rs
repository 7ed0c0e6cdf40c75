//! A cluster's 16,384 slots.

use std::ops::RangeInclusive;

use redis::{Value, from_redis_value_ref};

use super::address::Address;

const SLOTS: u16 = 16384;

/// Which primary has which slots, in order.
pub(super) type Layout = Vec<(RangeInclusive<u16>, Address)>;

pub(super) fn all_on(address: Address) -> Layout {
    vec![(0..=SLOTS - 1, address)]
}

pub(super) fn owner<'a>(layout: &'a Layout, key: &str) -> Option<&'a Address> {
    if let [(slots, only)] = &layout[..]
        && slots.len() == usize::from(SLOTS)
    {
        return Some(only);
    }
    let slot = slot(key);
    let (slots, owner) = layout.get(layout.partition_point(|(slots, _)| *slots.end() < slot))?;
    slots.contains(&slot).then_some(owner)
}

/// Reads the reply to `CLUSTER SLOTS`.
pub(super) fn read(ranges: &[Vec<Value>], from: &Address) -> Layout {
    let read_range = |range: &Vec<Value>| {
        let [first, last, Value::Array(primary), ..] = &range[..] else { return None };
        let [host, port, ..] = &primary[..] else { return None };
        let [first, last, port] = [first, last, port].map(|n| from_redis_value_ref(n).ok());
        let host: Option<String> = from_redis_value_ref(host).ok()?;
        Some((first?..=last?, from.announced(&host.unwrap_or_default(), port?)))
    };
    let mut layout: Layout = ranges.iter().filter_map(read_range).collect();
    layout.sort_by_key(|(slots, _)| *slots.start());
    layout
}

/// A prefix may hold a hash tag, and then only the text in its braces counts.
fn slot(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let text = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(text.as_bytes()) % SLOTS
}

#[cfg(test)]
mod tests {
    use super::*;

    /// CRC-16/XMODEM's check value is 0x31C3, or 12739. An empty tag does not count.
    #[test]
    fn a_slot_is_the_crc_of_the_name_or_its_tag() {
        assert_eq!(["123456789", "a{123456789}b{c}", "{}{x}"].map(slot), [12739, 12739, 3257]);
    }

    #[test]
    fn a_slot_that_nobody_has_has_no_owner() {
        let node = |port| Address { host: "node".into(), port };
        let layout = vec![(0..=12738, node(1)), (12740..=16383, node(2))];
        assert_eq!(owner(&layout, "123456789"), None);
        let layout = vec![(0..=12738, node(1)), (12739..=12739, node(2))];
        assert_eq!(owner(&layout, "123456789"), Some(&node(2)));
    }
}
