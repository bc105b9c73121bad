//! Sessions, and the machines that they run on.
//!
//! | module | its subject |
//! |---|---|
//! | `directory`, `nicknames` | resolving an address, and choosing names |
//! | `lifecycle`, `launch` | how a session is created, launched, archived and restored |
//! | `reports` | what guests report about their sessions |
//! | `machines` | links to guests, and starting a machine on demand |
//! | `needs`, `prompts` | when a session needs the operator, and answering its permission prompts |
//! | `attention` | which sessions have finished a turn that the operator has not seen |
//! | `model` | which model and effort a session gets |

mod attention;
mod directory;
pub mod launch;
mod lifecycle;
mod machines;
mod model;
mod needs;
mod nicknames;
mod prompts;
mod reports;

pub use self::model::ModelChoice;
