//! stormgate in whatsapp-rust 0.7: a retry quarantine that installs today, and a replacement for
//! the client's own limiter. Copy the file that you need.

mod clock;
mod jid_limiter;
mod quarantine;
mod saver;

pub use clock::ClientClock;
pub use jid_limiter::JidLimiter;
pub use quarantine::Quarantine;
pub use saver::Saver;
