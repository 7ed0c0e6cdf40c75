use stormgate::Clock;
use whatsapp_rust::wacore::time::Instant;

/// The client's own monotonic time, so that a limiter follows whatever source it has been given.
pub struct ClientClock;

impl Clock for ClientClock {
    fn now_nanos(&self) -> u64 {
        Instant::now().saturating_duration_since(Instant::ZERO).as_nanos() as u64
    }
}
