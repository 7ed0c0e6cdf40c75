//! Plays a storm through a limiter on a manual clock, and reports what got through.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use stormgate::ManualClock;

use crate::limit::Limit;
use crate::traffic::{Retry, Storm};

const PLOT_WIDTH: u32 = 60;

/// Returns whether every key stayed within its bound.
pub fn replay<'a, K: Hash + Eq>(
    storm: &'a Storm,
    limit: Limit,
    key: impl Fn(&'a Retry) -> K,
) -> bool {
    let offered: Vec<&Retry> = storm.retries.iter().collect();
    let granted = play(offered.iter().map(|retry| (retry.at, *retry)), limit, &key);
    let mut evenly: Vec<_> = storm.spread_evenly().into_iter().zip(&storm.retries).collect();
    evenly.sort_by_key(|(at, _)| *at);
    let granted_evenly = play(evenly.into_iter(), limit, &key).len();

    let refused = offered.len() - granted.len();

    let ordinary = |retries: &[&Retry]| retries.iter().filter(|retry| retry.ordinary).count();
    let percent = |refused| 100.0 * refused as f64 / (offered.len() - ordinary(&offered)) as f64;
    println!("\n{}: {} for {}", storm.title, limit.quota, limit.applies_to);
    println!(
        "  offered {}, granted {}, refused {refused} ({:.0}% of the storm; {:.0}% if spread evenly)",
        offered.len(),
        granted.len(),
        percent(refused),
        percent(offered.len() - granted_evenly),
    );
    println!(
        "  busiest minute: {} before, {} after",
        busiest_minute(&offered),
        busiest_minute(&granted)
    );
    println!(
        "  ordinary traffic refused: {} of {}",
        ordinary(&offered) - ordinary(&granted),
        ordinary(&offered)
    );
    plot(storm.length, &offered, &granted);

    let mut grants: HashMap<K, Vec<Duration>> = HashMap::new();
    for retry in granted {
        grants.entry(key(retry)).or_default().push(retry.at);
    }
    grants.values().all(|grants| limit.allows(grants))
}

/// The retries that the limiter grants.
fn play<'a, K: Hash>(
    arrivals: impl Iterator<Item = (Duration, &'a Retry)>,
    limit: Limit,
    key: impl Fn(&'a Retry) -> K,
) -> Vec<&'a Retry> {
    let clock = ManualClock::new();
    let limiter = limit.builder().clock(&clock).build().expect("the capacity is small");
    let grant = |(at, retry)| {
        clock.set(at);
        limiter.try_take(key(retry)).then_some(retry)
    };
    arrivals.filter_map(grant).collect()
}

fn busiest_minute(retries: &[&Retry]) -> usize {
    let in_minute_from = |first: usize| {
        let end = retries[first].at + Duration::from_secs(60);
        retries[first..].partition_point(|retry| retry.at < end)
    };
    (0..retries.len()).map(in_minute_from).max().unwrap_or(0)
}

/// Retries over time, with both rows to one scale.
fn plot(length: Duration, offered: &[&Retry], granted: &[&Retry]) {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let rows = [offered, granted].map(|retries| {
        let before =
            |column| retries.partition_point(|retry| retry.at < length * column / PLOT_WIDTH);
        Vec::from_iter((0..PLOT_WIDTH).map(|column| before(column + 1) - before(column)))
    });
    let tallest = rows[0].iter().copied().fold(1, usize::max);
    for (name, row) in ["offered", "granted"].into_iter().zip(rows) {
        let bars = row.into_iter().map(|count| BARS[(count * 8).div_ceil(tallest)]);
        println!("  {name} |{}|", String::from_iter(bars));
    }
    println!("          0 h{:>57} h", length.as_secs() / 3600);
}
