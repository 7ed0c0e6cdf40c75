//! The policy through the client's trait. The client is built, and never connected.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use stormgate::{Clock, ManualClock};
use stormgate_whatsapp_rust::{ClientClock, Quarantine, Saver};
use whatsapp_rust::anyhow::Result;
use whatsapp_rust::async_channel::Receiver;
use whatsapp_rust::store::persistence_manager::PersistenceManager;
use whatsapp_rust::wacore::net::{
    HttpClient, HttpRequest, HttpResponse, Transport, TransportEvent, TransportFactory,
};
use whatsapp_rust::wacore::store::in_memory::InMemoryBackend;
use whatsapp_rust::{Client, Jid, RetryAdmission, TokioRuntime, async_trait};

struct NoNetwork;

#[async_trait]
impl TransportFactory for NoNetwork {
    async fn create_transport(&self) -> Result<(Arc<dyn Transport>, Receiver<TransportEvent>)> {
        panic!("the client tried to connect")
    }
}

#[async_trait]
impl HttpClient for NoNetwork {
    async fn execute(&self, _: HttpRequest) -> Result<HttpResponse> {
        panic!("the client tried to send a request")
    }
}

#[tokio::test]
async fn the_client_takes_the_policy_once() -> Result<()> {
    let store = Arc::new(PersistenceManager::new(Arc::new(InMemoryBackend::new())).await?);
    let network = Arc::new(NoNetwork);
    let (client, _) =
        Client::new(Arc::new(TokioRuntime), store, network.clone(), network, None).await;
    let policy = Arc::new(Quarantine::new()?);
    assert!(client.set_retry_admission(policy.clone()));
    assert!(!client.set_retry_admission(Arc::new(Quarantine::new()?)));
    assert_eq!(Arc::strong_count(&policy), 2);
    Ok(())
}

#[test]
fn all_of_a_users_devices_share_two_a_day_in_each_chat() {
    let clock = ManualClock::new();
    let policy: &dyn RetryAdmission = &Quarantine::with_clock(clock.clone()).unwrap();
    let admit =
        |chat, user, device| policy.admit(&Jid::group(chat), &Jid::lid_device(user, device), 1);
    assert_eq!([0, 1, 2].map(|device| admit("12", "34", device)), [true, true, false]);
    assert!(admit("12", "35", 0) && admit("13", "34", 0) && admit("1", "234", 0));
    clock.advance(Duration::from_secs(12 * 3600 - 1));
    assert!(!admit("12", "34", 3));
    clock.advance(Duration::from_secs(1));
    assert_eq!([3, 4].map(|device| admit("12", "34", device)), [true, false]);
}

#[test]
fn a_flood_allocates_nothing_refuses_no_stranger_and_keeps_the_offender() {
    let quarantine = Quarantine::new().unwrap();
    let policy: &dyn RetryAdmission = &quarantine;
    let (chat, offender) = (Jid::group("120363000000000001"), Jid::lid("1"));
    let members: Vec<_> = (0..200_000).map(|number| Jid::lid(format!("2{number:030}"))).collect();
    // The client sets its clock up at the first reading, long before any receipt.
    ClientClock.now_nanos();
    let allocations = allocation_counter::measure(|| {
        assert!(policy.admit(&chat, &offender, 1) && policy.admit(&chat, &offender, 2));
        assert_eq!(members.iter().filter(|member| !policy.admit(&chat, member, 1)).count(), 0);
        assert!(!policy.admit(&chat, &offender, 3));
    });
    assert_eq!(allocations.count_total, 0);
    assert!(quarantine.stats().evicted_in_debt > 0 && quarantine.stats().keys > 32_768);
}

/// How many of three receipts from this member are admitted.
fn admitted(policy: &dyn RetryAdmission, member: &str) -> usize {
    (1..=3).filter(|retry| policy.admit(&Jid::group("12"), &Jid::lid(member), *retry)).count()
}

#[test]
fn restarts_forgive_nobody() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("quarantine.snapshot");
    let lives = ["35", "36", "37"].map(|newcomer| {
        let quarantine = Arc::new(Quarantine::load([7; 16], &path).unwrap());
        let (shared, path) = (quarantine.clone(), path.clone());
        let _saver = Saver::every(Duration::MAX, move || shared.save(&path).unwrap());
        ["34", newcomer].map(|member| admitted(&*quarantine, member))
    });
    assert_eq!(lives, [[2, 2], [0, 2], [0, 2]]);
    let error = Quarantine::load([8; 16], &path).err().unwrap();
    assert!(error.to_string().contains("secret"), "{error}");
}

#[test]
fn a_crash_forgives_only_what_came_after_the_timers_last_save() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("quarantine.snapshot");
    let quarantine = Arc::new(Quarantine::load([7; 16], &path).unwrap());
    assert_eq!(admitted(&*quarantine, "34"), 2);

    // Only the first save happens, as if the process had died before the second.
    let (barrier, mut first) = (Arc::new(Barrier::new(2)), true);
    let (shared, file, gate) = (quarantine.clone(), path.clone(), barrier.clone());
    let _saver = Saver::every(Duration::from_millis(1), move || {
        if std::mem::take(&mut first) {
            _ = shared.save(&file);
            gate.wait();
        }
    });
    barrier.wait();
    assert_eq!(admitted(&*quarantine, "35"), 2);

    let next = Quarantine::load([7; 16], &path).unwrap();
    assert_eq!(["34", "35"].map(|member| admitted(&next, member)), [0, 2]);
}
