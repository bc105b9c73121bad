//! A scripted agent: all that Recado can see of a real one, with a script in place of the model.
//!
//! It is a process in a terminal that starts `recado mcp` as its child, runs hooks and reads what
//! is typed. The demo and the black-box tests steer it over a socket.
//!
//! - `agent`: the process, which is the hidden subcommand `recado puppet`
//! - `shim`: its MCP client
//! - `trace`: what it shows in its pane
//! - `cue`: what crosses the socket
//! - `strings`: the steering end

mod agent;
mod cue;
mod shim;
mod strings;
mod trace;

pub use agent::{Arguments, perform};
pub use cue::{Finished, Portrait};
pub use strings::{Outcome, Pending, Puppet, Wings};
