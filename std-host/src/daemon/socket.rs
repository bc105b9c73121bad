//! The host's Unix sockets.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use tokio::net::UnixListener;

/// The kernel's room for a socket's path.
const PATH_BYTES: usize = 107;

/// Fails if no socket can have this path.
pub fn check_socket_path(path: &Path) -> Result<()> {
    let (bytes, path) = (path.as_os_str().len(), path.display());
    ensure!(
        bytes <= PATH_BYTES,
        "the socket path {path} is too long: {bytes} bytes, and at most {PATH_BYTES} fit"
    );
    Ok(())
}

/// Listens at `path`, in place of a socket that nobody answers at. Anything else there is kept.
pub fn listen(path: &Path) -> Result<UnixListener> {
    check_socket_path(path)?;
    let is_socket = fs::symlink_metadata(path).is_ok_and(|it| it.file_type().is_socket());
    if is_socket && knock(path) == Err(Errno::CONNREFUSED) {
        fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
    }
    UnixListener::bind(path).with_context(|| format!("cannot listen at {}", path.display()))
}

/// Connects and hangs up. It never waits, whatever listens there.
fn knock(path: &Path) -> rustix::io::Result<()> {
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    net::connect(socket, &SocketAddrUnix::new(path)?)
}
