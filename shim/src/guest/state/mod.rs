//! The state that drivers and sessions change, and the queues through which changes are reported.

pub mod checks;
pub mod links;
mod listener;
pub mod outbox;
pub mod prompts;
pub mod session;
pub mod uplink;
