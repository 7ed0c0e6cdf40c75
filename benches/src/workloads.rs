//! The workloads. Each is a slice of calls that asserts its outcomes and returns its time.

use std::thread;
use std::time::Duration;

use governor::clock::QuantaUpkeepClock;
use stormgate::CoarseClock;

use crate::contestants::*;
use crate::keys::{Key, distinct, shuffled, zipf};
use crate::timing::{count, timed, together};

const SLICE: usize = 1 << 16;
const BATCH: usize = 256;
/// Two slices to fill a new limiter, and one to time.
const ZIPF_CALLS: usize = 3 * SLICE;

/// One contestant, ready to run a workload.
pub struct Entry<'a> {
    pub name: &'static str,
    /// Runs one slice and returns the time of its calls.
    pub slice: Box<dyn FnMut() -> Duration + 'a>,
}

#[derive(Clone, Copy)]
enum Shape {
    Takes,
    Decisions,
    Batches,
    /// Two threads at once, on the same keys.
    TwoThreads,
    /// Two threads at once, each on a key of its own.
    TwoKeys,
    /// Each key once, on a new limiter.
    NewKeys,
    CoarseTakes,
    /// A millisecond apart, by stormgate's clock. No rival's cost depends on the gap.
    SparseTakes,
    /// Takes in a table that a flood has passed through.
    LivedIn,
    /// Regulars of unequal popularity, and one call in twenty from a newcomer.
    Zipf,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    shape: Shape,
    keys: usize,
    integers: bool,
    setup: Setup,
}

pub fn all() -> Vec<Workload> {
    use Shape::*;
    let granted = |name, shape, keys| Workload::granted(name, shape, keys);
    let hourly = |burst, granted| Setup {
        capacity: 4096,
        burst,
        interval: Duration::from_secs(3600),
        granted,
    };
    let refilling_in = |interval| Setup { interval, ..Setup::granting(4096) };
    vec![
        granted("1 JID, granted", Takes, 1),
        granted("4,096 JIDs", Takes, 4096),
        Workload::integers("4,096 u64 keys", 4096, 4096),
        Workload {
            setup: hourly(1, false),
            ..granted("2 threads, one refused JID", TwoThreads, 1)
        },
        granted("1M JIDs", Takes, 1 << 20),
        granted("1M JIDs, batches of 256", Batches, 1 << 20),
        granted("2 threads, one granted JID", TwoThreads, 1),
        granted("2 threads, a JID each", TwoKeys, 2),
        Workload {
            setup: Setup { capacity: SLICE, ..hourly(100, true) },
            ..granted("Every call a new JID", NewKeys, SLICE)
        },
        Workload {
            setup: hourly(100, true),
            ..granted("Flood at 30 times the capacity", NewKeys, 30 * 4096)
        },
        granted("4,096 JIDs, sparse calls", SparseTakes, 4096),
        Workload {
            setup: refilling_in(Duration::from_millis(1)),
            ..granted("4,096 JIDs, lived-in table", LivedIn, 4096)
        },
        Workload {
            setup: refilling_in(Duration::from_micros(100)),
            ..granted("Zipf JIDs, 5% newcomers", Zipf, 4096)
        },
        granted("decide, 4,096 JIDs", Decisions, 4096),
        Workload { setup: hourly(1, false), ..granted("decide, one refused JID", Decisions, 1) },
        granted("Coarse clock, 1 JID", CoarseTakes, 1),
        granted("Coarse clock, 4,096 JIDs", CoarseTakes, 4096),
    ]
}

impl Workload {
    fn granted(name: &'static str, shape: Shape, keys: usize) -> Self {
        Self { name, shape, keys, integers: false, setup: Setup::granting(keys.max(4096)) }
    }

    /// Takes on `keys` integer keys, in a table that holds `capacity` of them.
    pub fn integers(name: &'static str, keys: usize, capacity: usize) -> Self {
        Self {
            integers: true,
            setup: Setup::granting(capacity),
            ..Self::granted(name, Shape::Takes, keys)
        }
    }

    /// The calls that each thread makes in one slice.
    pub fn calls(&self) -> usize {
        if matches!(self.shape, Shape::NewKeys) { self.keys } else { SLICE }
    }

