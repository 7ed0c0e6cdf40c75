//! The gateway example, from its flags to its replies.

#[expect(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/gateway.rs"]
mod example;

use std::error::Error;
use std::net::SocketAddr;
use std::time::Instant;

use crate::client::{get, statuses};
use crate::rig::{FORWARDED_FOR, listen};
use crate::valkey_server::Valkey;

const SECRET: &str = "000102030405060708090a0b0c0d0e0f";

async fn start(flags: &str) -> Result<SocketAddr, Box<dyn Error>> {
    let flags = example::Flags::parse(lexopt::Parser::from_args(flags.split(' ')))?;
    let (address, server) = example::start(flags.ok_or("help")?).await?;
    tokio::spawn(server);
    Ok(address)
}

/// Sends each gateway one request, from what claims to be a new client. The first three must pass.
async fn the_fourth_is_refused(gateways: [SocketAddr; 4]) -> bool {
    let begun = Instant::now();
    for (gateway, client) in gateways[..3].iter().zip(["192.0.2.1", "192.0.2.2", "192.0.2.3"]) {
        assert_eq!(statuses(*gateway, FORWARDED_FOR, &[client]).await, [200]);
    }
    let refused = get(gateways[3], "/", &[(FORWARDED_FOR, "192.0.2.4")]).await;
    if refused.status() != 429 {
        return false;
    }
    let wait: u64 = refused.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert!((1200 - begun.elapsed().as_secs()..=1200).contains(&wait), "{wait}");
    true
}

#[tokio::test]
async fn three_an_hour_is_three_whatever_a_client_claims() {
    let gateway = start("--listen 127.0.0.1:0 --quota 3/h").await.unwrap();
    assert!(the_fourth_is_refused([gateway; 4]).await);
}

#[tokio::test]
async fn each_trusted_range_counts() {
    let flags = "--trust 127.0.0.0/8 --quota=1/h --trust=10.0.0.0/8 --listen 127.0.0.1:0";
    let clients = ["192.0.2.1", "192.0.2.2", "192.0.2.1, 10.0.0.1"];
    let gateway = start(flags).await.unwrap();
    assert_eq!(statuses(gateway, FORWARDED_FOR, &clients).await, [200, 200, 429]);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn two_gateways_on_one_valkey_grant_one_quota() {
    // A stall past the gateway's deadline looks like an outage, in which each has its own budget.
    for _ in 0..5 {
        let valkey = Valkey::start();
        let flags =
            format!("--listen 127.0.0.1:0 --quota 3/h --valkey {} --secret {SECRET}", valkey.url());
        let (first, second) = (start(&flags).await.unwrap(), start(&flags).await.unwrap());
        if the_fourth_is_refused([first, second, first, second]).await {
            return;
        }
    }
    panic!("the gateways granted four requests between them");
}

#[tokio::test]
async fn a_bad_flag_stops_it_with_the_cause() {
    let (_taken, address) = listen().await;
    for (flags, cause) in [
        ("--listen 127.0.0.1:0", "--quota is missing"),
        ("--quota often", r#"--quota "often": "#),
        ("--quota 3/h --quota 1/s", "--quota is given twice"),
        ("--quota --listen 127.0.0.1:0", "--quota needs a value"),
        ("--quota 3/h --trust", "--trust needs a value"),
        ("--quota 3/h --trust 10.0.0.0/33", r#"--trust: cannot trust "10.0.0.0/33""#),
        ("--quota 3/h --listen 8080", r#"--listen "8080": "#),
        (&format!("--quota 3/h --listen {address}"), "--listen \"127.0.0.1:"),
        ("--quota 3/h --qouta", "--qouta"),
        ("--quota 3/h extra", "extra"),
        (&format!("--quota 3/h --valkey redis://{address}"), "needs a --secret"),
        (&format!("--quota 3/h --secret {SECRET}"), "without --valkey"),
        (&format!("--quota 3/h --valkey redis://{address} --secret {SECRET}0"), "32 hex digits"),
        (&format!("--quota 3/h --valkey http://{address} --secret {SECRET}"), "--valkey: "),
    ] {
        let error = start(flags).await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains(SECRET), "{flags}: {error}");
    }
}
