//! The calls that wait, on tokio's paused time.

use std::rc::Rc;
use std::time::Duration;

use stormgate::{
    Limiter, ManualClock, Quota, Reservation, Take, TokioClock, WaitError, WaitLimits,
};
use tokio::time::{Sleep, sleep};

const LIMITS: WaitLimits = WaitLimits::new(Duration::from_secs(30), 2);
const TURN: Duration = Duration::from_millis(10);
const QUOTA: Quota = Quota::per_second(100).with_burst(1);

/// The future can be named, and outlives a key that is not `Send`.
fn wait(limiter: &Limiter<TokioClock>) -> Take<'_, TokioClock, Sleep> {
    limiter.take(Rc::new(String::from("k")), 1, LIMITS)
}

pub fn check() {
    let still = Limiter::builder(QUOTA).clock(ManualClock::new()).build().unwrap();
    let blocked = [1, 1, 2].map(|n: u32| still.take_blocking("blocking", n, LIMITS));
    assert_eq!(blocked, [Ok(Duration::ZERO), Ok(TURN), Err(WaitError::Never)]);

    let reserve = |limits| -> Result<Reservation<'_>, WaitError> { still.reserve("k", 1, limits) };
    let [first, _, last] = [LIMITS; 3].map(|limits| reserve(limits).unwrap());
    assert_eq!([&first, &last].map(Reservation::delay), [Duration::ZERO, TURN * 2]);
    assert_eq!(reserve(LIMITS).err(), Some(WaitError::QueueFull));
    Reservation::cancel(last);
    assert_eq!(reserve(WaitLimits::new(TURN, 9)).err(), Some(WaitError::TimedOut));

    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let limiter = Limiter::builder(QUOTA).clock(TokioClock::new()).build().unwrap();
        assert_eq!([wait(&limiter).await, wait(&limiter).await], [Ok(Duration::ZERO), Ok(TURN)]);
        let named: Take<'_, TokioClock, Sleep, _> =
            limiter.take_with::<Sleep, _>("k", 1, LIMITS, sleep);
        assert_eq!(named.await, Ok(TURN));

        // A sleep that can be made only once, and is not `Send`.
        let local = Rc::new(());
        let once = move |delay| async move { (sleep(delay).await, drop(local)) };
        assert_eq!(limiter.take_with("k", 1, LIMITS, once).await, Ok(TURN));
    });
}
