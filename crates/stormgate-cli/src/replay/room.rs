//! A table in which every key has a bucket of its own, so that the hash cannot sway a replay.

use anyhow::{Context, Result, bail};
use stormgate::{DefaultHasher, Limiter, ManualClock, Quota};

/// How many tables are tried. The first nearly always does.
const TRIES: u64 = 8;

/// Room for the keys that are the numbers from 0 up.
pub struct Room {
    keys: usize,
    capacity: usize,
}

impl Room {
    pub fn for_keys(keys: usize) -> Self {
        Self { keys, capacity: keys + keys / 4 }
    }

    /// What `run` gives on a new limiter. If keys got in each other's way, it runs again on a
    /// larger one with another seed.
    pub fn run<T>(&self, quota: Quota, run: impl Fn(&Limiter<ManualClock>) -> T) -> Result<T> {
        let mut capacity = self.capacity;
        for seed in 0..TRIES {
            if self.keeps_keys_apart(&limiter(Quota::per_day(1), capacity, seed)?) {
                let limiter = limiter(quota, capacity, seed)?;
                let result = run(&limiter);
                let counts = limiter.counts();
                if counts.evicted_in_debt == 0 && counts.crowded_out == 0 {
                    return Ok(result);
                }
            }
            capacity += capacity.div_ceil(2);
        }
        bail!("the limiter found no room for every key, so the replay would not be exact")
    }

    /// No counter shows two keys that share a bucket. With one token in it, the second is refused.
    fn keeps_keys_apart(&self, one_token_each: &Limiter<ManualClock>) -> bool {
        (0..self.keys).all(|key| one_token_each.try_take(key as u32))
    }
}

fn limiter(quota: Quota, capacity: usize, seed: u64) -> Result<Limiter<ManualClock>> {
    // The hasher uses its seed as it is, so the words must be well mixed.
    let seed = [1, 2, 3, 4].map(|word| (4 * seed + word).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let builder = Limiter::builder(quota).capacity(capacity).clock(ManualClock::new());
    builder.hasher(DefaultHasher::with_seed(seed)).build().context("cannot make room for every key")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowded_table_grows_until_every_key_fits() {
        let thrice = |limiter: &Limiter<_>| {
            (0..60_000u32).filter(|take| limiter.try_take(take % 20_000)).count()
        };
        // Crowding is seen before the run if the keys are known, and else after it.
        for keys in [20_000, 0] {
            let granted = Room { keys, capacity: 5000 }.run(Quota::per_hour(2), thrice);
            assert_eq!(granted.unwrap(), 40_000);
        }
        assert!(Room { keys: 20_000, capacity: 1 }.run(Quota::per_hour(2), thrice).is_err());
    }
}
