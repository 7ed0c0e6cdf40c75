//! How far each key is from a full bucket, in exact arithmetic. It decides no request: it sizes
//! the table, and tells the search for a burst where to start.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use stormgate::Quota;

/// Time is counted in ticks of 1/`tokens` ns, so that a token refills in a whole number of them.
pub struct Debts {
    ticks_per_nano: u128,
    ticks_per_token: u128,
    full_at: Vec<u128>,
}

impl Debts {
    pub fn new(rate: Quota, keys: usize) -> Self {
        let (ticks_per_nano, ticks_per_token) = (rate.tokens().into(), rate.period().as_nanos());
        Self { ticks_per_nano, ticks_per_token, full_at: vec![0; keys] }
    }

    /// Charges the key, and returns its whole debt in ticks.
    pub fn charge(&mut self, key: u32, cost: u32, now: u64) -> u128 {
        let (now, full_at) = (self.ticks(now), &mut self.full_at[key as usize]);
        *full_at = now.max(*full_at).saturating_add(u128::from(cost) * self.ticks_per_token);
        *full_at - now
    }

    /// The least burst that covers a debt.
    pub fn burst_for(&self, debt: u128) -> u128 {
        debt.div_ceil(self.ticks_per_token)
    }

    fn ticks(&self, nanos: u64) -> u128 {
        u128::from(nanos) * self.ticks_per_nano
    }
}

/// A key, after a time before which it is surely short.
type Entry = (u128, u32);

/// The most keys that were short of a full bucket at once: the capacity that the traffic needs.
///
/// It lists every key that may be short. One that has refilled leaves only when a newcomer wants
/// its place, so the list's length is the peak.
pub struct Peak {
    debts: Debts,
    listed: Vec<bool>,
    /// At equal costs, newcomers refill in the order that they came, and need no sorting.
    in_order: VecDeque<Entry>,
    others: BinaryHeap<Reverse<Entry>>,
}

impl Peak {
    pub fn new(rate: Quota, keys: usize) -> Self {
        let (debts, listed) = (Debts::new(rate, keys), vec![false; keys]);
        Self { debts, listed, in_order: VecDeque::new(), others: BinaryHeap::new() }
    }

    #[inline]
    pub fn grant(&mut self, key: u32, cost: u32, now: u64) {
        if self.debts.charge(key, cost, now) == 0 || self.listed[key as usize] {
            return;
        }
        let now = self.debts.ticks(now);
        while let Some((_, other)) = self.pop_due(now) {
            let full_at = self.debts.full_at[other as usize];
            if full_at <= now {
                self.listed[other as usize] = false;
                break;
            }
            self.others.push(Reverse((full_at, other)));
        }
        self.listed[key as usize] = true;
        let full_at = self.debts.full_at[key as usize];
        if self.in_order.back().is_none_or(|(last, _)| *last <= full_at) {
            self.in_order.push_back((full_at, key));
        } else {
            self.others.push(Reverse((full_at, key)));
        }
    }

    fn pop_due(&mut self, now: u128) -> Option<Entry> {
        if self.in_order.front().is_some_and(|(time, _)| *time <= now) {
            return self.in_order.pop_front();
        }
        self.others.peek().filter(|Reverse((time, _))| *time <= now)?;
        self.others.pop().map(|Reverse(entry)| entry)
    }

    pub fn keys(&self) -> u64 {
        (self.in_order.len() + self.others.len()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::SECOND;

    fn peak(rate: &str, grants: &[(u32, u32, u64)]) -> u64 {
        let mut peak = Peak::new(rate.parse().unwrap(), 4);
        grants.iter().for_each(|&(key, cost, second)| peak.grant(key, cost, second * SECOND));
        peak.keys()
    }

    #[test]
    fn a_key_needs_room_until_it_is_full() {
        assert_eq!(peak("1/s", &[(0, 1, 0), (1, 1, 1), (2, 0, 1), (0, 1, 2)]), 1);
        assert_eq!(peak("1/s", &[(0, 2, 0), (0, 1, 1), (1, 1, 2), (2, 1, 3)]), 2);
        assert_eq!(peak("0/s", &[(0, 1, 0), (1, 1, 100), (2, 1, 200)]), 3);
        assert_eq!(peak("unlimited", &[(0, 1, 0), (1, 1, 0)]), 0);
    }
}
