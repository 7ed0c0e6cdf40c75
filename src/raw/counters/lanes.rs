//! A tally for each thread, so that counting needs no locked instruction and shares no cache line.
//!
//! A thread claims a lane number once, for every limiter in the process. It is known by the
//! address of its thread-local, which no other living thread has. A later thread that is given the
//! same address takes the lane over, ordered after its last owner by the reuse of that memory.
//! That needs no destructor, whose registration would allocate and lock (G3, G4).

use core::cell::Cell;

use crossbeam_utils::CachePadded;

use super::tally::{Event, Tally, Totals};
use crate::sync::{AtomicU64, Relaxed, size, thread_local};

/// As many as fit in the 6 KiB that a limiter may take for its first key.
const LANES: usize = size(24, 1);
const UNCLAIMED: usize = usize::MAX;

thread_local! {
    /// Below `LANES`, the lane that this thread owns. From there up, it is a guest in one.
    static LANE: Cell<usize> = const { Cell::new(UNCLAIMED) };
}

#[cfg(not(stormgate_loom))]
static OWNERS: [AtomicU64; LANES] = [const { AtomicU64::new(0) }; LANES];
#[cfg(stormgate_loom)]
loom_probe::lazy_static! {
    static ref OWNERS: [AtomicU64; LANES] = Default::default();
}

#[derive(Default)]
struct Lane {
    owner: Tally,
    guests: Tally,
}

impl Lane {
    #[inline(never)]
    fn add_to(&self, totals: &mut Totals) {
        self.owner.add_to(totals);
        self.guests.add_to(totals);
    }
}

#[derive(Default)]
pub(super) struct Lanes([CachePadded<Lane>; LANES]);

impl Lanes {
    /// The tally that only this thread writes, if it has claimed one.
    #[inline]
    pub(super) fn own(&self) -> Option<&Tally> {
        self.0.get(LANE.try_with(Cell::get).ok()?).map(|lane| &lane.owner)
    }

    pub(super) fn count(&self, event: Event) {
        let number = LANE.try_with(claim).unwrap_or(LANES);
        match self.0.get(number) {
            Some(lane) => lane.owner.add_alone(event),
            None => self.0[number % LANES].guests.add(event),
        }
    }

    pub(super) fn add_to(&self, totals: &mut Totals) {
        self.0.iter().for_each(|lane| lane.add_to(totals));
    }
}

fn claim(lane: &Cell<usize>) -> usize {
    if lane.get() == UNCLAIMED {
        let address = core::ptr::from_ref(lane).addr() as u64;
        // Threads' addresses differ by whole stacks, so a prime modulus spreads them.
        let first = (address % 1021) as usize % LANES;
        let owned = (first..LANES).chain(0..first).find(|number| {
            // Relaxed: a lane is claimed once, and has no earlier writes to see.
            let swap = OWNERS[*number].compare_exchange(0, address, Relaxed, Relaxed);
            swap.err().is_none_or(|owner| owner == address)
        });
        lane.set(owned.unwrap_or(LANES + first));
    }
    lane.get()
}
