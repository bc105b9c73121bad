//! The roster: the guest's records of the sessions on its machine.
//!
//! Only the guest writes them. Other processes, including the host, read them to learn which
//! session a process belongs to, without needing the guest to be running.
//!
//! | module | job |
//! |---|---|
//! | `record`, `store` | what is saved for a session, and where |
//! | `agents` | looking up a session's process and pane |
//! | `guard` | keeping the operator's commands from agents |

mod agents;
mod guard;
mod record;
mod store;

pub use agents::{Agent, agents, attach_command, has_run_no_hook, session_of};
pub use guard::{NotOperator, check_operator};
pub use record::{Ending, LastTurn, SessionFolder, SessionRecord};
pub use store::Roster;
