//! Peer credentials, vsock, and probing Unix sockets.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_vsock::{VMADDR_CID_ANY, VsockAddr, VsockStream};

/// The id of the process at the other end of a Unix socket.
pub fn peer_pid(socket: impl AsFd) -> io::Result<u32> {
    let credentials = rustix::net::sockopt::socket_peercred(socket)?;
    Ok(credentials.pid.as_raw_nonzero().get().unsigned_abs())
}

/// Connects to a vsock port of the context `cid`.
pub async fn connect_vsock(
    cid: u32,
    port: u32,
) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin> {
    VsockStream::connect(VsockAddr::new(cid, port)).await
}

/// The most bytes in the path of a Unix socket.
pub const MAX_PATH_BYTES: usize = 107;

/// Listens on a vsock port for connections from any VM.
pub struct VsockListener(tokio_vsock::VsockListener);

impl VsockListener {
    /// Binds the port.
    pub fn bind(port: u32) -> io::Result<Self> {
        tokio_vsock::VsockListener::bind(VsockAddr::new(VMADDR_CID_ANY, port)).map(Self)
    }

    /// Returns the next connection, and the context id that the kernel says it comes from.
    pub async fn accept(
        &self,
    ) -> io::Result<(impl AsyncRead + AsyncWrite + Send + Unpin + use<>, u32)> {
        let (stream, peer) = self.0.accept().await?;
        Ok((stream, peer.cid()))
    }
}

/// Whether nobody listens at a Unix socket any more. This never blocks, whatever is there.
pub fn is_stale(path: &Path) -> bool {
    let connect = || {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        net::connect(socket, &SocketAddrUnix::new(path)?)
    };
    connect() == Err(Errno::CONNREFUSED)
}

/// Blocks until the other end of a socket has shut down its writing half.
pub fn wait_for_hangup(socket: impl AsFd) -> io::Result<()> {
    retry_on_intr(|| poll(&mut [PollFd::new(&socket, PollFlags::RDHUP)], None))?;
    Ok(())
}
