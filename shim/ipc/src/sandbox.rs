//! The error for a command that an agent's sandbox keeps from Recado's sockets.

use std::io;

/// The process is not allowed to use Unix sockets at all, so retrying would not help.
#[derive(Debug, thiserror::Error)]
#[error(
    "this command runs in a sandbox that forbids Unix sockets, so it cannot reach Recado. \
     From an agent's shell, use Recado's tools instead, such as send_message. \
     Only the operator can open the sandbox, to every socket: with \
     `sandbox_workspace_write.network_access` in Codex, or \
     `sandbox.network.allowAllUnixSockets` in Claude Code"
)]
pub struct SocketsForbidden;

impl SocketsForbidden {
    /// Whether a connection failed for this reason.
    pub fn caused(error: &io::Error) -> bool {
        recado_sys::socket::is_forbidden(error)
    }
}
