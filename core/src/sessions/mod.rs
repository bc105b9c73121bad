//! Sessions, and the machines that they run on.
//!
//! | module | its subject |
//! |---|---|
//! | `directory`, `nicknames` | resolving an address, and choosing names |
//! | `lifecycle`, `launch` | how a session is created, launched, archived and restored |
//! | `reports` | what guests report about their sessions |
//! | `machines` | links to guests, and starting a machine on demand |
//! | `needs` | when a session needs the operator |

mod directory;
pub mod launch;
mod lifecycle;
mod machines;
mod model;
mod needs;
mod nicknames;
mod reports;

pub use self::model::ModelChoice;
