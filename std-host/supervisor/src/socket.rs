//! The host's Unix sockets.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result};
use recado_config::check_socket_path;
use tokio::net::UnixListener;

/// Listens at `path`, in place of a socket that nobody answers at. Anything else there is kept.
pub fn listen(path: &Path) -> Result<UnixListener> {
    check_socket_path(path)?;
    let is_socket = fs::symlink_metadata(path).is_ok_and(|it| it.file_type().is_socket());
    if is_socket && recado_sys::socket::is_stale(path) {
        fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
    }
    UnixListener::bind(path).with_context(|| format!("cannot listen at {}", path.display()))
}
