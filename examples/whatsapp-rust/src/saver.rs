use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Saves on a timer, and once more when it is dropped. It has a thread of its own, so no save blocks
/// the runtime, and an older save never lands after a newer one.
///
/// A crash forgives the receipts admitted since the last save: at most 2 for each member in each
/// chat. So save more often than the client can crash.
///
/// ```
/// use std::{error::Error, fs, path::Path, sync::Arc, time::Duration};
/// use stormgate_whatsapp_rust::{Quarantine, Saver};
///
/// /// Keep the `Saver` until the client has stopped. `process::exit` and an unhandled SIGTERM drop
/// /// nothing, so return from `main` instead.
/// fn install(client: &whatsapp_rust::Client, state: &Path) -> Result<Saver, Box<dyn Error>> {
///     // Made once, and kept with the client's session keys, not with the snapshot:
///     // (umask 077; head -c 16 /dev/urandom > /etc/bot/quarantine.secret)
///     let secret = fs::read("/etc/bot/quarantine.secret")?;
///     let secret = secret.try_into().map_err(|_| "the quarantine's secret is not 16 bytes")?;
///
///     let path = state.join("quarantine.snapshot");
///     let quarantine = Arc::new(Quarantine::load(secret, &path)?);
///     if !client.set_retry_admission(quarantine.clone()) {
///         return Err("the client has a retry policy already".into());
///     }
///     Ok(Saver::every(Duration::from_secs(10), move || {
///         if let Err(error) = quarantine.save(&path) {
///             eprintln!("quarantine not saved: {error}");
///         }
///     }))
/// }
/// ```
#[must_use = "dropping it stops the saves"]
pub struct Saver {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Saver {
    pub fn every(interval: Duration, mut save: impl FnMut() + Send + 'static) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                save();
            }
            save();
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        // Either fails only if a save panicked, which its thread has reported.
        _ = self.stop.send(());
        _ = self.thread.take().map(JoinHandle::join);
    }
}
