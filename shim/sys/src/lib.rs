//! Every operating-system call that Recado makes, apart from portable `std` and
//! `tokio`.
//!
//! | module | job |
//! |---|---|
//! | [`process`] | identifying, inspecting, marking and signalling processes |
//! | [`terminal`] | another process's standard input and terminal |
//! | [`fs`] | safe reads, file identity and free space |
//! | [`folder`] | file operations relative to an open folder |
//! | [`watch`] | noticing when files are saved or written |
//! | [`socket`] | Unix and vsock connections, and peer credentials |
//! | [`stdio`] | this process's standard streams |
//! | [`signal`] | requests to end an interactive program |
//! | [`clock`] | the time |
//!
//! These modules use only POSIX calls. Everything else is in `linux`, so a port adds a folder with
//! the same items and selects it as `platform` below.

pub mod clock;
pub mod folder;
pub mod fs;
pub mod process;
pub mod signal;
pub mod socket;
pub mod stdio;
pub mod terminal;
pub mod watch;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as platform;

pub use self::platform::{fill_random, host_name};
