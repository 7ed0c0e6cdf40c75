//! A limiter counts 584 years of time. Past the first 146, a leap need only fill the buckets.

use num_bigint::BigInt;

use super::model::Model;
use super::timeline::Passage;

const LATE: u64 = 1 << 62;
const END: u64 = u64::MAX - (1 << 37);

/// The refill that a passage of time brings.
pub struct Due {
    pub credit: BigInt,
    /// Whether `credit` need be paid only until the buckets are full.
    pub until_full: bool,
    /// The most that it can count towards the wrap.
    pub issued: BigInt,
}

impl Model {
    /// Adds the passage to the limiter's age.
    pub fn grow_older(&mut self, passage: &Passage) -> Due {
        let left = END - self.age;
        let may_be_wild = passage.is_leap && self.age.saturating_add(passage.nanos) >= LATE;
        let is_wild = passage.surely > LATE;
        let (usable, used) = match () {
            () if is_wild => (left - left / 1024, self.longest_leap(left)),
            () if may_be_wild => {
                (left - left / 1024, self.longest_leap(left).max(LATE.saturating_sub(self.age)))
            }
            () => (left, left),
        };
        self.age += passage.nanos.min(used);
        let counted = passage.nanos.min(if is_wild { self.time_to_fill() } else { u64::MAX });
        Due {
            credit: &self.rate * passage.surely.min(usable),
            until_full: may_be_wild,
            issued: &self.rate * counted,
        }
    }

    /// The most that a wild leap may use of the time that is `left`.
    fn longest_leap(&self, left: u64) -> u64 {
        let spare = self.time_for(self.tokens(1_u32)).max(left - left / 1024);
        self.time_to_fill().min(spare).min(left)
    }

    fn time_to_fill(&self) -> u64 {
        self.time_for(&self.burst + &self.longest_queue + self.tokens(3_u32))
    }

    fn time_for(&self, credit: BigInt) -> u64 {
        let nanos = credit.checked_div(&self.rate).map_or(BigInt::ZERO, |nanos| nanos + 2);
        nanos.try_into().unwrap_or(u64::MAX)
    }
}
