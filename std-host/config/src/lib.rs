//! Settings: the operator's `config.toml`, the organisation's, and a project's `.recado.toml`.
//!
//! | module | job |
//! |---|---|
//! | `document` | bytes to a typed value, or a [`Mistake`] with its line and key |
//! | `values` | how words, switches and lengths of time are spelt |
//! | `messages` | the `[messages]` table, which every scope shares |
//! | `machines` | the `[machines]` tables |
//! | `hosts` | the `[hosts]` tables |
//! | `audit` | the `[audit]` table |
//! | `scanner` | the `[scanner]` table |
//! | `user` | the whole of the operator's file |
//! | `source` | one file, and its last good version |
//! | `reach` | saving a machine's reach, with the operator's comments kept |
//! | `watch` | reloading when a file is saved |

mod audit;
mod document;
pub mod editor;
mod hosts;
mod machines;
mod messages;
mod reach;
mod scanner;
mod source;
#[cfg(test)]
mod tests;
mod user;
mod values;
mod watch;

use std::collections::BTreeMap;

use recado_api::LOCAL;
use recado_core::{Config, Span};
use recado_ipc::home::Home;
use recado_profile::Profile;

pub use audit::Audit;
pub use document::Mistake;
pub use hosts::Host;
pub use machines::{Listen, Machine, check_socket_path};
pub use messages::{parse_project, policy_from_text, policy_to_text, set};
pub use reach::save_reach;
pub use scanner::{Model, Runtime, ScannerSettings};
pub use values::span_to_text;
pub use watch::{Watch, watch};

/// The settings in force on a host.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// What core's rules depend on.
    pub config: Config,
    /// The built-in profiles, with the operator's merged in.
    pub agents: BTreeMap<String, Profile>,
    /// Run when a session needs the operator; empty for none.
    pub notify_command: Vec<String>,
    /// Run in a delegate's new worktree; empty for none.
    pub worktree_setup: Vec<String>,
    /// How long history is kept.
    pub keep: Span,
    /// Where the timeline is forwarded, if anywhere.
    pub audit: Option<Audit>,
    /// Every machine, [`LOCAL`] included.
    pub machines: BTreeMap<String, Machine>,
    /// The other hosts that this one mirrors.
    pub hosts: BTreeMap<String, Host>,
    /// Stage two of screening.
    pub scanner: ScannerSettings,
    /// What is wrong with the files right now, each in a sentence.
    pub problems: Vec<String>,
}

/// How long history is kept, unless `keep` is set.
pub const KEEP: Span = Span::minutes(90 * 24 * 60);

impl Default for Settings {
    fn default() -> Self {
        Self {
            config: Config::default(),
            agents: recado_profile::built_in(),
            notify_command: Vec::new(),
            worktree_setup: Vec::new(),
            keep: KEEP,
            audit: None,
            machines: BTreeMap::from([(LOCAL.to_owned(), Machine::default())]),
            hosts: BTreeMap::new(),
            scanner: ScannerSettings::default(),
            problems: Vec::new(),
        }
    }
}

impl Settings {
    /// Reads the files once. A bad one gives its last good settings, and one of the `problems`.
    pub fn load(home: &Home) -> Self {
        source::Sources::new(home).load()
    }

    /// The profile with this name, in any letter case, and its name as the settings spell it.
    pub fn agent(&self, name: &str) -> Option<(&String, &Profile)> {
        let like = || self.agents.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        self.agents.get_key_value(name).or_else(like)
    }
}
