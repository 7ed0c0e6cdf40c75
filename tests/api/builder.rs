//! Settings, errors and `Debug` output.

use std::hash::{BuildHasherDefault, Hasher, RandomState};
use std::sync::Arc;

use stormgate::{
    Allocate, BuildError, Builder, Clock, ClockSetting, HasherSetting, Limiter, ManualClock, Quota,
    try_take_all,
};

use crate::rig::*;

struct NeverRead;

impl Clock for NeverRead {
    fn now_nanos(&self) -> u64 {
        panic!("the clock was read")
    }
}

#[test]
fn a_bad_capacity_names_its_cause() {
    let build = |capacity| {
        let builder = Limiter::builder(Quota::per_second(1))
            .capacity(capacity)
            .allocate(Allocate::OnFirstUse);
        builder.clock(NeverRead).hasher(FixedHasher::default()).build().map(drop)
    };
    assert_eq!([1, 1 << 28].map(build), [Ok(()); 2]);
    assert_eq!(build(0), Err(BuildError::ZeroCapacity));
    assert_eq!([(1 << 28) + 1, usize::MAX].map(build), [Err(BuildError::CapacityTooLarge); 2]);
    assert!(BuildError::CapacityTooLarge.to_string().contains("268435456"));
}

#[test]
fn neither_building_nor_an_unlimited_take_reads_the_clock() {
    let limiter = Limiter::builder(Quota::unlimited())
        .clock(NeverRead)
        .hasher(FixedHasher::default())
        .build()
        .unwrap();
    assert!(limiter.try_take("k") && limiter.decide("k", 1).is_allowed());
    assert_eq!(limiter.try_take_batch(&["k"], &mut [false]), 1);
    assert!(limiter.reserve("k", 1, WIDE).is_ok());
}

#[test]
fn a_clock_can_be_borrowed_or_shared() {
    let clock = ManualClock::new();
    clock.set(secs(2));
    let shared: Arc<dyn Clock> = Arc::new(clock.clone());
    assert_eq!([Clock::now_nanos(&&clock), Clock::now_nanos(&shared)], [2_000_000_000; 2]);
    clock.advance(std::time::Duration::MAX);
    assert_eq!(shared.now_nanos(), u64::MAX);
}

#[test]
fn a_weak_hasher_still_spreads_keys() {
    #[derive(Default)]
    struct Identity(u64);
    impl Hasher for Identity {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = u64::from_ne_bytes(bytes.try_into().unwrap());
        }
        fn finish(&self) -> u64 {
            self.0
        }
    }
    for shift in [0, 20, 40, 52] {
        let builder = Limiter::builder(Quota::per_day(1)).clock(ManualClock::new());
        let limiter = builder.hasher(BuildHasherDefault::<Identity>::default()).build().unwrap();
        let granted = || (0..4096_u64).filter(|key| limiter.try_take(key << shift)).count();
        assert_eq!([granted(), granted()], [4096, 0], "keys shifted by {shift}");
    }
}

#[test]
fn debug_shows_no_key_and_no_seed() {
    // If the text is the same for other keys and seeds, it holds nothing of either.
    let shown = |key: &str| {
        let builder = Limiter::builder(Quota::per_second(1)).hasher(RandomState::new());
        let limiter = builder.clone().clock(ManualClock::new()).build().unwrap();
        [
            format!("{builder:?}"),
            format!("{limiter:?}"),
            format!("{:?}", limiter.decide(key, 1)),
            format!("{:?}", limiter.reserve(key, 1, WIDE).unwrap()),
            format!("{:?}", limiter.take_with(key, 1, WIDE, |_| async {})),
            format!("{:?}", limiter.claim(key, 1)),
            format!("{:?}", try_take_all([limiter.claim(key, 1)]).unwrap_err()),
        ]
    };
    let texts = shown("15550001111@s.whatsapp.net");
    assert_eq!(texts, shown("120363000000000001@g.us"));
    assert!(texts[..2].iter().all(|text| text.contains("1/s")), "{texts:?}");
    assert!(texts.iter().all(|text| !text.contains("RandomState")), "{texts:?}");
}

#[test]
fn a_clock_can_be_boxed_with_or_without_send_and_sync() {
    fn refills(boxed: impl Clock, clock: &ManualClock) -> [bool; 3] {
        let builder = Limiter::builder(Quota::per_second(1)).hasher(FixedHasher::default());
        let limiter = builder.clock(boxed).build().unwrap();
        [0, 999, 1].map(|millis| {
            clock.advance(ms(millis));
            limiter.try_take("k")
        })
    }
    let clock = ManualClock::new();
    let outcomes = [
        refills(Box::new(&clock) as Box<dyn Clock>, &clock),
        refills(Box::new(&clock) as Box<dyn Clock + Send>, &clock),
        refills(Box::new(&clock) as Box<dyn Clock + Send + Sync>, &clock),
    ];
    assert_eq!(outcomes, [[true, false, true]; 3]);
}

#[test]
fn a_function_can_build_and_use_any_builder() {
    fn burst_of<C: ClockSetting, S: HasherSetting>(builder: Builder<C, S>) -> u32 {
        builder.capacity(1).build().unwrap().available("k")
    }
    let builder = Limiter::builder(Quota::per_day(3));
    #[cfg(all(feature = "quanta", feature = "ahash"))]
    assert_eq!(burst_of(builder.clone()), 3);
    assert_eq!(burst_of(builder.clock(ManualClock::new()).hasher(FixedHasher::default())), 3);
}
