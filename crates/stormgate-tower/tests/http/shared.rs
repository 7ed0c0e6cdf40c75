use std::time::Duration;

use stormgate_tower::{Limit, Mode, RateLimitLayer, WaitLimits};
use stormgate_valkey::SharedLimiter;

use crate::rig::{Server, limiter};
use crate::valkey_server::Valkey;

const USER: &str = "x-user";

async fn shared(valkey: &Valkey, prefix: &str, quota: &str) -> SharedLimiter {
    let builder = SharedLimiter::builder(valkey.url(), [7; 16], quota.parse().unwrap());
    // A slow machine must not look like an outage.
    builder.prefix(prefix).deadline(Duration::from_secs(10)).connect().await.unwrap()
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn replicas_share_a_budget_and_tell_of_it() {
    let valkey = Valkey::start();
    let replica =
        async || Server::new(RateLimitLayer::builder(shared(&valkey, "a:", "3/day").await)).await;
    let replicas = [replica().await, replica().await];
    for (replica, (status, left)) in
        replicas.iter().cycle().zip([(200, 2), (200, 1), (200, 0), (429, 0)])
    {
        let response = replica.get("/").await;
        assert_eq!(response.status(), status);
        let state = response.headers()["ratelimit"].to_str().unwrap();
        assert!(state.starts_with(&format!("\"default\";r={left};t=")), "{state}");
        assert_eq!(response.headers().contains_key("retry-after"), status == 429);
    }
    assert_eq!(replicas.map(|replica| replica.calls()), [2, 1]);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_refusal_anywhere_in_a_mixed_stack_charges_nothing() {
    let valkey = Valkey::start();
    let local = limiter("2/day");
    let (users, all) = (shared(&valkey, "u:", "5/day").await, shared(&valkey, "e:", "3/day").await);
    let layer = RateLimitLayer::builder(Limit::new(users.clone()).by_header(USER))
        .stack(Limit::new(all).for_everyone().name("all"))
        .stack(Limit::new(local.clone()).by_header(USER).name("local"));
    let server = Server::new(layer).await;
    for (user, status, policy) in [
        ("a", 200, "local"),
        ("a", 200, "local"),
        ("a", 429, "local"),
        ("b", 200, "all"),
        ("b", 429, "all"),
    ] {
        let response = server.with(&[(USER, user)]).await;
        assert_eq!(response.status(), status);
        assert!(response.headers()["ratelimit"].to_str().unwrap().contains(policy));
    }
    assert_eq!(
        [users.available("a").await, users.available("b").await, local.available("b")],
        [3, 4, 1]
    );
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn limiting_goes_on_when_the_server_dies() {
    let valkey = Valkey::start();
    let server = Server::new(RateLimitLayer::builder(shared(&valkey, "a:", "2/day").await)).await;
    drop(valkey);
    assert_eq!(server.statuses("accept", &["*/*"; 3]).await, [200, 200, 429]);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn it_can_shadow_but_not_wait() {
    let valkey = Valkey::start();
    let limiter = shared(&valkey, "a:", "1/day").await;
    let layer = |mode| RateLimitLayer::builder(limiter.clone()).mode(mode);
    let error = layer(Mode::Wait(WaitLimits::new(Duration::MAX, 1))).build().unwrap_err();
    assert!(error.to_string().contains("no queue"));
    let server = Server::new(layer(Mode::Shadow)).await;
    assert_eq!(server.statuses("accept", &["*/*"; 2]).await, [200, 200]);
    assert_eq!(limiter.counts().denied, 1);
}
