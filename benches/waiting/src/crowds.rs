//! The CPU time and the heap that very many waiters cost, with their tasks and their limiter.

use std::pin::pin;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use cpu_time::ProcessTime;
use peak_alloc::PeakAlloc;
use tokio::task::yield_now;

use crate::contestants::{
    Contestant, Fixed, Governor, LeakyBucket, Live, Ranked, Setting, Stacked,
};
use crate::{counting_wakes, on_new_runtime};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const ROUNDS: usize = 5;
const CONTESTANTS: [&str; 6] =
    [Live::NAME, Ranked::NAME, Stacked::NAME, Fixed::NAME, Governor::NAME, LeakyBucket::NAME];
const SIZES: [usize; 2] = [10_000, 100_000];

#[derive(Clone, Copy)]
struct Crowd {
    name: &'static str,
    turn: Duration,
    burst: u32,
    has_a_key_each: bool,
    is_cancelled: bool,
}

const ONE_KEY: Crowd = Crowd {
    name: "One key, served",
    turn: Duration::from_micros(10),
    burst: 10_000,
    has_a_key_each: false,
    is_cancelled: false,
};
const CANCELLED: Crowd = Crowd {
    name: "One key, cancelled",
    turn: Duration::from_secs(60),
    burst: 1,
    is_cancelled: true,
    ..ONE_KEY
};
const CROWDS: [Crowd; 4] = [
    ONE_KEY,
    CANCELLED,
    Crowd {
        name: "A key each, served",
        turn: Duration::from_millis(300),
        burst: 1,
        has_a_key_each: true,
        ..ONE_KEY
    },
    Crowd { name: "A key each, cancelled", has_a_key_each: true, ..CANCELLED },
];

/// Milliseconds of CPU, and each waiter's bytes and wake-ups.
type Cost = [f64; 3];

pub fn print_table() {
    println!("| Waiters | | 10,000 | 100,000 | Growth | Bytes each | Wake-ups each |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    for crowd in CROWDS {
        let mut contestants = CONTESTANTS.to_vec();
        // A line of one has no order.
        contestants.retain(|name| *name != Ranked::NAME || !crowd.has_a_key_each);
        // They take turns, since the machine's speed drifts.
        let round = |name: &&str| SIZES.map(|size| round_apart(name, crowd, size));
        let rounds = [(); ROUNDS].map(|()| Vec::from_iter(contestants.iter().map(round)));
        for (place, contestant) in contestants.iter().enumerate() {
            print_row(contestant, crowd, rounds.each_ref().map(|round| round[place]));
        }
    }
}

/// What the child process of `round_apart` does.
pub fn print_round(contestant: &str, crowd: &str, waiters: usize) {
    let crowd = CROWDS.into_iter().find(|known| known.name == crowd).expect("no such crowd");
    let [time, bytes, wakes] = match contestant {
        Live::NAME => on_new_runtime(round::<Live>(crowd, waiters)),
        Ranked::NAME => on_new_runtime(round::<Ranked>(crowd, waiters)),
        Stacked::NAME => on_new_runtime(round::<Stacked>(crowd, waiters)),
        Fixed::NAME => on_new_runtime(round::<Fixed>(crowd, waiters)),
        Governor::NAME => on_new_runtime(round::<Governor>(crowd, waiters)),
        LeakyBucket::NAME => on_new_runtime(round::<LeakyBucket>(crowd, waiters)),
        _ => panic!("no such contestant"),
    };
    println!("{time} {bytes} {wakes}");
}

/// In a new process, so that both sizes pay for their pages. An allocator keeps a small heap
/// between rounds, and gives a large one back.
fn round_apart(contestant: &str, crowd: Crowd, waiters: usize) -> Cost {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args([contestant, crowd.name, &waiters.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    Vec::from_iter(text.split_whitespace().map(|word| word.parse().unwrap())).try_into().unwrap()
}

fn print_row(contestant: &str, crowd: Crowd, rounds: [[Cost; 2]; ROUNDS]) {
    let title = if contestant == Live::NAME { crowd.name } else { "" };
    let [[few, ..], [many, bytes, wakes]] = [0, 1].map(|size| {
        let mut costs = rounds.map(|round| round[size]);
        costs.sort_by(|a, b| a[0].total_cmp(&b[0]));
        costs[ROUNDS / 2]
    });
    let wakes = if crowd.is_cancelled { String::new() } else { format!("{wakes:.1}") };
    println!(
        "| {title} | {contestant} | {few:.0} ms | {many:.0} ms | {:.1}× | {bytes:.0} | {wakes} |",
        many / few
    );
}

async fn round<C: Contestant>(crowd: Crowd, waiters: usize) -> Cost {
    // The first limiter of a process calibrates its clock.
    C::new(Setting { turn: crowd.turn, burst: 1000, keys: 1 });
    let mut tasks = Vec::with_capacity(waiters);
    HEAP.reset_peak_usage();
    let (heap, start) = (HEAP.current_usage(), ProcessTime::now());
    let keys = if crowd.has_a_key_each { waiters } else { 1 };
    let limiter = Arc::new(C::new(Setting { turn: crowd.turn, burst: crowd.burst, keys }));
    for waiter in 0..waiters {
        let (limiter, key) = (limiter.clone(), waiter % keys);
        if waiter < keys {
            limiter.drain(key);
        }
        tasks.push(tokio::spawn(async move { counting_wakes(pin!(limiter.take(key))).await.1 }));
        // Fewer than tokio polls in one go, so that each has begun to wait before the next batch.
        if waiter % 50 == 49 {
            yield_now().await;
        }
    }
    if crowd.is_cancelled {
        fastrand::Rng::with_seed(1).shuffle(&mut tasks);
        tasks.iter().for_each(|task| task.abort());
    }
    let mut wakes = 0.0;
    for task in tasks {
        match task.await {
            Ok(woken) if !crowd.is_cancelled => wakes += f64::from(woken),
            end => assert!(crowd.is_cancelled && end.is_err_and(|error| error.is_cancelled())),
        }
    }
    let bytes = HEAP.peak_usage().saturating_sub(heap) as f64;
    [start.elapsed().as_secs_f64() * 1e3, bytes / waiters as f64, wakes / waiters as f64]
}
