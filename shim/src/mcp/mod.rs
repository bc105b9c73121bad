//! The shim: the MCP server that an agent starts.
//!
//! ```text
//! stdio ─ lines ─ transport ─ rmcp ─ server ─ client
//!                     └───── tracker ───┘
//! ```
//!
//! - `lines` reads standard input in bounded memory.
//! - `transport` passes messages to and from rmcp, and answers those that it cannot parse.
//! - `server` runs a tool call. `tools` lists the tools, and `arguments` validates what a model
//!   wrote.
//! - `tracker` knows which results reached the agent, and therefore which messages are read.
//!
//! Everything runs on one thread, whose tasks run in the order in which they became ready. That
//! keeps calls and confirmations in order.

mod arguments;
mod lines;
mod server;
mod tools;
mod tracker;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_core::limits::{RECONNECT_GRACE, SEND_TIMEOUT};
use recado_core::wire::Role;
use recado_ipc::home::Home;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::server::Server;
use self::tracker::RequestTracker;
use crate::client::{Connection, LinkId};

/// How long an exit waits for the host to receive the last confirmations. If they are lost, a
/// message is shown twice.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Serves MCP until the input closes, the output fails, or a signal arrives.
pub async fn serve(home: &Home) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot watch for signals")?;
    let mut terminate = signal(SignalKind::terminate()).context("cannot watch for signals")?;

    let connection = Connection::open(home, Role::Shim, LinkId::random());
    let tracker = Arc::new(RequestTracker::new(connection));
    let closing = CancellationToken::new();
    let server = Server::new(connection, tracker.clone(), closing.clone());
    let (transport, input, output) = transport::open(&tracker);
    // Serving directly accepts either kind of handshake, and also calls from a script that makes
    // none.
    let service = rmcp::service::serve_directly(server, transport, None);

    let mut streams = JoinSet::new();
    streams.spawn(output.write());
    streams.spawn(async move {
        input.read().await;
        closing.cancel();
        let longest_send = Duration::from(SEND_TIMEOUT) + Duration::from(RECONNECT_GRACE);
        let _ = timeout(longest_send, input.answered()).await;
    });
    tokio::select! {
        _ = streams.join_next() => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }

    streams.shutdown().await;
    drop(service);
    tracker.clear();
    let _ = timeout(DRAIN_TIMEOUT, connection.drained()).await;
    Ok(())
}
