//! Claude Code's inbox socket, which wakes it without keys.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;

use crate::os::{self, Process};

const SOCKET_VARIABLE: &str = "CLAUDE_CODE_MESSAGING_SOCKET";
const TOKEN_VARIABLE: &str = "CLAUDE_CODE_MESSAGING_TOKEN";

/// The inbox socket that an agent has named to its shim.
#[derive(Clone)]
pub struct Doorbell {
    socket: PathBuf,
    token: String,
    agent: Process,
}

impl Doorbell {
    /// The one in the variables of the process `shim`, unless `agent` only passed another's on.
    pub fn of(shim: u32, agent: Process) -> Option<Self> {
        let socket = os::variable(shim, SOCKET_VARIABLE)?;
        let token = os::variable(shim, TOKEN_VARIABLE)?.into_string().ok()?;
        let is_own = os::variable(agent.pid, SOCKET_VARIABLE).as_ref() != Some(&socket);
        is_own.then(|| Self { socket: socket.into(), token, agent })
    }

    /// Hands the agent a prompt. Nothing comes back: its prompt hook is the receipt.
    pub async fn ring(&self, text: &str) -> Result<()> {
        let mut stream = UnixStream::connect(&self.socket).await?;
        let mut listeners = os::ancestors(os::peer_pid(&stream)?);
        ensure!(listeners.any(|it| it.process == self.agent), "the socket is another process's");
        let auth = json!({"type": "auth", "token": self.token});
        let prompt = json!({"type": "user", "message": {"role": "user", "content": text}});
        Ok(stream.write_all(format!("{auth}\n{prompt}\n").as_bytes()).await?)
    }
}
