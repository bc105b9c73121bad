//! The operator's terminal interface, which shows what each session is doing and which sessions
//! need the operator.
//!
//! The console holds none of the broker's rules. It draws the host's latest snapshot, and turns
//! keys into operator commands. One thread draws and waits on a single event channel. Everything
//! that can block runs on a thread of its own.
//!
//! | module | job |
//! |---|---|
//! | `event_loop` | receives events, draws frames and carries out effects |
//! | `host` | the threads that talk to the host |
//! | `terminal` | entering raw mode, and restoring the terminal on every exit |
//! | `attach` | handing the terminal to a session |
//! | `app` | which layers are visible and which receives input; does no I/O |
//! | `bars` | the header and footer around a page |
//! | `layer` | the interface that pages and dialogs implement |
//! | `sessions` | the main page |
//! | `review` | the page for reading and landing branches |
//! | `pages` | the list of pages, and the approvals, timeline, machines and digest pages |
//! | `digest` | the layout of a digest, which `recado digest` shares |
//! | `forms` | the dialogs that take text input, and shared widgets |
//! | `mentions` | ranking the sessions that an `@` can mention |
//! | `confirm`, `proposal`, `help` | small dialogs |
//! | `keys`, `theme` | key names and styles |
//! | [`text`] | escaping, measuring and wrapping untrusted text |

mod app;
mod attach;
mod bars;
mod confirm;
mod digest;
mod event_loop;
mod forms;
mod help;
mod host;
mod keys;
mod layer;
mod mentions;
mod pages;
mod proposal;
mod review;
mod sessions;
mod terminal;
pub mod text;
mod theme;

pub use app::App;
pub use digest::digest_text;
pub use event_loop::{Caption, open, tour};
pub use mentions::Mentions;
pub use terminal::{Terminal, at_terminal};
