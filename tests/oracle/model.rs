//! Plain token buckets in exact integers. Nothing here comes from the crate.
//!
//! Each key has two: the **most** that the guarantees allow it to hold, and the **least**. Both
//! refill with time and pay for whatever was really granted. They differ only by the documented
//! edges. So "most never goes below zero" is G1 over every window at once, and "a refusal needs
//! least to be short" is G2.

use num_bigint::BigInt;

use super::script::{KEYS, Terms};

/// How much refill a step back may hide, in nanoseconds.
const GRAIN: u64 = 1 << 16;
const WRAP: u64 = 1 << 44;

#[derive(Clone)]
pub struct Bound {
    pub held: BigInt,
    /// Whether rounding has been allowed for since it was last full. It must not add up.
    rounded: bool,
}

impl Bound {
    pub fn add(&mut self, amount: &BigInt, burst: &BigInt) {
        self.held += amount;
        if self.held >= *burst {
            *self = Self { held: burst.clone(), rounded: false };
        }
    }

    fn refill(&mut self, amount: &BigInt, rounding: &BigInt, burst: &BigInt) {
        if self.held < *burst && *amount > BigInt::ZERO {
            if !std::mem::replace(&mut self.rounded, true) {
                self.held += rounding;
            }
            self.add(amount, burst);
        }
    }
}

#[derive(Clone)]
pub struct Key {
    pub most: Bound,
    pub least: Bound,
    /// Whether a storm has been reported; `None` if either answer is allowed.
    pub in_storm: Option<bool>,
    /// The reservations that could be cancelled from the back.
    pub line: Vec<usize>,
    /// After a refund or reset, a cancel may count as a refund too.
    pub given_back: bool,
    /// The credit issued at each call that may have written its mark.
    touched_at: Vec<BigInt>,
}

pub struct Model {
    /// One token. Every period divides it, so all the arithmetic is exact.
    token: BigInt,
    pub terms: Option<Terms>,
    pub burst: BigInt,
    /// Per nanosecond.
    pub rate: BigInt,
    /// The latest time that the limiter has read.
    pub time: u64,
    pub issued: BigInt,
    /// The refill that is hidden because the clock is behind `time`.
    pub doubt: BigInt,
    pub keys: Vec<Key>,
}

impl Model {
    pub fn new(terms: Terms, periods: impl Iterator<Item = u64>) -> Self {
        let token = periods.fold(BigInt::from(terms.period) << 15, |token, period| token * period);
        let burst: BigInt = &token * terms.burst;
        let full = Bound { held: burst.clone(), rounded: false };
        let key = Key {
            most: full.clone(),
            least: full,
            in_storm: Some(false),
            line: vec![],
            given_back: false,
            touched_at: vec![],
        };
        let rate = &token * terms.tokens / terms.period;
        let (issued, doubt) = Default::default();
        Self {
            token,
            terms: Some(terms),
            burst,
            rate,
            time: 0,
            issued,
            doubt,
            keys: vec![key; KEYS.into()],
        }
    }

    pub fn tokens(&self, count: impl Into<u64>) -> BigInt {
        &self.token * count.into()
    }

    pub fn rounding(&self) -> BigInt {
        &self.token >> 15
    }

    pub fn whole(&self, amount: &BigInt) -> u32 {
        (amount / &self.token).try_into().unwrap_or(0)
    }

    pub fn has_wrapped(&self) -> bool {
        self.issued >= self.tokens(WRAP / 2)
    }

    /// The credit still to come before it reaches `phase` of its cycle.
    pub fn credit_until(&self, phase: u64) -> BigInt {
        (self.tokens(WRAP + phase) - &self.issued % self.tokens(WRAP)) % self.tokens(WRAP)
    }

    pub fn keys_short_of_full(&self) -> usize {
        self.keys.iter().filter(|key| key.least.held < self.burst).count()
    }

    pub fn keys_ever_used(&self) -> usize {
        self.keys.iter().filter(|key| !key.touched_at.is_empty()).count()
    }

    /// `latest` is the latest time that the limiter has read, and `now` what the clock says.
    pub fn catch_up(&mut self, latest: u64, now: u64) {
        let refill = &self.rate * (latest - self.time);
        let (up, down) = (self.rounding(), -self.rounding());
        for key in &mut self.keys {
            key.most.refill(&refill, &up, &self.burst);
            key.least.refill(&refill, &down, &self.burst);
            if key.most.held == self.burst && key.in_storm == Some(true) {
                key.in_storm = None;
            }
        }
        self.time = latest;
        self.issued += refill;
        self.doubt = self.hidden_refill(now);
    }

    /// The key, as a call finds it.
    pub fn visit(&mut self, key: u8) -> &mut Key {
        let (wrap, margin, deepest) =
            (self.tokens(WRAP), self.tokens(WRAP / 16), self.tokens(1_u64 << 35));
        let key = &mut self.keys[usize::from(key)];
        // Left alone for about a whole number of wraps, it may be found short.
        let aliased = key
            .touched_at
            .iter()
            .map(|then| &self.issued - then + &margin)
            .any(|age| age >= wrap && age % &wrap < &margin * 2);
        if aliased {
            (key.least.held, key.in_storm) = (-deepest, None);
        }
        if key.touched_at.last() != Some(&self.issued) {
            key.touched_at.push(self.issued.clone());
        }
        key
    }

    /// Changes a key's buckets by a grant, or by what a call may or must have given back.
    pub fn add(&mut self, key: u8, most: &BigInt, least: &BigInt) {
        let key = &mut self.keys[usize::from(key)];
        // What is hidden now comes back as the clock catches up.
        key.most.add(&(most + &self.doubt), &self.burst);
        key.least.add(least, &self.burst);
    }

    pub fn retune(&mut self, terms: Option<Terms>, now: u64) {
        let (old_burst, was_unlimited) = (self.burst.clone(), self.terms.is_none());
        self.terms = terms;
        self.burst = self.tokens(terms.map_or(0, |terms| terms.burst));
        self.rate = terms.map_or(BigInt::ZERO, |terms| &self.token * terms.tokens / terms.period);
        let (lost, gained) = (-&self.doubt, self.hidden_refill(now));
        if was_unlimited {
            self.issued += &self.burst;
        }
        for key in &mut self.keys {
            if was_unlimited || key.most.held == old_burst {
                key.most.held = self.burst.clone();
            }
            if was_unlimited {
                key.least.held = self.burst.clone();
            }
            key.most.add(&gained, &self.burst);
            key.least.add(&lost, &self.burst);
        }
    }

    fn hidden_refill(&self, now: u64) -> BigInt {
        let behind = self.time.saturating_sub(now).min(GRAIN);
        if behind == 0 { BigInt::ZERO } else { &self.rate * behind + self.rounding() }
    }
}
