//! The calls that never wait.

use std::sync::LazyLock;
use std::time::Duration;

use stormgate::{Claim, Decision, Limiter, ManualClock, Quota, Refusal, Stats, try_take_all};

type Manual = Limiter<ManualClock>;
type Key = &'static str;

static GLOBAL: LazyLock<Limiter> = LazyLock::new(|| Limiter::new(Quota::per_day(1)));

pub fn check() {
    assert!(GLOBAL.try_take(("chat", 7)) && !GLOBAL.try_take(("chat", 7)));

    let try_take: fn(&Manual, Key) -> bool = Limiter::try_take;
    let try_take_n: fn(&Manual, Key, u32) -> bool = Limiter::try_take_n;
    let decide: fn(&Manual, Key, u32) -> Decision = Limiter::decide;
    let available: fn(&Manual, Key) -> u32 = Limiter::available;
    let refund: fn(&Manual, Key, u32) = Limiter::refund;
    let reset: fn(&Manual, Key) = Limiter::reset;
    let set_quota: fn(&Manual, Quota) = Limiter::set_quota;
    let quota: fn(&Manual) -> Quota = Limiter::quota;
    let stats: fn(&Manual) -> Stats = Limiter::stats;
    let claim: for<'a> fn(&'a Manual, Key, u32) -> Claim<'a> = Limiter::claim;

    let limiter =
        &Limiter::builder(Quota::per_second(5)).clock(ManualClock::new()).build().unwrap();
    assert!(try_take(limiter, "a") && try_take_n(limiter, "a", 3));
    let refused = decide(limiter, "a", 2);
    let said: [bool; 2] = [Decision::is_allowed(&refused), Decision::is_first_denial(&refused)];
    assert_eq!((said, Decision::remaining(&refused)), ([false, true], 1_u32));
    assert_eq!(Decision::retry_after(&refused), Some(Duration::from_millis(200)));
    refund(limiter, "a", 2);
    assert_eq!(available(limiter, "a"), 3);
    reset(limiter, "a");
    set_quota(limiter, Quota::per_second(1));
    assert_eq!((quota(limiter), available(limiter, "a")), (Quota::per_second(1), 1));

    let mut allowed = [false; 3];
    assert_eq!(limiter.try_take_batch::<Key>(&["a", "a", "b"], &mut allowed), 2_usize);
    assert_eq!(allowed, [true, false, true]);

    let stacked: Result<(), Refusal> =
        try_take_all::<2>([claim(limiter, "c", 1), claim(limiter, "a", 1)]);
    let refusal = stacked.unwrap_err();
    assert_eq!(Refusal::index(&refusal), 1_usize);
    assert_eq!(Refusal::decision(&refusal).retry_after(), Some(Duration::from_secs(1)));

    let Stats {
        allowed, delayed, denied, queue_full, timed_out, evicted_in_debt, keys, bytes, ..
    } = stats(limiter);
    let counts: [u64; 7] = [allowed, delayed, denied, queue_full, timed_out, evicted_in_debt, keys];
    assert_eq!(counts, [4, 0, 3, 0, 0, 0, 2]);
    assert!((1..=34 * 4096 + 8192_u64).contains(&bytes));
}
