//! The host's Unix sockets.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context, Result};
use recado_config::check_socket_path;
use recado_ipc::SocketsForbidden;
use recado_ipc::home::Home;
use tokio::net::UnixListener;

/// Listens at `path`, replacing a stale socket. Any other file there is left alone.
pub fn listen(path: &Path) -> Result<UnixListener> {
    check_socket_path(path)?;
    let is_socket = fs::symlink_metadata(path).is_ok_and(|it| it.file_type().is_socket());
    if is_socket && recado_sys::socket::is_stale(path) {
        fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
    }
    UnixListener::bind(path).with_context(|| format!("cannot listen at {}", path.display()))
}

/// Connects to the host, or returns `None` if none is listening. A sandbox that forbids sockets is
/// an error, because it hides whether one is.
pub fn connect_if_running(home: &Home) -> Result<Option<UnixStream>, SocketsForbidden> {
    match UnixStream::connect(home.operator_socket()) {
        Err(error) if SocketsForbidden::caused(&error) => Err(SocketsForbidden),
        stream => Ok(stream.ok()),
    }
}
