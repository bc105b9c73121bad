//! The Linux back end: `/proc`, pidfds and inotify.

pub mod events;
pub mod fs;
mod limit;
pub mod process;

use std::io;
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

pub use self::limit::{mark_of, set_mark};

/// The most bytes in the path of a Unix socket.
pub const MAX_PATH_BYTES: usize = 107;

/// Blocks until the other end of a socket has closed it, or has shut down its writing half.
pub fn wait_for_hangup(socket: impl AsFd) -> io::Result<()> {
    retry_on_intr(|| poll(&mut [PollFd::new(&socket, PollFlags::RDHUP)], None))?;
    Ok(())
}
