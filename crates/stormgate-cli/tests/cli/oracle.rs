//! A plain token bucket for each key, in whole numbers. It shares no code with the command.

use std::collections::BTreeMap;

use stormgate::Quota;

use crate::rig::Request;

#[derive(Default)]
pub struct Expected {
    pub refused: BTreeMap<u32, u64>,
    pub tokens_refused: u64,
    pub capacity: usize,
    /// In milliseconds.
    pub delays: Vec<f64>,
}

/// `wait` is the longest wait in milliseconds, and the most waiters on a key.
pub fn replay(requests: &[Request], quota: Quota, wait: (i128, usize)) -> Expected {
    // A level counts parts of a token so small that `rate` of them refill in a millisecond.
    let (rate, token) = (i128::from(quota.tokens()), quota.period().as_millis() as i128);
    let full = i128::from(quota.burst()) * token;
    let mut levels = BTreeMap::<u32, i128>::new();
    let mut waiters: Vec<(u32, i128)> = Vec::new();
    let mut expected = Expected::default();
    let mut then = requests[0].millis;
    for &Request { millis, key, cost } in requests {
        let refill = rate * i128::from(millis - then);
        then = millis;
        levels.retain(|_, level| {
            *level += refill;
            *level < full
        });
        waiters.retain_mut(|(_, lacking)| {
            *lacking -= refill;
            *lacking > 0
        });
        if cost == 0 {
            continue;
        }
        let price = i128::from(cost) * token;
        let lacking = price - levels.get(&key).unwrap_or(&full);
        let ahead = waiters.iter().filter(|(other, _)| *other == key).count();
        if lacking > 0 && (price > full || lacking > wait.0 * rate || ahead >= wait.1) {
            *expected.refused.entry(key).or_default() += 1;
            expected.tokens_refused += u64::from(cost);
            continue;
        }
        if lacking > 0 {
            waiters.push((key, lacking));
            expected.delays.push(lacking as f64 / rate as f64);
        }
        levels.insert(key, -lacking);
        expected.capacity = expected.capacity.max(levels.len());
    }
    expected
}

pub const NO_WAIT: (i128, usize) = (0, 0);
