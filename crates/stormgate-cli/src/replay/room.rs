//! A table in which every key has a bucket of its own, so that the hash cannot sway a replay.

use anyhow::{Context, Result};
use stormgate::{DefaultHasher, Limiter, ManualClock, Quota};

/// A capacity and a seed. Keys are the numbers from 0 up.
#[derive(Clone, Copy)]
pub struct Room {
    capacity: usize,
    seed: u64,
}

impl Room {
    pub fn for_keys(keys: usize) -> Result<Self> {
        Self::grown_from(keys + keys / 4, keys)
    }

    fn grown_from(capacity: usize, keys: usize) -> Result<Self> {
        let mut room = Self { capacity, seed: 0 };
        while !room.holds(keys)? {
            room =
                Self { capacity: room.capacity + room.capacity.div_ceil(4), seed: room.seed + 1 };
        }
        Ok(room)
    }

    /// Puts every key in debt at once, which no traffic can outdo. A crowded shard would refuse or
    /// evict, and of two keys that shared a bucket the second would find it empty.
    fn holds(self, keys: usize) -> Result<bool> {
        let limiter = self.limiter(Quota::per_day(1), ManualClock::new())?;
        Ok((0..keys).all(|key| limiter.try_take(key as u32))
            && limiter.stats().evicted_in_debt == 0)
    }

    pub fn limiter(self, quota: Quota, clock: ManualClock) -> Result<Limiter<ManualClock>> {
        // The hasher uses its seed as it is, so the words must be well mixed.
        let seed =
            [1, 2, 3, 4].map(|word| (4 * self.seed + word).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let builder = Limiter::builder(quota).clock(clock).hasher(DefaultHasher::with_seed(seed));
        builder.capacity(self.capacity).build().context("cannot make room for every key")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowded_table_grows_until_every_key_fits() {
        let room = Room::grown_from(100, 20_000).unwrap();
        let limiter = room.limiter(Quota::per_hour(2), ManualClock::new()).unwrap();
        let granted = (0..60_000u32).filter(|take| limiter.try_take(take % 20_000)).count();
        assert_eq!((granted, limiter.stats().keys), (40_000, 20_000));
    }
}
