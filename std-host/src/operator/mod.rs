//! The operator's socket: one JSON [`Command`] a line in, one JSON [`Response`] a line out.

mod command;

pub use command::*;
