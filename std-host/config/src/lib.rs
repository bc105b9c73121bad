//! Settings: the operator's `config.toml`, the organisation's, and a project's `.recado.toml`.
//!
//! | module | job |
//! |---|---|
//! | `settings` | the [`Settings`] in force on a host |
//! | `document` | parsing bytes into a typed value, or a [`ConfigError`] with its line and key |
//! | `values` | the syntax of keywords, booleans, durations and commands |
//! | `messages` | the `[messages]` table, which every scope shares |
//! | `machines`, `hosts`, `audit`, `scanner` | the tables with those names |
//! | `repository` | the keys for worktrees and landings, in each of their scopes |
//! | `user` | the operator's whole file |
//! | `source` | loading each file, with its last good version as a fallback |
//! | `watch` | reloading when a file is saved |
//! | [`editor`] | editing a JSON or TOML file without losing its comments |
//! | `reach` | saving a machine's reach with that editor |

mod audit;
mod document;
pub mod editor;
mod hosts;
mod machines;
mod messages;
mod reach;
mod repository;
mod scanner;
mod settings;
mod source;
#[cfg(test)]
mod tests;
mod user;
mod values;
mod watch;

pub use audit::Audit;
pub use document::ConfigError;
pub use hosts::Host;
pub use machines::{Listen, Machine, check_socket_path};
pub use messages::{parse_project, policy_from_text, policy_to_text, set};
pub use reach::save_reach;
pub use repository::{ProjectSettings, Repositories, commands_in};
pub use scanner::{Model, Runtime, ScannerSettings};
pub use settings::{DEFAULT_KEEP, Settings};
pub use values::span_to_text;
pub use watch::{WatchGuard, watch};
