//! Synthetic requests, and the loop that times them.

use std::convert::Infallible;
use std::hint::black_box;
use std::net::SocketAddr;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::http::StatusCode;
use axum::response::Response;
use tower::Service;

const CLIENTS: u32 = 1_000;
const PASSES: u32 = 10;
/// Small enough for the requests to stay in the cache, as one that was just parsed is.
const BATCH: u32 = 50;

pub const PROXY: [u8; 4] = [10, 0, 0, 1];

pub trait Server: Service<Request, Response = Response, Error = Infallible> {}
impl<S: Service<Request, Response = Response, Error = Infallible>> Server for S {}

/// What every timed reply must be.
pub struct Expected {
    pub status: StatusCode,
    pub headers: &'static [&'static str],
}

fn request(client: u32, proxied: bool) -> Request {
    let client = [198, 18, (client >> 8) as u8, client as u8];
    let peer = SocketAddr::from((if proxied { PROXY } else { client }, 4000));
    let mut request = Request::get("/").header("host", "localhost").extension(ConnectInfo(peer));
    if proxied {
        request = request.header("x-forwarded-for", std::net::Ipv4Addr::from(client).to_string());
    }
    request.body(Body::empty()).unwrap()
}

#[inline]
fn send(server: &mut impl Server, request: Request) -> Response {
    let mut context = Context::from_waker(Waker::noop());
    assert!(server.poll_ready(&mut context).is_ready());
    match pin!(server.call(request)).poll(&mut context) {
        Poll::Ready(Ok(response)) => response,
        Poll::Pending => unreachable!("nothing here waits"),
    }
}

/// Nanoseconds a request, from `poll_ready` to dropping the reply. Every client has been seen once.
#[inline(never)]
pub fn time(mut server: impl Server, proxied: bool, expected: &Expected) -> f64 {
    (0..CLIENTS).for_each(|client| drop(send(&mut server, request(client, proxied))));
    let sample = send(&mut server, request(0, proxied));
    let mut names: Vec<_> = sample.headers().keys().map(|name| name.as_str()).collect();
    names.retain(|name| !name.starts_with("content-"));
    names.sort_unstable();
    assert_eq!(names, expected.headers);

    let (mut spent, mut batch) = (Duration::ZERO, Vec::new());
    for first in (0..CLIENTS * PASSES).step_by(BATCH as usize) {
        batch.extend((first..first + BATCH).map(|n| request(n % CLIENTS, proxied)));
        spent += time_batch(&mut server, &mut batch, expected.status);
    }
    spent.as_nanos() as f64 / f64::from(CLIENTS * PASSES)
}

#[inline(never)]
fn time_batch(server: &mut impl Server, batch: &mut Vec<Request>, status: StatusCode) -> Duration {
    let start = Instant::now();
    for request in batch.drain(..) {
        assert_eq!(black_box(send(server, request)).status(), status);
    }
    start.elapsed()
}
