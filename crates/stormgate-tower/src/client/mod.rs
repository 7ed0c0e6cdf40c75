//! Who sent a request: the socket's peer, then the proxies' word, then the peer's network.

mod address;
mod doubt;
mod forwarded;
mod head;
mod peer;
mod syntax;
mod trusted;

use std::net::IpAddr;

use http::request::Parts;
use http::{HeaderMap, HeaderName, Request};

pub use address::ClientKey;
pub(crate) use doubt::Doubt;
pub(crate) use forwarded::Proxies;
pub(crate) use head::NoAddress;
pub use head::RequestHead;
pub use trusted::TrustedProxies;

pub(crate) type PeerFn = dyn Fn(&Parts) -> Option<IpAddr> + Send + Sync;

/// A layer's settings for telling clients apart.
pub(crate) struct Clients {
    pub(crate) peer: Option<Box<PeerFn>>,
    pub(crate) proxies: Option<Proxies>,
    pub(crate) ipv6_prefix: u8,
}

#[derive(Clone, Copy)]
pub(crate) struct Client {
    pub(crate) address: IpAddr,
    pub(crate) doubt: Option<Doubt>,
}

impl Clients {
    fn of_parts(&self, request: &Parts) -> Option<Client> {
        let peer = match &self.peer {
            Some(peer) => peer(request),
            None => peer::from_extensions(&request.extensions),
        };
        Some(self.behind(peer?, &request.headers))
    }

    /// For a layer with no `peer` closure, which would need the request's parts.
    #[inline]
    pub(crate) fn of_request<B>(&self, request: &Request<B>) -> Option<Client> {
        Some(self.behind(peer::from_extensions(request.extensions())?, request.headers()))
    }

    #[inline]
    pub(crate) fn key(&self, address: IpAddr) -> ClientKey {
        ClientKey::new(address, self.ipv6_prefix)
    }

    pub(crate) fn forwarded_header(&self) -> Option<&HeaderName> {
        self.proxies.as_ref().map(|proxies| &proxies.header)
    }

    #[inline]
    fn behind(&self, peer: IpAddr, headers: &HeaderMap) -> Client {
        let peer = address::canonical(peer);
        if let Some(proxies) = &self.proxies
            && let Some(client) = proxies.client(peer, headers)
        {
            return client;
        }
        let is_proxy =
            doubt::is_private(peer) && doubt::names_a_client(headers, self.forwarded_header());
        Client { address: peer, doubt: is_proxy.then_some(Doubt::UntrustedProxy) }
    }
}
