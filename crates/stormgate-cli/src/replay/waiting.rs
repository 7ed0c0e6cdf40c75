//! Waiting in place of dropping.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use stormgate::{Limiter, ManualClock, WaitLimits};

use crate::log::Event;

#[derive(Clone, Copy)]
pub struct Waiting {
    pub max_wait: Duration,
    pub max_waiters: Option<u32>,
}

pub struct Queues {
    limits: Waiting,
    /// When each key's waiters are due. `reserve` would estimate their number from their tokens.
    due: HashMap<u32, VecDeque<u64>>,
    delays: Vec<u64>,
}

impl Queues {
    pub fn new(limits: Waiting) -> Self {
        Self { limits, due: HashMap::new(), delays: Vec::new() }
    }

    /// The request's delay in nanoseconds, unless it is refused.
    pub fn join(&mut self, limiter: &Limiter<ManualClock>, event: &Event, now: u64) -> Option<u64> {
        let waiters = self.due.get_mut(&event.key).map_or(0, |due| {
            due.drain(..due.partition_point(|due| *due <= now));
            due.len()
        });
        let is_full = self.limits.max_waiters.is_some_and(|most| waiters >= most as usize);
        let limits = WaitLimits::new(self.limits.max_wait, if is_full { 0 } else { u32::MAX });
        let delay = limiter.reserve(event.key, event.cost, limits).ok()?.delay();
        let delay = u64::try_from(delay.as_nanos()).unwrap_or(u64::MAX);
        if delay > 0 {
            self.delays.push(delay);
            if self.limits.max_waiters.is_some() {
                self.due.entry(event.key).or_default().push_back(now.saturating_add(delay));
            }
        }
        Some(delay)
    }

    pub fn delays(mut self) -> Delays {
        self.delays.sort_unstable();
        let count = self.delays.len() as u64;
        let at = |percent: u64| {
            let rank = (count * percent).div_ceil(100).checked_sub(1);
            rank.map_or(0, |rank| self.delays[rank as usize])
        };
        Delays { count, p50: at(50), p90: at(90), p99: at(99), max: at(100) }
    }
}

/// Nearest-rank percentiles among the requests that waited, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Delays {
    pub count: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub max: u64,
}
