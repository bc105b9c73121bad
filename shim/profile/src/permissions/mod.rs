//! Reads what an agent's own flags and settings allow, and builds the flags that limit another
//! agent to the same.
//!
//! Each built-in agent combines its settings in its own way, which a profile's keys could not
//! describe. So there is a reader for each program, which serves every profile that runs that
//! program.
//!
//! | module | job |
//! |---|---|
//! | `model` | the [`Permissions`] that every reader produces |
//! | `invocation` | where an agent's settings come from |
//! | `reader` | choosing the reader for a program |
//! | `claude`, `codex`, `copilot`, `gemini`, `opencode`, `pi` | one program's flags and settings files |
//! | `plugin_limit` | the limit that Recado's plugin sets on the last two |
//! | `limit` | the flags that keep a delegate, or a resumed agent, within its access |
//! | `denied_paths` | the files that an agent is forbidden to read |

mod claude;
mod codex;
mod copilot;
mod denied_paths;
mod gemini;
mod invocation;
mod limit;
mod model;
mod opencode;
mod pi;
mod plugin_limit;
mod reader;
#[cfg(test)]
mod tests;

pub use self::claude::{holds_only_approvals, without_approvals};
pub use self::codex::level_named as codex_sandbox;
pub use self::denied_paths::DeniedPaths;
pub use self::invocation::{Invocation, read_settings_text};
pub use self::limit::mode_arguments;
pub use self::model::Permissions;
