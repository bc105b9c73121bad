//! Tests the real `recado-shim` between a fake agent and a fake guest.

mod arguments;
mod fixture;
mod hook;
mod protocol;
mod reading;
mod reconnecting;
mod send;
mod status;
