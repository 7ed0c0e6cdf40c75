//! Real threads on the real clock, trying to get more than one group's share.

use std::thread;
use std::time::Duration;

use stormgate::{Clock, DefaultClock};

use crate::limit::Limit;
use crate::traffic::group;

/// Quick enough that a short run sees refills.
const LIMIT: Limit = Limit::per_minute("each group", 600, 20);
const HAMMERS: usize = 4;
const RUN: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Tally {
    calls: u64,
    grants: u64,
}

/// Returns whether the group stayed within its bound.
pub fn one_group_in_a_flood() -> bool {
    let clock = DefaultClock::default();
    let limiter = LIMIT.builder().clock(&clock).build().expect("the capacity is small");
    let start = clock.now_nanos();
    let elapsed = || Duration::from_nanos(clock.now_nanos().saturating_sub(start));
    let for_the_run = |take: &dyn Fn(u32) -> bool| {
        let mut tally = Tally::default();
        while elapsed() < RUN {
            for _ in 0..1000 {
                tally.grants += u64::from(take(tally.calls as u32));
                tally.calls += 1;
            }
        }
        tally
    };

    let hot = group(0);
    // Before the flood, which may leave no tokens for a key that it meets as a stranger.
    let first = Tally { calls: 1, grants: limiter.try_take(&hot).into() };
    let (hammers, flood) = thread::scope(|scope| {
        let hammers =
            [(); HAMMERS].map(|()| scope.spawn(|| for_the_run(&|_| limiter.try_take(&hot))));
        let flood = for_the_run(&|number| limiter.try_take(group(number + 1)));
        (hammers.map(|hammer| hammer.join().expect("a take does not panic")), flood)
    });
    let span = elapsed();

    let total = |count: fn(&Tally) -> u64| hammers.iter().chain([&first]).map(count).sum::<u64>();
    let (calls, grants) = (total(|tally| tally.calls), total(|tally| tally.grants));
    let stats = limiter.stats();
    println!("\n{HAMMERS} threads on one group, in a flood of one-off keys: {}", LIMIT.quota);
    println!(
        "  {:.1} million calls a second for {span:.1?}",
        (calls + flood.calls) as f64 / span.as_secs_f64() / 1e6
    );
    println!("  the group: {calls} calls, {grants} granted, G1 bound {:.1}", LIMIT.bound(span));
    println!(
        "  the flood: {} keys, {} granted, {} evictions in debt, in {} bytes",
        flood.calls, flood.grants, stats.evicted_in_debt, stats.bytes
    );
    grants as f64 <= LIMIT.bound(span)
}
