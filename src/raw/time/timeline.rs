//! The limiter's own time, which follows its clock but not that clock's jumps.
//!
//! It is the clock's reading plus an offset. When the clock jumps to another origin, the offset is
//! changed to cancel the jump. Beside it is the stored **latest time**, which never decreases. A call
//! uses a time from that to 66 µs after it (C3), so it can be at most that far behind an earlier call.
//!
//! Both are SeqCst, and pair with the seqlock's sequence number. A take raises the latest time and
//! then loads the number, and a retune does the opposite, so one of them sees the other (C5).

use super::origins::{Jump, LEAP, Origins, STEP_BACK};
use crate::clock::Clock;
use crate::sync::{AtomicU64, Relaxed, SeqCst};

/// The stored latest time may trail the clock by this many nanoseconds, about 66 µs. Writing it so
/// seldom lets all cores keep its cache line.
pub(super) const CLOCK_SLACK: u64 = 1 << 16;
/// Past this time, 146 years in, a leap gains no more than it takes to fill every bucket, so that
/// wild readings cannot use up the time that is left.
const LATE: u64 = 1 << 62;
/// Time stops here, so that no sum overflows.
pub(super) const END: u64 = u64::MAX - (1 << 36);

/// A reading of the clock, with the offset that was in force before it was taken.
///
/// The order matters. If a thread read the clock and was then stopped during a restart, its old
/// reading plus the new offset would look like a leap ahead.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    offset: u64,
    nanos: u64,
}

/// The limiter's time for a stamp.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) time: u64,
    /// How far the clock is behind that time, after a short step back.
    pub(super) lag: u64,
}

#[repr(C)]
pub(super) struct Timeline {
    /// A packed [`Origins`]. Relaxed is enough, because a step back writes it before the offset, so
    /// whoever sees the new offset sees it too. A leap writes it afterwards. A thread that misses that
    /// only notices one step back later that the clock alternates.
    origins: AtomicU64,
    latest: AtomicU64,
    offset: AtomicU64,
}

impl Timeline {
    pub(super) fn new() -> Self {
        let origins = AtomicU64::new(Origins::NEW.word());
        Self { origins, latest: AtomicU64::new(0), offset: AtomicU64::new(0) }
    }

    #[inline(always)]
    pub(super) fn stamp(&self, clock: &(impl Clock + ?Sized)) -> Stamp {
        let offset = self.offset.load(SeqCst);
        Stamp { offset, nanos: clock.now_nanos() }
    }

    /// The time, if the clock has simply gone on (C3). It has no loop, and gives up on a race.
    #[inline(always)]
    pub(super) fn time_if_steady(&self, stamp: Stamp) -> Option<u64> {
        let latest = self.latest.load(SeqCst);
        let lead = stamp.nanos.checked_sub(latest.wrapping_sub(stamp.offset))?;
        let time = stamp.nanos.wrapping_add(stamp.offset);
        let raise = || self.latest.compare_exchange(latest, time, SeqCst, Relaxed).is_ok();
        (lead <= CLOCK_SLACK || (lead < LEAP && latest < END - LEAP && raise())).then_some(time)
    }

    /// The time, whatever the clock has done (C3). `longest_leap` is given the time that is left,
    /// and is asked only about a leap past [`LATE`].
    pub(super) fn observe(
        &self,
        stamp: Stamp,
        clock: &dyn Clock,
        longest_leap: &impl Fn(u64) -> u64,
    ) -> Moment {
        if let Some(moment) = self.unless_a_jump(self.latest.load(SeqCst), stamp) {
            return moment;
        }
        // The stamp may only look like a jump because this thread was stopped after taking it. So
        // read the clock again, this time after the words that it is compared with.
        loop {
            let (offset, latest) = (self.offset.load(SeqCst), self.latest.load(SeqCst));
            let reading = clock.now_nanos();
            if let Some(moment) = self.unless_a_jump(latest, Stamp { offset, nanos: reading }) {
                return moment;
            }
            if let Some(time) = self.follow(Jump { latest, offset, reading }, longest_leap) {
                return Moment { time, lag: 0 };
            }
        }
    }

    #[inline(always)]
    pub(super) fn has_passed(&self, time: u64) -> bool {
        self.latest.load(SeqCst) > time
    }

    /// Makes every later reader use `time` or a later one.
    pub(super) fn raise(&self, time: u64) {
        self.latest.fetch_max(time.min(END), SeqCst);
    }

    fn unless_a_jump(&self, latest: u64, stamp: Stamp) -> Option<Moment> {
        let expected = latest.wrapping_sub(stamp.offset);
        let lag = expected.saturating_sub(stamp.nanos);
        let lead = stamp.nanos.saturating_sub(expected);
        (lag < STEP_BACK && lead < LEAP).then(|| {
            let time = (latest + lead).min(END);
            if lead > CLOCK_SLACK {
                self.raise(time);
            }
            Moment { time, lag }
        })
    }

    /// Moves to the jump's origin, and gives the time there. `None` if another thread came first.
    #[cold]
    fn follow(&self, jump: Jump, longest_leap: &impl Fn(u64) -> u64) -> Option<u64> {
        let Jump { latest, offset, reading } = jump;
        let origins = Origins::from_word(self.origins.load(Relaxed));
        // A changed offset means that another thread has followed a jump, and `origins` is its.
        (self.offset.load(SeqCst) == offset).then_some(())?;
        let swap =
            |word: &AtomicU64, old, new| word.compare_exchange(old, new, SeqCst, Relaxed).ok();

        if jump.is_step_back() {
            // The origin is remembered before it is left, or another thread could see the clock
            // return to it and pay the leap as idle time.
            swap(&self.origins, origins.word(), origins.after_step_back(jump).word())?;
            swap(&self.offset, offset, latest.wrapping_sub(reading))?;
            return Some(latest);
        }
        let (after_leap, gain) = origins.after_leap(jump, |gain| {
            let is_late = latest.saturating_add(gain) > LATE;
            if is_late { gain.min(longest_leap(END - latest)) } else { gain }
        });
        // One CAS decides which thread follows the leap: on the latest time if all of the leap is
        // idle time, and on the offset if some of it has to be cancelled.
        let time = latest + gain;
        match time.wrapping_sub(reading) {
            same if same == offset => swap(&self.latest, latest, time)?,
            moved => swap(&self.offset, offset, moved)?,
        };
        self.raise(time);
        // This fails only if a later jump has been recorded meanwhile, which then stands.
        swap(&self.origins, origins.word(), after_leap.word());
        Some(time)
    }
}
