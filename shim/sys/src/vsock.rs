//! Connections between a VM and its host.

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio_vsock::{VMADDR_CID_ANY, VsockAddr, VsockStream};

/// Connects to a vsock port of the context `cid`.
pub async fn connect_vsock(
    cid: u32,
    port: u32,
) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin> {
    VsockStream::connect(VsockAddr::new(cid, port)).await
}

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
