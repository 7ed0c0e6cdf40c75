//! Opens connections.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, ProtocolVersion};

use super::address::Address;
use super::failure::{explain, timed_out};
use super::wait::within;
use crate::error::Error;

/// For the name's look-up, TCP, TLS and the password together. A lost attempt must end soon enough
/// for the next to find a returned server within 5 s.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// How to connect, but not where: the password, the database and the TLS settings.
#[derive(Clone)]
pub(super) struct Dialer(pub(super) ConnectionInfo);

impl Dialer {
    pub(super) fn new(info: ConnectionInfo) -> Self {
        // RESP3 sends the password in HELLO, which an old server's error would quote.
        let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
        let tcp = TcpSettings::default().set_nodelay(true);
        Self(info.set_redis_settings(settings).set_tcp_settings(tcp))
    }

    pub(super) async fn dial(&self, to: &Address) -> Result<MultiplexedConnection, Error> {
        let mut address = self.0.addr().clone();
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
            &mut address
        {
            (*host, *port) = (to.host.clone(), to.port);
        }
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let connect = async {
            let client = Client::open(self.0.clone().set_addr(address))?;
            client.get_multiplexed_async_connection_with_config(&config).await
        };
        match within(CONNECT_TIMEOUT, connect).await {
            Some(Ok(connection)) => Ok(connection),
            Some(Err(error)) if error.is_connection_dropped() && !error.is_connection_refusal() => {
                Err(self.with_hint(explain(&error, to)))
            }
            Some(Err(error)) => Err(explain(&error, to)),
            None => Err(self.with_hint(timed_out(to))),
        }
    }

    /// When only one side speaks TLS, the server hangs up or says nothing, as in an outage.
    pub(super) fn with_hint(&self, error: Error) -> Error {
        let hint = match self.0.addr() {
            ConnectionAddr::Tcp(..) => "if it wants TLS, the URL must start with rediss",
            ConnectionAddr::TcpTls { .. } => "if it has no TLS, write redis in place of rediss",
            _ => return error,
        };
        Error::new(error.kind(), format_args!("{error}; {hint}"))
    }
}
