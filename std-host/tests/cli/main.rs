//! The `recado` command as a user meets it.

#[path = "../kit/mod.rs"]
mod kit;

mod daemon;
mod guard;
mod output;
mod scan;
mod terminal;
