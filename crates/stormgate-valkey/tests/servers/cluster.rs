//! Three primaries, and a replica of the first.

use crate::server::{PATIENCE, Server};
use crate::*;

const KEYS: u32 = 60;

async fn cluster() -> [Server; 4] {
    let config = "cluster-enabled yes\ncluster-node-timeout 4000\nrequirepass word\n\
                  masterauth word\nrepl-ping-replica-period 1\ncluster-replica-validity-factor 0";
    let nodes = [(); 4].map(|()| Server::up(config));
    for (index, slots) in [0..5461, 5461..10922, 10922..16384].into_iter().enumerate() {
        let slots: Vec<_> = slots.map(|slot| slot.to_string()).collect();
        nodes[index].run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        nodes[index].run(&format!("CLUSTER ADDSLOTS {}", slots.join(" ")));
    }
    for (index, node) in nodes.iter().enumerate() {
        for other in &nodes[..index] {
            node.run(&format!("CLUSTER MEET 127.0.0.1 {}", other.port()));
        }
    }
    let all_say = |question: &str, answer: &str| {
        nodes.iter().all(|node| node.ask::<String>(question).contains(answer))
    };
    eventually("it forms", PATIENCE, async || all_say("CLUSTER INFO", "cluster_state:ok")).await;
    nodes[3].run(&format!("CLUSTER REPLICATE {}", id(&nodes[0])));
    eventually("all know the replica", PATIENCE, async || all_say("CLUSTER NODES", "slave")).await;
    nodes
}

fn id(node: &Server) -> String {
    node.ask("CLUSTER MYID")
}

/// How many keys the server decides a take of `n` for. Each must have `remaining` left.
async fn served(limiter: &SharedLimiter, n: u32, remaining: u32) -> u32 {
    let mut by_server = 0;
    for key in 0..KEYS {
        let decision = limiter.decide(key, n).await;
        assert_eq!(decision.remaining(), remaining, "{decision:?}");
        by_server += u32::from(decision.source() == Source::Server);
    }
    by_server
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn keys_go_straight_to_their_nodes_and_follow_a_slot_that_moves() {
    let nodes = cluster().await;
    let one = replica(&nodes[3].url(), TEN).await;
    let other = replica(&format!("{},{}", nodes[1].url(), nodes[2].address()), TEN).await;
    nodes.iter().for_each(|node| node.run("CONFIG RESETSTAT"));
    assert_eq!((served(&one, 1, 9).await, served(&other, 1, 8).await), (KEYS, KEYS));
    for node in &nodes[..3] {
        assert!(node.ask::<u32>("DBSIZE") > 0);
        assert!(!node.ask::<String>("INFO errorstats").contains("MOVED"));
    }

    let [_, from, to, _] = &nodes;
    let name: String = from.ask("RANDOMKEY");
    let slot: u16 = from.ask(&format!("CLUSTER KEYSLOT {name}"));
    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from)));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to)));
    from.run(&format!("MIGRATE 127.0.0.1 {} {name} 0 60000 AUTH word", to.port()));
    assert_eq!(served(&one, 1, 7).await, KEYS, "through ASK");
    for node in [to, from] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {}", id(to)));
    }
    assert_eq!(served(&one, 1, 6).await, KEYS, "through MOVED");
    let learnt = async || {
        from.run("CONFIG RESETSTAT");
        served(&one, 0, 6).await == KEYS && !from.ask::<String>("INFO errorstats").contains("MOVED")
    };
    eventually("the new layout is learnt", PATIENCE, learnt).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_hung_primary_holds_up_only_its_own_keys_until_it_is_replaced() {
    let nodes = cluster().await;
    let [primary, .., standby] = &nodes;
    let limiter = builder(&primary.url(), TEN).deadline(SHORT_DEADLINE).connect().await.unwrap();
    eventually("all are up", RECOVERY, async || limiter.ping().await.is_ok()).await;
    assert_eq!(served(&limiter, 4, 6).await, KEYS);
    let its_keys: u32 = primary.ask("DBSIZE");
    eventually("it replicates", PATIENCE, async || standby.ask::<u32>("DBSIZE") == its_keys).await;

    // Or the whole cluster would refuse calls between the failure and the election.
    nodes.iter().for_each(|node| node.run("CONFIG SET cluster-require-full-coverage no"));
    standby.run("CONFIG SET cluster-replica-no-failover yes");
    primary.hang();
    assert_eq!(served(&limiter, 0, 6).await, KEYS - its_keys);
    assert!(limiter.status().unwrap_err().to_string().contains(&primary.address()));
    standby.run("CONFIG SET cluster-replica-no-failover no");
    let promoted = async || standby.ask::<String>("INFO").contains("role:master");
    eventually("the replica is promoted", PATIENCE, promoted).await;
    eventually("it is used", RECOVERY, async || served(&limiter, 0, 6).await == KEYS).await;
    limiter.status().unwrap();
}
