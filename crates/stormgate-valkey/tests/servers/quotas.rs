//! Live changes of quota, and replicas that disagree on it.

use crate::server::Server;
use crate::*;

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_rolling_deploy_gives_no_fresh_burst() {
    let server = Server::up("");
    let old = replica(&server.url(), TEN).await;
    assert_eq!(granted(&old, "key", 8).await, 8);
    let larger = replica(&server.url(), Quota::per_day(100)).await;
    let smaller = replica(&server.url(), Quota::per_day(1)).await;
    assert_eq!(granted_to_crowd(&[larger], "key", 5, 5).await, 2);
    assert_eq!(granted_to_crowd(&[old, smaller], "key", 5, 5).await, 0);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_quick_quota_does_not_let_a_key_expire_on_a_slow_one() {
    let server = Server::up("");
    let slow = replica(&server.url(), Quota::per_day(100)).await;
    let quick = replica(&server.url(), Quota::per_second(20).with_burst(1)).await;
    assert!(slow.try_take_n("key", 100).await);
    eventually("a token refills", server::PATIENCE, async || quick.try_take("key").await).await;
    pause(200).await;
    assert_eq!(slow.available("key").await, 0);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn tokens_carry_over_a_retune_and_a_refusal_costs_none() {
    let server = Server::up("");
    let limiter = replica(&server.url(), TEN).await;
    assert!(limiter.try_take("key").await);
    limiter.set_quota(TEN.with_burst(0));
    assert_eq!(granted(&limiter, "key", 10).await, 0);
    limiter.set_quota(TEN);
    assert_eq!(limiter.available("key").await, 9);
    limiter.set_quota(TEN.with_burst(3));
    assert_eq!((granted(&limiter, "key", 10).await, limiter.quota()), (3, TEN.with_burst(3)));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_raised_rate_counts_from_the_retune() {
    let server = Server::up("");
    let limiter = replica(&server.url(), TEN.with_burst(1_000_000)).await;
    assert!(limiter.try_take_n("key", 1_000_000).await);
    pause(2000).await;
    let retuned = Instant::now();
    limiter.set_quota(Quota::per_second(1000).with_burst(1_000_000));
    pause(100).await;
    let held = u128::from(limiter.available("key").await);
    // The retune is placed on the server's clock to within a round trip, which load can stretch.
    assert!((99..retuned.elapsed().as_millis() + 1500).contains(&held), "{held}");
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_unlimited_spell_leaves_the_server_alone() {
    let server = Server::up("");
    let limiter = replica(&server.url(), TEN).await;
    assert!(limiter.try_take_n("key", 10).await);
    limiter.set_quota(Quota::unlimited());
    let free = limiter.decide("key", u32::MAX).await;
    assert_eq!((free.is_allowed(), free.remaining()), (true, u32::MAX));
    assert_eq!((free.source(), limiter.counts().allowed), (Source::Unlimited, 1));
    limiter.set_quota(TEN);
    assert!(!limiter.try_take("key").await);
}
