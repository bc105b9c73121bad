//! The portable back end, on crates that serve both macOS and Linux.

pub mod events;
pub mod fs;
pub mod process;

use std::io;
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

/// The most bytes in the path of a Unix socket.
pub const MAX_PATH_BYTES: usize = 103;

/// Blocks until the other end of a socket has closed it.
pub fn wait_for_hangup(socket: impl AsFd) -> io::Result<()> {
    // On macOS, a call misses a hang-up that follows some data. The next call sees it.
    let timeout = Timespec { tv_sec: 1, tv_nsec: 0 };
    while retry_on_intr(|| poll(&mut [PollFd::new(&socket, PollFlags::HUP)], Some(&timeout)))? == 0
    {
    }
    Ok(())
}

/// macOS shows nothing of another process that all of its descendants would keep.
pub fn mark_of(_pid: u32) -> Option<u64> {
    None
}

pub fn set_mark(_mark: Option<u64>) {}
