//! What the client expects of its own limiter.

use std::time::Duration;

use stormgate::{Clock, ManualClock};
use stormgate_whatsapp_rust::{ClientClock, JidLimiter};
use whatsapp_rust::Jid;

fn limiter(burst: u32, refill_per_min: u32) -> (JidLimiter<ManualClock>, ManualClock) {
    let clock = ManualClock::new();
    (JidLimiter::with_clock(4096, burst, refill_per_min, clock.clone()), clock)
}

fn passes<C: Clock>(limiter: &JidLimiter<C>, group: &str, tries: usize) -> usize {
    (0..tries).filter(|_| limiter.try_acquire(&Jid::group(group))).count()
}

#[test]
fn each_key_gets_its_burst_and_refills_up_to_it() {
    let (limiter, clock) = limiter(20, 10);
    assert_eq!([passes(&limiter, "1", 25), passes(&limiter, "2", 20)], [20, 20]);
    assert_eq!((limiter.throttled_total(), limiter.entry_count()), (5, 2));
    clock.advance(Duration::from_secs(30));
    assert_eq!(passes(&limiter, "1", 25), 5);
    clock.advance(Duration::from_secs(3600));
    assert_eq!((passes(&limiter, "1", 25), limiter.entry_count()), (20, 1));
}

#[test]
fn burst_zero_disables_it_and_creates_no_entry() {
    let (limiter, _) = limiter(0, 10);
    assert_eq!(passes(&limiter, "1", 100), 100);
    limiter.set_rate(2, 10);
    assert_eq!((limiter.throttled_total(), limiter.entry_count()), (0, 0));
    assert_eq!(passes(&limiter, "1", 100), 2);
    limiter.set_rate(0, 0);
    assert_eq!(passes(&limiter, "1", 100), 100);
}

#[test]
fn refill_zero_is_a_fixed_budget() {
    let (limiter, clock) = limiter(3, 0);
    assert_eq!(passes(&limiter, "1", 5), 3);
    clock.advance(Duration::MAX);
    assert_eq!(passes(&limiter, "1", 5), 0);
}

#[test]
fn a_lowered_burst_clamps_what_a_key_holds() {
    let (limiter, _) = limiter(10, 0);
    assert_eq!(passes(&limiter, "1", 1), 1);
    limiter.set_rate(3, 0);
    assert_eq!(passes(&limiter, "1", 10), 3);
}

#[test]
fn forty_threads_share_a_burst_of_ten() {
    let limiter = JidLimiter::new(4096, 10, 0);
    let passed: usize = std::thread::scope(|scope| {
        let threads = [(); 40].map(|()| scope.spawn(|| passes(&limiter, "1", 1)));
        threads.map(|thread| thread.join().unwrap()).iter().sum()
    });
    assert_eq!((passed, limiter.throttled_total()), (10, 30));
}

#[test]
fn the_two_jobs_have_their_bursts_and_cost_no_heap_while_idle() {
    let builds: [fn() -> _; 2] = [JidLimiter::group_resends, JidLimiter::retry_receipts];
    for (build, burst) in builds.into_iter().zip([20, 10]) {
        // A slow machine can only add refills.
        assert!((burst..1000).contains(&passes(&build(), "1", 1000)));
        assert_eq!(allocation_counter::measure(|| drop(build())).count_total, 0);
    }
    assert!(size_of::<JidLimiter>() <= 512);
}

#[test]
fn any_capacity_gives_a_limiter() {
    assert_eq!(passes(&JidLimiter::new(0, 2, 0), "1", 5), 2);
    assert_eq!(passes(&JidLimiter::new(u64::MAX, 2, 0), "1", 5), 2);
}

#[test]
fn when_it_is_full_a_new_group_still_gets_its_burst() {
    let limiter = JidLimiter::with_clock(16, 3, 0, ManualClock::new());
    for group in 0..2000 {
        assert_eq!(passes(&limiter, &group.to_string(), 4), 3, "group {group}");
    }
    assert_eq!(limiter.throttled_total(), 2000);
}

#[test]
fn the_clients_clock_counts_nanoseconds() {
    let start = ClientClock.now_nanos();
    std::thread::sleep(Duration::from_millis(5));
    assert!(ClientClock.now_nanos() - start >= 5_000_000);
}
