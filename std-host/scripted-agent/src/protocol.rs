//! The protocol of the control socket. Each connection carries one line of JSON in each direction:
//! an [`Instruction`], and its [`Reply`].

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The extension of a socket whose agent is listening, and has not been claimed by a client yet.
pub const READY_EXTENSION: &str = "ready";

/// What a client tells a scripted agent to do.
#[derive(Debug, Serialize, Deserialize)]
pub enum Instruction {
    /// Write this line to the shim.
    Send(String),
    /// Wait for the shim's response with this id, and return it.
    Receive(Value),
    /// Run this command as a child, and return its [`CommandOutput`].
    Run { command: Vec<String>, input: String },
    /// Return an [`AgentInfo`].
    Describe,
    /// Close the shim's standard input.
    HangUp,
    /// Close the shim's standard input, and start a new shim.
    Reconnect,
    /// Exit with this status.
    Exit(i32),
}

/// An instruction's result, or an error message.
pub type Reply = Result<Value, String>;

/// What a scripted agent reports about itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct AgentInfo {
    /// The agent's process id.
    pub pid: u32,
    /// The process id of its current shim.
    pub shim_pid: u32,
    /// The arguments that its profile passed to it, such as a first prompt.
    pub arguments: Vec<String>,
    /// Its working folder.
    pub folder: PathBuf,
    /// The lines that were typed at its terminal.
    pub typed: Vec<String>,
    /// The shim's result for MCP's `initialize`.
    #[serde(rename = "greeting")]
    pub initialize_result: Value,
}

/// The result of a command that a scripted agent ran.
#[derive(Debug, Serialize, Deserialize)]
pub struct CommandOutput {
    /// Whether the command exited with status 0.
    pub success: bool,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}
