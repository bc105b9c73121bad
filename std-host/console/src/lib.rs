//! The console: who is doing what, and who waits for the operator.
//!
//! It holds no rules. It draws the host's latest snapshot, and turns keys into operator commands.
//! One thread draws, and sleeps on one channel; whatever can block has a thread of its own.
//!
//! | module | job |
//! |---|---|
//! | `run` | the loop: events in, frames and orders out |
//! | `link` | the threads that talk to the host |
//! | `terminal` | taking the terminal, and always giving it back |
//! | `attach` | lending it to a session |
//! | `app` | what is on show, and who gets a key; does no I/O |
//! | `chrome` | the lines above and below a page |
//! | `layer` | what a page or a dialog is, and what it may ask for |
//! | `screens` | which pages there are |
//! | `sessions` | the main page |
//! | `pages` | approvals, the timeline and machines |
//! | `forms` | the composer, the other dialogs that take typing, and their parts |
//! | `confirm`, `help` | small dialogs |
//! | `keys`, `theme`, `text` | names of keys, styles, and others' words made safe and cut to fit |

mod app;
mod attach;
mod chrome;
mod confirm;
mod forms;
mod help;
mod keys;
mod layer;
mod link;
mod mentions;
mod pages;
mod run;
mod screens;
mod sessions;
mod terminal;
pub mod text;
mod theme;

pub use app::App;
pub use mentions::Mentions;
pub use run::{Caption, open, tour};
pub use terminal::{Terminal, at_terminal};
