//! Runs a script on a real limiter and holds every answer to the model. The property tests and
//! the fuzz target share it.

mod model;
mod script;

use std::cell::Cell;
use std::time::Duration;

use model::Model;
use num_bigint::BigInt;
pub use script::RECORD;
use script::{Dice, KEYS, Op, Terms};
use stormgate::{
    Allocate, Clock, Decision, DefaultHasher, Limiter, Quota, Reservation, WaitError, WaitLimits,
    WhenFull, try_take_all,
};

/// One shard.
const CAPACITY: usize = 23;

/// Panics if the limiter breaks a guarantee. The first record is the set-up, and each of the rest
/// one operation. Set `ORACLE_TRACE` to see them.
pub fn check(bytes: &[u8]) {
    let mut records = bytes.chunks(RECORD).map(Dice);
    let Some(mut setup) = records.next() else { return };
    let (mode, terms) = (setup.byte(), setup.terms());
    let Some(start) = records.next().map(|mut dice| dice.time()) else { return };
    let (floods, forgive, on_first_use) = (mode & 1 != 0, mode & 14 == 14, mode & 16 != 0);

    let mut burst = terms.burst;
    let decode = |mut dice: Dice<'_>| {
        let op = dice.op(burst, floods);
        if let Op::Retune(Some(terms)) = op {
            burst = terms.burst;
        }
        op
    };
    let ops: Vec<Op> = records.take(100).map(decode).collect();
    let periods = ops
        .iter()
        .filter_map(|op| if let Op::Retune(Some(terms)) = op { Some(terms.period) } else { None });

    let clock = WatchedClock { now: Cell::new(start), latest_read: Cell::new(0) };
    let builder = Limiter::builder(quota(Some(terms)))
        .capacity(CAPACITY)
        .when_full(if forgive { WhenFull::Forgive } else { WhenFull::Inherit })
        .allocate(if on_first_use { Allocate::OnFirstUse } else { Allocate::UpFront });
    let limiter = builder
        .clock(&clock)
        .hasher(DefaultHasher::with_seed([mode.into(), 1, 2, 3]))
        .build()
        .unwrap();
    let mut run = Run {
        limiter: &limiter,
        clock: &clock,
        model: Model::new(terms, periods),
        forgive,
        overloaded: false,
        tickets: Vec::new(),
        serial: 0,
        retuned_at: 0,
        counts: [0; 5],
    };
    let trace = std::env::var_os("ORACLE_TRACE").is_some();
    for op in ops.into_iter().chain((0..4).map(|key| Op::Available { key })) {
        if trace {
            eprintln!("at {} under {}: {op:?}", clock.now.get(), limiter.quota());
        }
        run.step(op);
    }
    let stats = limiter.stats();
    assert_eq!(
        [stats.allowed, stats.delayed, stats.denied, stats.queue_full, stats.timed_out],
        run.counts,
        "G6"
    );
}

fn quota(terms: Option<Terms>) -> Quota {
    terms.map_or(Quota::unlimited(), |terms| {
        Quota::new(terms.tokens, Duration::from_nanos(terms.period))
            .unwrap()
            .with_burst(terms.burst)
    })
}

struct WatchedClock {
    now: Cell<u64>,
    latest_read: Cell<u64>,
}

impl Clock for WatchedClock {
    fn now_nanos(&self) -> u64 {
        self.latest_read.set(self.latest_read.get().max(self.now.get()));
        self.now.get()
    }
}

struct Ticket<'a> {
    reservation: Reservation<'a>,
    key: u8,
    n: u32,
    serial: usize,
}

struct Run<'a> {
    limiter: &'a Limiter<&'a WatchedClock>,
    clock: &'a WatchedClock,
    model: Model,
    forgive: bool,
    /// From then on G2 no longer applies, and under `Forgive` neither does G1.
    overloaded: bool,
    tickets: Vec<Ticket<'a>>,
    /// Numbers the operations.
    serial: usize,
    retuned_at: usize,
    /// Allowed, delayed, denied, queue full and timed out.
    counts: [u64; 5],
}

mod calls;
mod waits;

impl Run<'_> {
    fn step(&mut self, op: Op) {
        self.serial += 1;
        match op {
            Op::Take { key, n } => _ = self.take(key, n),
            Op::Decide { key, n } => _ = self.decide(key, n),
            Op::FollowQuote { key, n } => self.follow_quote(key, n),
            Op::Available { key } => self.available(key),
            Op::Batch { first, stride, count } => {
                self.batch((0..count).map(|at| (first + at * stride) % KEYS).collect())
            }
            Op::Flood { first, n } => {
                (0..60).for_each(|at| _ = self.take((first + 3 + at) % KEYS, n))
            }
            Op::Stack { keys, n } => self.stack(keys, n),
            Op::Reserve { key, n, max_wait, max_waiters } => {
                self.reserve(key, n, max_wait, max_waiters)
            }
            Op::Cancel { back } => self.cancel(back),
            Op::Refund { key, n } => self.refund(key, n),
            Op::Reset { key } => self.reset(key),
            Op::Retune(terms) => self.retune(terms),
            Op::Advance { nanos } => self.advance(nanos),
            Op::AdvanceTokens { quarters } => {
                self.advance_by_credit(self.model.tokens(quarters) / 4)
            }
            Op::AdvanceToWrap { phase, short } => {
                self.advance_by_credit(self.model.credit_until(phase) - self.model.tokens(short))
            }
            Op::StepBack { nanos } => {
                self.clock.now.set(self.clock.now.get().saturating_sub(nanos))
            }
        }
    }

    fn advance(&self, nanos: u64) {
        self.clock.now.set(self.clock.now.get().saturating_add(nanos));
    }

    fn advance_by_credit(&self, credit: BigInt) {
        self.advance(
            credit
                .checked_div(&self.model.rate)
                .and_then(|nanos| nanos.try_into().ok())
                .unwrap_or(0),
        );
    }

    fn retune(&mut self, terms: Option<Terms>) {
        self.limiter.set_quota(quota(terms));
        assert_eq!(self.limiter.quota(), quota(terms));
        self.catch_up();
        self.model.retune(terms, self.clock.now.get());
        self.retuned_at = self.serial;
    }

    fn catch_up(&mut self) {
        self.model.catch_up(self.clock.latest_read.get(), self.clock.now.get());
        // Once slots have been reused there is a floor, which a wrap may find short too.
        let floor_may_alias = self.model.keys_ever_used() > CAPACITY && self.model.has_wrapped();
        self.overloaded |= floor_may_alias || self.model.keys_short_of_full() > CAPACITY;
    }

    /// The least and the most that the key may hold now; `None` while unlimited.
    fn bounds(&mut self, key: u8) -> Option<(BigInt, BigInt)> {
        self.catch_up();
        self.model.terms?;
        let bucket = self.model.visit(key);
        let (mut least, mut most) = (bucket.least.held.clone(), bucket.most.held.clone());
        least -= &self.model.doubt;
        if self.overloaded {
            least = -self.model.tokens(1_u64 << 35);
            if self.forgive {
                most = self.model.burst.clone();
            }
        }
        Some((least, most))
    }
}
