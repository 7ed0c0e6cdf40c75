//! A synthetic burst from one peer beside ordinary peers, played through a gate.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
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

/// One task for each message, which ends in its delay, or in `None` if it was lost.
type Messages = JoinSet<Option<Duration>>;

/// Dispatches every peer's messages one at a time, as a protocol library does. It returns the
/// outcomes for the bursting peer and for the ordinary ones.
pub async fn play(gate: Arc<Gate>, policy: Policy) -> [Outcome; 2] {
    let (start, mut bursting, mut ordinary) = (Instant::now(), Messages::new(), Messages::new());
    for (arrival, member) in arrivals() {
        sleep_until(start + arrival).await;
        let peer = Peer::new(Jid::group("120363000000000001"), Jid::pn(format!("1555{member:07}")));
        let messages = if member == 0 { &mut bursting } else { &mut ordinary };
        // Timed from the arrival, so that a dispatcher which fell behind would show.
        let delay = move || start.elapsed() - arrival;
        match policy {
            Policy::Dropping => messages.spawn(ready(gate.allow(&peer).then(delay))),
            Policy::Waiting => {
                let turn = gate.join(&peer);
                messages.spawn(async move { turn.ok()?.await.ok().map(|_| delay()) })
            }
        };
    }
    [outcome(bursting).await, outcome(ordinary).await]
}

/// When each message comes, and from which member of the group. Member 0 bursts.
fn arrivals() -> Vec<(Duration, u32)> {
    let of = |member| {
        let per_second = if member == 0 { 200 } else { 4 };
        let times = (0..).map(move |number| Duration::from_secs(number) / per_second);
        times.take_while(|time| *time < LENGTH).map(move |time| (time, member))
    };
    let mut all: Vec<_> = (0..=10).flat_map(of).collect();
    all.sort();
    all
}

async fn outcome(messages: Messages) -> Outcome {
    let ends = messages.join_all().await;
    let mut delays: Vec<_> = ends.iter().flatten().copied().collect();
    delays.sort();
    Outcome { lost: ends.len() - delays.len(), delays }
}
