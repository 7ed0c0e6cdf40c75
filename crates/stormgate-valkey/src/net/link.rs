//! One open connection to a server that holds buckets.

use std::sync::LazyLock;
use std::time::Instant;

use redis::aio::MultiplexedConnection;
use redis::{Cmd, RedisResult, Script};

use crate::bucket::script::{Call, SOURCE, ServerTime};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(SOURCE));

#[derive(Clone)]
pub(super) struct Link {
    /// Tells this connection from the server's earlier ones.
    pub(super) serial: u64,
    pub(super) connection: MultiplexedConnection,
    pub(super) time: ServerTime,
}

impl Link {
    /// Reads the server's clock, which also shows that it is alive.
    pub(super) async fn sync(
        serial: u64,
        mut connection: MultiplexedConnection,
    ) -> RedisResult<Self> {
        let asked = Instant::now();
        let (seconds, micros): (f64, f64) = redis::cmd("TIME").query_async(&mut connection).await?;
        let time = ServerTime { micros: seconds * 1e6 + micros, asked, answered: Instant::now() };
        Ok(Self { serial, connection, time })
    }

    pub(super) async fn run(&mut self, call: &Call<'_>, asking: bool) -> RedisResult<Vec<u8>> {
        let [quota, operations] = call.arguments(&self.time);
        let command = |name: &str, script: &str| {
            let mut command = Cmd::with_capacity(6, 256);
            command.arg(name).arg(script).arg("1").arg(call.key).arg(&quota).arg(&operations);
            command
        };
        match self.send(command("EVALSHA", SCRIPT.get_hash()), asking).await {
            // It did not run (N1). EVAL loads it too.
            Err(error) if error.code() == Some("NOSCRIPT") => {
                self.send(command("EVAL", SOURCE), asking).await
            }
            reply => reply,
        }
    }

    async fn send(&mut self, command: Cmd, asking: bool) -> RedisResult<Vec<u8>> {
        if !asking {
            return command.query_async(&mut self.connection).await;
        }
        // In one pipeline, since ASKING holds only for the connection's next command.
        let mut both = redis::pipe();
        both.cmd("ASKING").add_command(command);
        let reply = self.connection.send_packed_commands(&both, 0, 2).await?.pop();
        Ok(redis::from_redis_value(reply.unwrap_or_default().extract_error()?)?)
    }
}
