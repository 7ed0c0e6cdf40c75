//! What `StableHasher` costs a take, beside the default hasher in the same run.

use std::hash::{BuildHasher, Hash};

use stormgate::{DefaultClock, Limiter, Quota, StableHasher};

use crate::{medians, timed};

const KEYS: u64 = 4096;
const CALLS: usize = 1 << 16;
const ROUNDS: usize = 101;
const AMPLE: Quota = Quota::per_hour(1).with_burst(u32::MAX);

pub fn print_table() {
    println!("| 4,096 keys, granted | Default hasher, ns | `StableHasher`, ns | Ratio |");
    println!("|---|--:|--:|--:|");
    print_row("`u64`", |n| n);
    print_row("A JID as text", |n| format!("1555{n:08}@s.whatsapp.net"));
    print_row("(chat, user) as text", |n| (format!("120363{:012}", n % 8), format!("1555{n:08}")));
}

fn print_row<K: Hash>(name: &str, key: impl Fn(u64) -> K) {
    let keys: Vec<K> = (0..KEYS).map(key).collect();
    let mut order: Vec<&K> = keys.iter().cycle().take(CALLS).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let default = Limiter::new(AMPLE);
    let stable = Limiter::builder(AMPLE).hasher(StableHasher::new([7; 16])).build().unwrap();
    let round = |_| {
        let times = [nanos_a_take(&default, &order), nanos_a_take(&stable, &order)];
        [times[0], times[1], times[1] / times[0]]
    };
    let [default, stable, ratio] = medians(&(0..ROUNDS).map(round).collect::<Vec<_>>());
    println!("| {name} | {default:.0} | {stable:.0} | {ratio:.2} |");
}

#[inline(never)]
fn nanos_a_take(limiter: &Limiter<DefaultClock, impl BuildHasher>, order: &[&impl Hash]) -> f64 {
    let (granted, seconds) = timed(|| order.iter().filter(|key| limiter.try_take(key)).count());
    assert_eq!(granted, CALLS);
    seconds * 1e9 / CALLS as f64
}
