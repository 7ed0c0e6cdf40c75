//! A real server for one test.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

pub struct Valkey {
    process: Child,
    port: u16,
}

impl Valkey {
    pub fn start() -> Self {
        // Another test may take the port first, and then the server exits.
        (0..10).find_map(|_| Self::on_a_free_port()).expect("valkey-server starts")
    }

    fn on_a_free_port() -> Option<Self> {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let program = std::env::var_os("VALKEY_SERVER").unwrap_or("valkey-server".into());
        let process = Command::new(program)
            .args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()])
            .stdout(Stdio::piped())
            .spawn()
            .expect("valkey-server, or $VALKEY_SERVER, is on the PATH");
        let mut server = Self { process, port };
        let log = BufReader::new(server.process.stdout.as_mut().unwrap());
        let ready = log.lines().map_while(Result::ok).any(|line| line.contains("Ready to accept"));
        ready.then_some(server)
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
