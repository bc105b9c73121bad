//! Claude Code's inbox socket, which wakes it without keystrokes.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use recado_core::{Access, Activity, Class, Notice};
use recado_roster::SessionRecord;
use recado_sys::process::{Process, ancestors, variable_of};
use recado_sys::socket::peer_pid;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::guest::state::session::SessionState;

const SOCKET_VARIABLE: &str = "CLAUDE_CODE_MESSAGING_SOCKET";
const TOKEN_VARIABLE: &str = "CLAUDE_CODE_MESSAGING_TOKEN";

/// How long the agent may take to start a turn after it is sent a notice.
const TIMEOUT: Duration = Duration::from_secs(2);

/// A session's inbox socket, for as long as it has one that works.
#[derive(Default)]
pub struct ClaudeSocket(RefCell<Option<Address>>);

impl ClaudeSocket {
    /// Takes the socket from the environment of the shim `pid`, if one is named there.
    pub fn discover(&self, session: &SessionState, pid: u32) {
        let process = session.record().process;
        if let Some(address) = process.and_then(|agent| Address::of(pid, agent)) {
            self.0.replace(Some(address));
            session.route.set(Some(accepts_prompts));
            session.wake_watcher();
        }
    }

    pub fn is_known(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// Sends a notice through the socket, and waits for the agent to start a turn. Returns `false`
    /// at once if there is no usable socket. After `true`, earlier captures are stale.
    pub async fn send(&self, session: &SessionState, notice: Notice) -> bool {
        let address = self.0.borrow().clone().filter(|_| accepts_prompts(&session.record()));
        let Some(address) = address else {
            self.forget(session);
            return false;
        };
        let answered = async {
            address.send(&notice.to_string()).await?;
            session.wait_until(|| session.record().activity != Activity::Idle).await;
            anyhow::Ok(())
        };
        if let Err(error) = timeout(TIMEOUT, answered).await.unwrap_or_else(|late| Err(late.into()))
        {
            tracing::info!("session {} does not answer its inbox socket: {error:#}", session.id);
            self.forget(session);
        }
        true
    }

    fn forget(&self, session: &SessionState) {
        self.0.take();
        session.route.set(None);
        session.report_presence();
    }
}

/// An agent that skips permission prompts holds messages from its socket for its operator.
fn accepts_prompts(record: &SessionRecord) -> bool {
    record.class.or(record.access.map(Access::class)) != Some(Class::Bypass)
}

/// The socket that Claude Code names in its shim's environment.
#[derive(Clone)]
struct Address {
    socket: PathBuf,
    token: String,
    agent: Process,
}

impl Address {
    /// Reads the socket from the environment of the process `shim`. Returns `None` if `agent`
    /// merely inherited it from another agent.
    fn of(shim: u32, agent: Process) -> Option<Self> {
        let socket = variable_of(shim, SOCKET_VARIABLE)?;
        let token = variable_of(shim, TOKEN_VARIABLE)?.into_string().ok()?;
        let is_own = variable_of(agent.pid, SOCKET_VARIABLE).as_ref() != Some(&socket);
        is_own.then(|| Self { socket: socket.into(), token, agent })
    }

    /// Sends the agent a prompt. The socket gives no reply, so the agent's prompt hook is the
    /// confirmation.
    async fn send(&self, text: &str) -> Result<()> {
        let mut stream = UnixStream::connect(&self.socket).await?;
        let mut listeners = ancestors(peer_pid(&stream)?);
        ensure!(listeners.any(|it| it.process == self.agent), "the socket is another process's");
        let auth = json!({"type": "auth", "token": self.token});
        let prompt = json!({"type": "user", "message": {"role": "user", "content": text}});
        Ok(stream.write_all(format!("{auth}\n{prompt}\n").as_bytes()).await?)
    }
}
