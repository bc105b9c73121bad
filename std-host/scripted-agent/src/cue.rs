//! What a puppet is told, and what it tells. A connection carries one JSON line each way.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The extension of the socket of a puppet that is ready, and that nobody steers yet.
pub const READY: &str = "ready";

#[derive(Debug, Serialize, Deserialize)]
pub enum Cue {
    /// Write this line to the shim.
    Send(String),
    /// Wait for the shim's response with this id, and give it.
    Receive(Value),
    /// Run this command as a child, and give how it [`Finished`].
    Run { command: Vec<String>, input: String },
    /// Give a [`Portrait`].
    Describe,
    /// Close the shim's input.
    HangUp,
    /// Hang up, and start another shim.
    Reconnect,
    /// Exit with this status.
    Exit(i32),
}

pub type Reply = Result<Value, String>;

/// What a puppet knows of itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Portrait {
    pub pid: u32,
    pub shim_pid: u32,
    /// What its profile passed it, such as a first prompt.
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// The lines that were entered at its terminal.
    pub typed: Vec<String>,
    /// The shim's result for `initialize`.
    pub greeting: Value,
}

/// How a puppet's command went.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finished {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}
