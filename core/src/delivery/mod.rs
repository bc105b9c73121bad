//! The path of a call, from its arrival until its message is read.
//!
//! | module | its stage |
//! |---|---|
//! | `dispatch` | identifies the caller, and recognises a repeated call |
//! | `arguments` | the checks that need no state |
//! | `send` | runs the checks in order, and accepts the message |
//! | `group` | does so for each of several recipients |
//! | `transit` | screening, file copies, and each sender's order |
//! | `mailbox` | state changes, read confirmations, and the host's own notes |
//! | `blocked` | answers the calls that wait |
//! | `notices` | wakes or resumes a recipient that is not waiting |
//! | `timeline` | records each decision |

mod arguments;
mod blocked;
mod dispatch;
mod group;
mod mailbox;
mod notices;
mod send;
mod timeline;
mod transit;

pub use self::arguments::check_title;
pub(crate) use self::dispatch::IdentifiedCall;
pub(crate) use self::send::Target;