    /// Sets up the contestants whose names are `wanted`, stormgate first, and lends them to `run`.
    pub fn enter<T>(
        &self,
        wanted: impl Fn(&str) -> bool + Sync,
        run: impl FnOnce(Vec<Entry<'_>>) -> T,
    ) -> T {
        if self.integers {
            self.enter_with::<u64, T>(&wanted, run)
        } else {
            self.enter_with::<String, T>(&wanted, run)
        }
    }

    fn enter_with<K: Key, T>(
        &self,
        wanted: &(dyn Fn(&str) -> bool + Sync),
        run: impl FnOnce(Vec<Entry<'_>>) -> T,
    ) -> T {
        let keys = distinct::<K>(self.keys);
        let newcomers: Vec<K>;
        let order = if let Shape::Zipf = self.shape {
            newcomers = (keys.len()..).map(K::numbered).take(ZIPF_CALLS / 20).collect();
            zipf(&keys, &newcomers, ZIPF_CALLS)
        } else {
            shuffled(&keys)
        };
        let field = Field { workload: *self, keys: &keys, order, wanted };
        let entries = match self.shape {
            Shape::CoarseTakes => vec![
                field.entry::<Stormgate<CoarseClock>>(),
                field.entry::<GovernorAhash<K, QuantaUpkeepClock>>(),
                field.entry::<Bare>(),
            ],
            _ => vec![
                match self.shape {
                    Shape::SparseTakes => field.entry::<Stormgate<HurriedClock>>(),
                    _ => field.entry::<Stormgate>(),
                },
                field.entry::<Governor<K>>(),
                field.entry::<GovernorAhash<K>>(),
                field.entry::<RateNet>(),
                field.entry::<MutexMap<K>>(),
                field.entry::<Pingora>(),
                field.entry::<Bare>(),
            ],
        };
        run(entries.into_iter().flatten().collect())
    }
}

struct Field<'a, K> {
    workload: Workload,
    keys: &'a [K],
    order: Vec<&'a K>,
    wanted: &'a (dyn Fn(&str) -> bool + Sync),
}

impl<K: Key> Field<'_, K> {
    fn entry<L: Contestant<K>>(&self) -> Option<Entry<'_>> {
        (self.wanted)(L::NAME).then(|| Entry { name: L::NAME, slice: self.slice::<L>() })
    }

    fn slice<L: Contestant<K>>(&self) -> Box<dyn FnMut() -> Duration + '_> {
        let Workload { shape, setup, .. } = self.workload;
        let expected = if setup.granted { self.workload.calls() } else { 0 };
        let checked = move |(passed, time): (usize, Duration)| {
            assert_eq!(passed, expected, "{} did not grant what was intended", L::NAME);
            time
        };
        if let Shape::NewKeys = shape {
            return Box::new(move || {
                let limiter = L::new(setup);
                checked(timed(&self.order, 0, self.order.len(), |keys| {
                    count(keys, |key| limiter.take(key))
                }))
            });
        }
        if let Shape::Zipf = shape {
            return Box::new(move || {
                let (limiter, (past, present)) = (L::new(setup), self.order.split_at(2 * SLICE));
                past.iter().for_each(|key| _ = limiter.take(key));
                checked(timed(present, 0, SLICE, |keys| count(keys, |key| limiter.take(key))))
            });
        }

        let limiter = L::new(setup);
        if let Shape::LivedIn = shape {
            let strangers = (self.keys.len()..).take(30 * setup.capacity);
            strangers.for_each(|number| _ = limiter.take(&K::numbered(number)));
            self.keys.iter().for_each(|key| _ = limiter.take(key));
            thread::sleep(100 * setup.interval);
            limiter.sweep();
        }
        // Fills the table, and drains the key of a workload that is to be refused.
        let resident = if self.workload.integers { setup.capacity } else { self.keys.len() };
        (0..resident).for_each(|number| _ = limiter.take(&K::numbered(number)));
        let mut cursor = 0;
        Box::new(move || {
            cursor = (cursor + SLICE) % self.order.len();
            let takes = |keys: &[&K]| count(keys, |key| limiter.take(key));
            match shape {
                Shape::TwoThreads => together(|_| checked(timed(&self.order, 0, SLICE, takes))),
                Shape::TwoKeys => {
                    together(|thread| checked(timed(&[&self.keys[thread]; BATCH], 0, SLICE, takes)))
                }
                Shape::Decisions => checked(timed(&self.order, cursor, SLICE, |keys| {
                    count(keys, |key| limiter.decide(key))
                })),
                Shape::Batches => checked(timed(&self.order, cursor, SLICE, |keys| {
                    let mut allowed = [false; BATCH];
                    keys.chunks(BATCH)
                        .map(|keys| limiter.batch(keys, &mut allowed[..keys.len()]))
                        .sum()
                })),
                _ => checked(timed(&self.order, cursor, SLICE, takes)),
            }
        })
    }
}
