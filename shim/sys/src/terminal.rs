//! Another process's standard input and terminal.

pub use crate::platform::terminal::{is_canonical, is_hung_up, is_pipe, quiet_since, stdin_of};
