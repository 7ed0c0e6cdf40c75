//! Where each server leaves the address of the socket's other end.

use std::net::{IpAddr, SocketAddr};

use http::Extensions;

#[inline]
pub(super) fn from_extensions(extensions: &Extensions) -> Option<IpAddr> {
    #[cfg(feature = "axum")]
    if let Some(peer) = extensions.get::<axum::extract::ConnectInfo<SocketAddr>>() {
        return Some(peer.0.ip());
    }
    // tonic inserts this for TLS connections too.
    #[cfg(feature = "tonic")]
    if let Some(connection) = extensions.get::<tonic::transport::server::TcpConnectInfo>() {
        return connection.remote_addr().map(|peer| peer.ip());
    }
    #[cfg(feature = "axum")]
    if let Some(peer) = extensions.get::<axum::extract::connect_info::MockConnectInfo<SocketAddr>>()
    {
        return Some(peer.0.ip());
    }
    extensions.get::<SocketAddr>().map(SocketAddr::ip)
}
