//! The running host.

use anyhow::Result;
use recado_core::Code;
use recado_shim::home::Home;
use serde_json::json;

use crate::daemon;
use crate::operator::{self, Command, Failure};

/// Serves until the operator says stop. The caller holds the host's lock.
pub fn run(home: Home) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = daemon::listen(&home.operator_socket())?;
        tokio::spawn(daemon::keep_guest(home.clone()));
        let answer = |command| async move {
            match command {
                Command::Ping => Ok(json!({ "pid": std::process::id() })),
                Command::Stop => std::process::exit(0),
                _ => Err(Failure::new(Code::Unavailable, "this host has no engine")),
            }
        };
        operator::serve(listener, home, answer).await;
        Ok(())
    })
}
