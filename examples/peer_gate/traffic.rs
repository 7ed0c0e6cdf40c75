//! A synthetic burst from one peer beside ordinary peers, played through a gate.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::sleep;
use wacore_binary::Jid;

use crate::gate::{Gate, Peer};

const LENGTH: Duration = Duration::from_millis(1500);
pub const DESCRIPTION: &str = "for 1.5 s, one peer sends 200 messages a second and ten send 4";

#[derive(Clone, Copy, Debug)]
pub enum Policy {
    Dropping,
    Waiting,
}

/// What became of one kind of peer's messages.
pub struct Outcome {
    pub lost: usize,
    /// Of those delivered, shortest first.
    pub delays: Vec<Duration>,
}

/// The outcomes for the bursting peer and for the ordinary ones.
pub async fn play(gate: Arc<Gate>, policy: Policy) -> [Outcome; 2] {
    let member = |number: u32| {
        Peer::new(Jid::group("120363000000000001"), Jid::pn(format!("1555{number:07}")))
    };
    let (mut bursting, mut ordinary) = (JoinSet::new(), JoinSet::new());
    send(&mut bursting, &gate, policy, &member(0), 200);
    (1..=10).for_each(|number| send(&mut ordinary, &gate, policy, &member(number), 4));
    [outcome(bursting).await, outcome(ordinary).await]
}

/// One task for each message, which ends in its delay, or in `None` if it was lost.
type Messages = JoinSet<Option<Duration>>;

fn send(messages: &mut Messages, gate: &Arc<Gate>, policy: Policy, peer: &Peer, per_second: u32) {
    let arrivals = (0..).map(|number| Duration::from_secs(number) / per_second);
    for arrival in arrivals.take_while(|arrival| *arrival < LENGTH) {
        let (gate, peer) = (gate.clone(), peer.clone());
        messages.spawn(async move {
            sleep(arrival).await;
            match policy {
                Policy::Dropping => gate.allow(&peer).then_some(Duration::ZERO),
                Policy::Waiting => gate.wait(&peer).await.ok(),
            }
        });
    }
}

async fn outcome(messages: Messages) -> Outcome {
    let ends = messages.join_all().await;
    let mut delays: Vec<_> = ends.iter().flatten().copied().collect();
    delays.sort();
    Outcome { lost: ends.len() - delays.len(), delays }
}
