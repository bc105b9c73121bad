//! Every operating-system call that Recado makes, apart from portable `std` and `tokio`.
//!
//! | module | job |
//! |---|---|
//! | [`process`] | identifying, inspecting, marking and signalling processes |
//! | [`terminal`] | another process's standard input and terminal |
//! | [`fs`] | safe reads, file identity and free space |
//! | [`folder`] | file operations relative to an open folder |
//! | [`watch`] | noticing when files are saved or written |
//! | [`socket`] | Unix connections, and who is at their other end |
//! | [`vsock`] | connections between a VM and its host |
//! | [`stdio`] | this process's standard streams |
//! | [`signal`] | requests to end an interactive program |
//! | [`clock`] | the time |
//!
//! These modules use only POSIX calls, and leave the rest to one of two back ends with the same items:
//!
//! | back end | used on | built on |
//! |---|---|---|
//! | `linux` | Linux | `/proc`, pidfds and inotify |
//! | `portable` | macOS, and Linux with the feature `portable` | `sysinfo`, `waitpid-any` and `notify` |
//!
//! Five questions have no portable answer, so `os` has a file for each system. `tests/contract.rs`
//! holds every back end and system to the same behaviour.

pub mod clock;
pub mod folder;
pub mod fs;
mod mark;
pub mod process;
pub mod signal;
pub mod socket;
pub mod stdio;
pub mod terminal;
pub mod vsock;
pub mod watch;

#[cfg_attr(all(target_os = "linux", not(feature = "portable")), path = "linux/mod.rs")]
#[cfg_attr(any(not(target_os = "linux"), feature = "portable"), path = "portable/mod.rs")]
mod backend;

#[cfg_attr(target_os = "linux", path = "os/linux.rs")]
#[cfg_attr(target_os = "macos", path = "os/macos.rs")]
mod os;

/// The most symbolic links that Recado follows in one path, which is Linux's own limit.
pub const MAX_LINKS: usize = 40;

/// The machine's host name.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Fills a buffer from the kernel's secure random number generator.
pub fn fill_random(buffer: &mut [u8]) -> std::io::Result<()> {
    Ok(getrandom::fill(buffer)?)
}
