//! The shim: the MCP server that an agent starts.
//!
//! ```text
//! stdio ─ lines ─ transport ─ rmcp ─ server ─ connection
//!                     └───── ledger ────┘
//! ```
//!
//! - `stdio` reads and writes without a second thread; `lines` bounds what is read.
//! - `transport` passes messages to rmcp and back, and answers those that it cannot read.
//! - `server` carries out a tool call: `tools` is the catalogue, and `arguments` makes sense of
//!   what a model wrote.
//! - `ledger` knows which results reached the agent, and so which messages are read.
//!
//! All of it runs on one thread, whose tasks take turns in the order in which they became ready.
//! That is what keeps calls and confirmations in order.

mod arguments;
mod ledger;
mod lines;
mod server;
mod stdio;
mod tools;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_core::limits::{RECONNECT_GRACE, SENDING};
use recado_core::wire::Role;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::ledger::Ledger;
use self::server::Server;
use crate::connection::{Connection, LinkId};
use crate::home::Home;

/// How long an exit waits for the host to take the last confirmations. Without them, a message is
/// shown a second time.
const DRAIN: Duration = Duration::from_secs(1);

/// Serves until the input closes, the output fails, or a signal says to stop.
pub async fn serve(home: &Home) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot watch for signals")?;
    let mut terminate = signal(SignalKind::terminate()).context("cannot watch for signals")?;

    let connection = Connection::open(home, Role::Shim, LinkId::random());
    let ledger = Arc::new(Ledger::new(connection));
    let closing = CancellationToken::new();
    let server = Server::new(connection, ledger.clone(), closing.clone());
    let (transport, input, output) = transport::open(&ledger);
    // Served directly, it takes either handshake, and calls from a script that makes none.
    let service = rmcp::service::serve_directly(server, transport, None);

    let mut streams = JoinSet::new();
    streams.spawn(output.write());
    streams.spawn(async move {
        input.listen().await;
        closing.cancel();
        let longest_send = Duration::from(SENDING) + Duration::from(RECONNECT_GRACE);
        let _ = timeout(longest_send, input.answered()).await;
    });
    tokio::select! {
        _ = streams.join_next() => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }

    streams.shutdown().await;
    drop(service);
    ledger.clear();
    let _ = timeout(DRAIN, connection.drained()).await;
    Ok(())
}
