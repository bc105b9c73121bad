//! The address of a guest's host, and the connection to it.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

use recado_sys::socket::Socket;
use recado_sys::vsock::connect_vsock;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

/// The timeout for connecting. Some vsock devices never answer if nobody is listening.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection between a guest and its host, over either kind of socket.
pub type Stream = Box<dyn Duplex>;

/// The traits that a [`Stream`] implements.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// The address of the host: `vsock:CID:PORT` or `unix:PATH`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// A vsock port. From inside a VM, its hypervisor's host is context 2.
    Vsock {
        /// The context id.
        cid: u32,
        /// The port.
        port: u32,
    },
    /// A Unix socket.
    Unix(PathBuf),
}

impl Endpoint {
    /// Opens a new connection to the host, or fails within a few seconds.
    pub async fn connect(&self) -> io::Result<Stream> {
        let connect = async {
            io::Result::Ok(match *self {
                Self::Vsock { cid, port } => Box::new(connect_vsock(cid, port).await?) as Stream,
                Self::Unix(ref path) => Box::new(Socket::connect(path).await?),
            })
        };
        timeout(CONNECT_TIMEOUT, connect).await?
    }
}

/// The text is not an [`Endpoint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a host's address is vsock:CID:PORT or unix:PATH")]
pub struct InvalidEndpoint;

impl FromStr for Endpoint {
    type Err = InvalidEndpoint;

    fn from_str(text: &str) -> Result<Self, InvalidEndpoint> {
        let number = |digits: &str| digits.parse().map_err(|_| InvalidEndpoint);
        match text.split_once(':') {
            Some(("unix", path)) if !path.is_empty() => Ok(Self::Unix(path.into())),
            Some(("vsock", address)) => {
                let (cid, port) = address.split_once(':').ok_or(InvalidEndpoint)?;
                Ok(Self::Vsock { cid: number(cid)?, port: number(port)? })
            }
            _ => Err(InvalidEndpoint),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vsock { cid, port } => write!(f, "vsock:{cid}:{port}"),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_round_trips() {
        assert_eq!("vsock:2:5835".parse(), Ok(Endpoint::Vsock { cid: 2, port: 5835 }));
        for text in ["vsock:2:5835", "unix:/run/a:b.sock"] {
            assert_eq!(text.parse::<Endpoint>().unwrap().to_string(), text);
        }
        for text in ["", "unix:", "vsock:2", "vsock:2:", "vsock:-1:5835", "vsock:2:3:4", "tcp:80"] {
            assert_eq!(text.parse::<Endpoint>(), Err(InvalidEndpoint), "{text}");
        }
    }
}
