//! The real `recado-shim`, between an agent and a guest that the tests play.

mod arguments;
mod hook;
mod protocol;
mod reading;
mod reconnecting;
mod send;
mod stage;
mod status;
