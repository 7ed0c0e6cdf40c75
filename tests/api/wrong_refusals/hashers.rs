//! Any hasher whose 64-bit outputs differ keeps its keys apart.

use std::hash::{BuildHasherDefault, Hasher};

use stormgate::{Limiter, ManualClock, Quota};

/// Multiplies a `u64` key by a constant, and does nothing else.
#[derive(Default)]
struct Times<const FACTOR: u64>(u64);

impl<const FACTOR: u64> Hasher for Times<FACTOR> {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = u64::from_ne_bytes(bytes.try_into().unwrap()).wrapping_mul(FACTOR);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

const FX: u64 = 0x517c_c1b7_2722_0a95;
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// How many of `count` keys are refused their one token, in a table of that capacity.
fn refused<const FACTOR: u64>(count: u64, key: impl Fn(u64) -> u64) -> usize {
    let builder = Limiter::builder(Quota::per_day(1)).capacity(count as usize);
    let builder = builder.clock(ManualClock::new());
    let limiter = builder.hasher(BuildHasherDefault::<Times<FACTOR>>::default()).build().unwrap();
    (0..count).filter(|number| !limiter.try_take(key(*number))).count()
}

fn most_refused(count: u64, key: impl Fn(u64) -> u64) -> usize {
    refused::<1>(count, &key).max(refused::<FX>(count, &key)).max(refused::<GOLDEN>(count, &key))
}

#[test]
fn hashes_that_differ_only_in_their_high_bits_are_kept_apart() {
    assert!(refused::<FX>(4096, |network| network << 52) <= 4);
}

#[test]
fn hashes_that_differ_in_any_one_run_of_bits_are_kept_apart() {
    for shift in 0..64 {
        for rest in [0, u64::MAX, 0x2001_0db8_85a3_0000] {
            let key = |number: u64| number.rotate_left(shift) ^ rest;
            let (many, few) = (most_refused(4096, key), most_refused(23, key));
            assert!(many <= 4 && few == 0, "{many} and {few} refused at bit {shift} of {rest:x}");
        }
    }
}

/// A fold of one half onto the other would cancel these.
#[test]
fn hashes_that_repeat_a_number_are_kept_apart() {
    for shift in 12..=52 {
        let refused = most_refused(4096, |number| number << shift | number);
        assert!(refused <= 4, "{refused} refused when it repeats at bit {shift}");
    }
    assert!(most_refused(4096, |number| number.reverse_bits() | number) <= 4);
    assert!(most_refused(4096, |number| number * 0x0001_0001_0001_0001) <= 4);
}

#[test]
fn hashes_that_differ_in_two_bits_are_kept_apart() {
    for (low, high) in (0..64).flat_map(|high| (0..=high).map(move |low| (low, high))) {
        assert_eq!(refused::<1>(2, |number| number << low | number << high), 0, "{low}, {high}");
    }
}
