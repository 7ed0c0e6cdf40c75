//! Seeded property tests. `PROPTEST_CASES` runs more of them.
#![cfg(feature = "ahash")]

mod oracle;

use std::cell::Cell;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stormgate::Quota;

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(0x5707),
        failure_persistence: None,
        cases: ProptestConfig::default().cases.max(2000),
        ..ProptestConfig::default()
    }
}

/// `--nocapture` prints the share of operations in which G2 was loosened.
#[test]
fn every_answer_agrees_with_an_exact_bucket() {
    let (operations, excused) = (Cell::new(0), Cell::new(0));
    proptest!(config(), |(records in vec(any::<[u8; oracle::RECORD]>(), 2..80))| {
        let coverage = oracle::check(records.as_flattened());
        operations.set(operations.get() + coverage.operations);
        excused.set(excused.get() + coverage.excused);
    });
    let share = 100.0 * excused.get() as f64 / operations.get() as f64;
    println!("G2 was loosened in {share:.1}% of {} operations", operations.get());
    assert!(share < 15.0);
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_quota_prints_and_parses_back(tokens: u32, burst: u32, count in 1..=u64::MAX, shift in 0..64_u32, unit in 0..14_u32) {
        let period = Duration::from_nanos((count >> shift).saturating_mul(10_u64.pow(unit)));
        if let Ok(quota) = Quota::new(tokens, period) {
            for quota in [quota, quota.with_burst(burst)] {
                prop_assert_eq!(quota.to_string().parse(), Ok(quota));
                prop_assert_eq!(format!(" {quota}\n").to_uppercase().replace('/', " per ").parse(), Ok(quota));
            }
        }
    }
}
