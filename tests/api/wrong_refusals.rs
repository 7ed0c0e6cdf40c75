//! G2 in ordinary use: a key that holds tokens gets them. `tests/stress.rs` adds threads.

mod clocks;
mod hashers;
mod overload;
mod refusals;
mod wraps;

use stormgate::Quota;

const RESENDS: Quota = Quota::per_minute(10).with_burst(20);
const DAY: u64 = 86_400;

/// Repeatable numbers that look random: the hashes of 0, 1, 2 and so on.
fn draws() -> impl Iterator<Item = u64> {
    use std::hash::BuildHasher;
    (0_u64..).map(|count| crate::rig::FixedHasher::default().hash_one(count))
}
