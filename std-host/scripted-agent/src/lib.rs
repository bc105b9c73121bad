//! A scripted agent, which looks like a real agent to Recado but has a script in place of a model.
//!
//! It is a process in a terminal that starts `recado mcp` as its child, runs hooks and reads what
//! is typed. The demo and the black-box tests control it over a Unix socket.
//!
//! | module | job |
//! |---|---|
//! | `agent` | the process, which is the hidden subcommand `recado puppet` |
//! | `shim` | the process's MCP client |
//! | `trace` | what the process prints in its pane |
//! | `protocol` | the messages on the control socket |
//! | `client` | the client of the control socket |

mod agent;
mod client;
mod protocol;
mod shim;
mod trace;

pub use agent::{Arguments, run};
pub use client::{PendingRequest, ScriptedAgent, ToolResult, profile};
pub use protocol::{AgentInfo, CommandOutput};
