//! hyper's client, on a new loopback connection for each request.

use std::net::SocketAddr;

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub async fn get(server: SocketAddr, path: &str, headers: &[(&str, &str)]) -> Response<String> {
    let socket = TokioIo::new(TcpStream::connect(server).await.unwrap());
    let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await.unwrap();
    tokio::spawn(connection);
    let mut request = Request::get(path).header("host", "localhost");
    for (name, value) in headers {
        request = request.header(*name, value.as_bytes());
    }
    let response = sender.send_request(request.body(String::new()).unwrap()).await.unwrap();
    let (head, body) = response.into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    Response::from_parts(head, String::from_utf8(body.into()).unwrap())
}

/// The status of one request for each value of a header.
pub async fn statuses(server: SocketAddr, header: &str, values: &[&str]) -> Vec<u16> {
    let mut seen = Vec::new();
    for value in values {
        seen.push(get(server, "/", &[(header, value)]).await.status().as_u16());
    }
    seen
}
