//! `replay` against a plain exact bucket.

use serde_json::{Value, json};

use crate::oracle::{self, Expected, NO_WAIT};
use crate::rig::{COLUMNS, Request, csv, json, text, traffic};

const QUOTAS: [&str; 7] = [
    "10/min burst 20",
    "1/s",
    "7/3s burst 4",
    "100/s burst 2",
    "60/h burst 9",
    "0/s burst 12",
    "5/s burst 0",
];

fn replay(requests: &[Request], options: &str) -> Vec<Value> {
    let quotas = QUOTAS.map(|quota| format!("--quota '{quota}'")).join(" ");
    let report = json(&format!("replay - {COLUMNS} --top 1000 {quotas} {options}"), csv(requests));
    assert_eq!(report["events"], requests.len());
    report["quotas"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_agrees(found: &Value, expected: &Expected) {
    let quota = &found["quota"];
    assert_eq!(found["refused"], expected.refused.values().sum::<u64>(), "{quota}");
    assert_eq!(found["keys_refused"], expected.refused.len(), "{quota}");
    assert_eq!(found["tokens_refused"], expected.tokens_refused, "{quota}");
    assert_eq!(found["capacity"], expected.capacity, "{quota}");
    let hit = found["hardest_hit"].as_array().unwrap();
    assert_eq!(hit.len(), expected.refused.len());
    assert!(hit.is_sorted_by(|a, b| a["refused"].as_u64() >= b["refused"].as_u64()));
    for key in hit {
        let number = key["key"].as_str().unwrap()[1..].parse().unwrap();
        assert_eq!(key["refused"], expected.refused[&number], "{quota}");
    }
}

#[test]
fn dropping_agrees_with_a_plain_bucket() {
    for (seed, most_cost, options) in
        [(1, 1, ""), (2, 1, ""), (3, 5, "--cost cost"), (4, 30, "--cost cost")]
    {
        let requests = traffic(seed, 3000, 80, most_cost);
        for (found, quota) in replay(&requests, options).iter().zip(QUOTAS) {
            assert_eq!(found["quota"], quota);
            assert_agrees(found, &oracle::replay(&requests, quota.parse().unwrap(), NO_WAIT));
        }
    }
}

#[test]
fn waiting_agrees_with_a_plain_bucket() {
    for (most_cost, options, wait) in [
        (1, "--wait 30s", (30_000, usize::MAX)),
        (4, "--wait 1h --max-waiters 3 --cost cost", (3_600_000, 3)),
    ] {
        let requests = traffic(5, 3000, 80, most_cost);
        for (found, quota) in replay(&requests, options).iter().zip(QUOTAS) {
            let mut expected = oracle::replay(&requests, quota.parse().unwrap(), wait);
            assert_agrees(found, &expected);
            assert_eq!(found["delayed"], expected.delays.len(), "{quota}");
            expected.delays.sort_by(f64::total_cmp);
            for (name, percent) in [("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)] {
                let rank = (expected.delays.len() * percent).div_ceil(100);
                let millis = expected.delays[..rank].last().unwrap_or(&0.0);
                let found = found["delay_seconds"][name].as_f64().unwrap() * 1000.0;
                assert!((found - millis).abs() < 1.0, "{quota} {name}: {found} ms, not {millis}");
            }
        }
    }
}

#[test]
fn a_request_at_the_very_moment_of_a_refill_agrees_too() {
    let mut requests = traffic(12, 3000, 10, 2);
    requests.iter_mut().for_each(|request| request.millis -= request.millis % 1000);
    for (options, wait) in [
        ("", NO_WAIT),
        ("--wait 6s", (6000, usize::MAX)),
        ("--wait 30s --max-waiters 2", (30_000, 2)),
    ] {
        for (found, quota) in
            replay(&requests, &format!("--cost cost {options}")).iter().zip(QUOTAS)
        {
            assert_agrees(found, &oracle::replay(&requests, quota.parse().unwrap(), wait));
        }
    }
}

#[test]
fn the_order_of_the_lines_does_not_matter() {
    let arguments = format!("replay - {COLUMNS} --quota '10/min burst 5' --json");
    let mut requests = traffic(6, 2000, 50, 1);
    let in_order = text(&arguments, csv(&requests));
    fastrand::Rng::with_seed(6).shuffle(&mut requests);
    assert_eq!(text(&arguments, csv(&requests)), in_order);

    // With costs, the order within one instant counts too.
    let arguments = format!("{arguments} --cost cost");
    let mut requests = traffic(7, 2000, 5, 5);
    let in_order = text(&arguments, csv(&requests));
    requests.reverse();
    assert_eq!(text(&arguments, csv(&requests)), in_order);
}

#[test]
fn every_key_has_room() {
    let thrice = (0..150_000).map(|index| Request {
        millis: 1_768_208_400_000,
        key: index % 50_000,
        cost: 1,
    });
    let report =
        json(&format!("replay - {COLUMNS} --quota 2/day"), csv(&thrice.collect::<Vec<_>>()));
    for count in ["refused", "keys_refused", "capacity"] {
        assert_eq!(report["quotas"][0][count], 50_000, "{count}");
    }
}

#[test]
fn the_timeline_shows_a_grant_when_its_wait_ends() {
    let log = "time,key\n0,a\n0,a\n0,a\n0,a\n59,b\n";
    let report = json(&format!("replay - {COLUMNS} --quota 1/2s --wait 5s"), log);
    let timeline = &report["quotas"][0]["timeline"];
    let first_six = |name: &str| json!(timeline[name].as_array().unwrap()[..6]);
    assert_eq!(timeline["step_seconds"], 1.0);
    assert_eq!(first_six("offered"), json!([4, 0, 0, 0, 0, 0]));
    assert_eq!(first_six("granted"), json!([1, 0, 1, 0, 1, 0]));
}

#[test]
fn the_timeline_is_no_finer_than_the_times() {
    for (last, step) in [("3", 1.0), ("2.5", 0.05)] {
        let log = format!("time,key\n1,a\n{last},a\n");
        let report = json(&format!("replay - {COLUMNS} --quota 1/s"), log);
        assert_eq!(report["quotas"][0]["timeline"]["step_seconds"], step);
    }
}

#[test]
fn extreme_times_costs_and_quotas_do_not_overflow() {
    let most = u32::MAX;
    let rows = format!("1678-01-01T00:00:00Z,a,{most}\n2262-01-01T00:00:00Z,a,{most}\n").repeat(2);
    let log = format!("time,key,cost\n{rows}");
    let folder = tempfile::tempdir().unwrap();
    let options =
        format!("- {COLUMNS} --cost cost --svg '{}'", folder.path().join("chart.svg").display());
    let quotas = format!("--quota unlimited --quota '1/500000h burst {most}'");
    let report = json(&format!("replay {options} {quotas} --wait 100000d"), &log);
    assert_eq!([0, 1].map(|index| &report["quotas"][index]["refused"]), [0, 3]);
    assert!(text(&format!("replay {options} --quota {most}/s"), &log).contains("4 requests"));
}
