//! What the optional features add. Tests on a real clock assert only what slowness cannot break.
#![cfg(all(feature = "quanta", feature = "ahash"))]

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::time::{Duration, Instant};

use stormgate::{
    Clock, CoarseClock, DefaultClock, DefaultHasher, Limiter, ManualClock, Quota, StdClock,
    WaitError, WaitLimits,
};

const WIDE: WaitLimits = WaitLimits::new(Duration::MAX, u32::MAX);
const TURN: Duration = Duration::from_millis(20);
const ONE_A_TURN: Quota = Quota::per_second(50).with_burst(1);

fn still_limiter() -> Limiter<ManualClock> {
    Limiter::builder(ONE_A_TURN).clock(ManualClock::new()).build().unwrap()
}

#[test]
fn the_default_clock_keeps_the_systems_pace() {
    let clock = DefaultClock::default();
    let outer = Instant::now();
    let start = clock.now_nanos();
    std::thread::sleep(TURN * 5);
    let measured = Duration::from_nanos(clock.now_nanos() - start);
    assert!((TURN * 4..outer.elapsed().mul_f64(1.25)).contains(&measured), "{measured:?}");
}

#[test]
fn stds_clock_is_the_systems() {
    let outer = Instant::now();
    let clock = StdClock::default();
    std::thread::sleep(TURN);
    let measured = Duration::from_nanos(clock.now_nanos());
    assert!((TURN..=outer.elapsed()).contains(&measured), "{measured:?}");
}

#[test]
fn the_coarse_clock_advances_and_says_why_it_cannot_start() {
    for interval in [Duration::ZERO, Duration::from_millis(1001)] {
        assert!(CoarseClock::start(interval).unwrap_err().to_string().contains("interval"));
    }
    let clock = CoarseClock::start(Duration::from_millis(1)).unwrap();
    assert!(CoarseClock::start(Duration::from_secs(1)).is_ok());
    let limiter = Limiter::builder(ONE_A_TURN).clock(clock.clone()).build().unwrap();
    drop(clock);
    assert!(limiter.try_take("k"));
    assert!((0..60_000).any(|_| {
        std::thread::sleep(Duration::from_millis(1));
        limiter.try_take("k")
    }));
}

#[test]
fn each_hasher_has_its_own_hidden_seed_unless_given_one() {
    let hash = |hasher: DefaultHasher| hasher.hash_one("k");
    assert_ne!(hash(DefaultHasher::default()), hash(DefaultHasher::default()));
    assert_eq!(
        hash(DefaultHasher::with_seed([1, 2, 3, 4])),
        hash(DefaultHasher::with_seed([1, 2, 3, 4]))
    );
    assert_ne!(
        hash(DefaultHasher::with_seed([1, 2, 3, 4])),
        hash(DefaultHasher::with_seed([5, 6, 7, 8]))
    );
    assert_eq!(
        format!("{:?}", DefaultHasher::default()),
        format!("{:?}", DefaultHasher::default())
    );
}

#[test]
fn the_default_hasher_tells_keys_of_every_width_apart() {
    fn apart<K: Hash>(a: K, b: K) -> bool {
        let limiter = still_limiter();
        limiter.try_take(&a) && limiter.try_take(b) && !limiter.try_take(a)
    }
    assert!(apart(1_u8, 2) && apart(1_u16, 2) && apart(1_u32, 2) && apart(1_u64, 2));
    assert!(apart(1_u128, 2) && apart(1_usize, 2) && apart(1_i32, -1) && apart("a", "b"));
    let limiter = still_limiter();
    assert!(limiter.try_take(String::from("k")) && !limiter.try_take("k"));
}

#[test]
fn a_blocking_take_does_not_return_early() {
    let (limiter, start) = (still_limiter(), Instant::now());
    assert_eq!(
        [1, 1, 2].map(|n| limiter.take_blocking("k", n, WIDE)),
        [Ok(Duration::ZERO), Ok(TURN), Err(WaitError::Never)]
    );
    assert!(start.elapsed() >= TURN);
}

#[test]
fn another_runtime_can_wait_with_a_sleep_that_is_not_send() {
    let (limiter, start) = (still_limiter(), Instant::now());
    let sleep = |delay| async move {
        let local = Rc::new(());
        async_io::Timer::after(delay).await;
        drop(local);
    };
    let waits = [1, 1].map(|n| async_io::block_on(limiter.take_with("k", n, WIDE, sleep)));
    assert_eq!(waits, [Ok(Duration::ZERO), Ok(TURN)]);
    assert!(start.elapsed() >= TURN);
}

#[cfg(feature = "tokio")]
mod on_tokio {
    use std::sync::Arc;

    use stormgate::TokioClock;
    use tokio::time::{Instant, timeout};

    use super::*;

    fn limiter() -> Limiter<TokioClock> {
        Limiter::builder(ONE_A_TURN).clock(TokioClock::default()).build().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn waiters_wake_in_order_when_due() {
        let (limiter, start) = (Arc::new(limiter()), Instant::now());
        let spawn = |limiter: Arc<Limiter<_>>| {
            tokio::spawn(async move { (limiter.take("k", 1, WIDE).await, start.elapsed()) })
        };
        let waiters: Vec<_> = (0..20).map(|_| spawn(limiter.clone())).collect();
        for (turn, waiter) in (0..).zip(waiters) {
            assert_eq!(waiter.await.unwrap(), (Ok(TURN * turn), TURN * turn));
        }
        assert_eq!(limiter.take("k", 1, WIDE).await, Ok(TURN));
    }

    #[tokio::test(start_paused = true)]
    async fn the_future_is_send_and_outlives_its_key() {
        fn wait(
            limiter: &Limiter<TokioClock>,
        ) -> impl Future<Output = Result<Duration, WaitError>> + Send + '_ {
            let not_send = Rc::new(String::from("k"));
            limiter.take(&not_send, 1, WIDE)
        }
        let limiter = limiter();
        assert_eq!([wait(&limiter).await, wait(&limiter).await], [Ok(Duration::ZERO), Ok(TURN)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_timeout_cancels_the_wait() {
        let limiter = limiter();
        assert!(limiter.try_take("k"));
        assert!(timeout(TURN / 4, limiter.take("k", 1, WIDE)).await.is_err());
        assert_eq!(limiter.take("k", 1, WIDE).await, Ok(TURN * 3 / 4));
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_of_centuries_does_not_panic() {
        let limiter = limiter();
        limiter
            .set_quota(Quota::new(1, Duration::from_nanos(u64::MAX)).unwrap().with_burst(u32::MAX));
        assert!(limiter.try_take_n("k", u32::MAX));
        assert!(timeout(TURN, limiter.take("k", u32::MAX, WIDE)).await.is_err());
    }
}
