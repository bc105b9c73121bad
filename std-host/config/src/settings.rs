//! The settings in force on a host, and their defaults.

use std::collections::BTreeMap;

use recado_api::LOCAL;
use recado_core::{Config, Span};
use recado_profile::Profile;

use super::audit::Audit;
use super::hosts::Host;
use super::machines::Machine;
use super::repository::Repositories;
use super::scanner::ScannerSettings;

/// The settings in force on a host.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The settings that core's rules depend on.
    pub config: Config,
    /// The built-in profiles, with the operator's merged in.
    pub agents: BTreeMap<String, Profile>,
    /// The command to run when a session needs the operator. Empty if there is none.
    pub notify_command: Vec<String>,
    /// The settings for worktrees and landings.
    pub repositories: Repositories,
    /// How long history is kept.
    pub keep: Span,
    /// Where the timeline is forwarded, if anywhere.
    pub audit: Option<Audit>,
    /// Every machine, [`LOCAL`] included.
    pub machines: BTreeMap<String, Machine>,
    /// The other hosts that this one mirrors.
    pub hosts: BTreeMap<String, Host>,
    /// The model and runtime for stage two of screening.
    pub scanner: ScannerSettings,
    /// One sentence for each current error in the settings files.
    pub problems: Vec<String>,
}

/// How long history is kept, unless `keep` is set.
pub const DEFAULT_KEEP: Span = Span::minutes(90 * 24 * 60);

impl Default for Settings {
    fn default() -> Self {
        Self {
            config: Config::default(),
            agents: recado_profile::built_in(),
            notify_command: Vec::new(),
            repositories: Repositories::default(),
            keep: DEFAULT_KEEP,
            audit: None,
            machines: BTreeMap::from([(LOCAL.to_owned(), Machine::default())]),
            hosts: BTreeMap::new(),
            scanner: ScannerSettings::default(),
            problems: Vec::new(),
        }
    }
}

impl Settings {
    /// Finds a profile by name, ignoring case. Returns its configured name too.
    pub fn agent(&self, name: &str) -> Option<(&String, &Profile)> {
        let like = || self.agents.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        self.agents.get_key_value(name).or_else(like)
    }
}
