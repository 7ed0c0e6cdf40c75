//! Clocks, hashers and the builder.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use stormgate::{
    Allocate, BuildError, Builder, Clock, CoarseClock, DefaultClock, DefaultHasher, Limiter,
    ManualClock, Quota, WaitLimits, WhenFull, try_take_all,
};

const SEEDED: DefaultHasher = DefaultHasher::with_seed([1, 2, 3, 4]);

/// Neither `Sync` nor `Debug`, and with an impl for its box.
struct Local(Cell<u64>);

impl Clock for Local {
    fn now_nanos(&self) -> u64 {
        self.0.get()
    }
}

impl Clock for Box<Local> {
    fn now_nanos(&self) -> u64 {
        self.0.get()
    }
}

fn build<C: Clock, S: BuildHasher>(builder: Builder<C, S>) -> Result<Limiter<C, S>, BuildError> {
    builder.build()
}

fn holds_four<C: Clock, S: BuildHasher>(clock: C, hasher: S) {
    let builder: Builder = Limiter::builder(Quota::per_day(4));
    let limiter = build(builder.clock::<C>(clock).hasher::<S>(hasher)).unwrap();
    let limits = WaitLimits::new(Duration::ZERO, 0);
    assert!(limiter.try_take("k") && try_take_all([limiter.claim("k", 1)]).is_ok());
    assert!(
        limiter.reserve("k", 1, limits).is_ok() && limiter.take_blocking("k", 1, limits).is_ok()
    );
    assert!(!limiter.try_take("k") && !format!("{limiter:?}").is_empty());
    drop((limiter.take("k", 1, limits), limiter.take_with("k", 1, limits, |_| async {})));
}

pub fn check() {
    let local = || Local(Cell::new(0));
    let coarse: std::io::Result<CoarseClock> = CoarseClock::start(Duration::from_millis(10));
    holds_four(DefaultClock::default(), DefaultHasher::default());
    holds_four(coarse.unwrap(), SEEDED);
    holds_four(Box::new(local()), RandomState::new());
    holds_four::<&dyn Clock, _>(&local(), SEEDED);
    holds_four::<Arc<dyn Clock>, _>(Arc::new(ManualClock::new()), SEEDED);

    let clock = ManualClock::new();
    clock.set(Duration::from_nanos(5));
    clock.advance(Duration::from_nanos(2));
    assert_eq!(clock.now_nanos(), 7);

    let with_capacity = |keys: usize| -> Result<Limiter, BuildError> {
        let builder = Limiter::builder(Quota::per_day(1)).capacity(keys);
        builder.when_full(WhenFull::Forgive).allocate(Allocate::OnFirstUse).build()
    };
    assert_eq!(
        [1, 0, usize::MAX].map(|keys| with_capacity(keys).err()),
        [None, Some(BuildError::ZeroCapacity), Some(BuildError::CapacityTooLarge)]
    );
    assert!(BuildError::OutOfMemory.to_string().contains("memory"));
    assert_eq!((WhenFull::Inherit, Allocate::UpFront), Default::default());
}
