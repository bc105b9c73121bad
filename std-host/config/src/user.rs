//! The operator's `config.toml`.

use std::collections::BTreeMap;

use recado_core::limits::{FRAME_BYTES, OPEN_EXCHANGES};
use recado_core::{Brakes, Config};
use recado_profile::{Profile, ProfileError, define_all};
use serde::Deserialize;

use super::document::{ConfigError, Document, reword_serde_error};
use super::messages::Messages;
use super::repository::{ProjectTable, Repositories, with_repository_keys};
use super::scanner::ScannerSettings;
use super::settings::Settings;
use super::values::{CommandLine, Count, TimeSpan};
use super::{audit, hosts, machines};

with_repository_keys! {
    struct File {
        notify_command: CommandLine,
        keep: Option<TimeSpan>,
        audit: audit::Table,
        messages: Messages,
        limits: Limits,
        scanner: ScannerSettings,
        agents: BTreeMap<String, Profile>,
        machines: BTreeMap<String, machines::Table>,
        hosts: BTreeMap<String, hosts::Table>,
        projects: BTreeMap<String, ProjectTable>,
    }
}

/// The `[agents]` tables, unparsed. A built-in profile is overridden only in the keys that are
/// given.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RawAgents {
    agents: BTreeMap<String, toml::Table>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [limits] table")]
struct Limits {
    burst: Option<Count>,
    rate_per_minute: Option<Count>,
    duplicate_window: Option<TimeSpan<true>>,
    ping_pong: Option<Count>,
    max_delegates: Option<Count>,
    max_exchanges: Option<Count<{ OPEN_EXCHANGES as u32 }>>,
}

impl From<Limits> for Brakes {
    fn from(limits: Limits) -> Self {
        let default = Self::default();
        Self {
            burst: limits.burst.map_or(default.burst, |it| it.0),
            rate_per_minute: limits.rate_per_minute.map_or(default.rate_per_minute, |it| it.0),
            duplicate_window: limits.duplicate_window.map_or(default.duplicate_window, |it| it.0),
            ping_pong: limits.ping_pong.map_or(default.ping_pong, |it| it.0),
            max_delegates: limits.max_delegates.map_or(default.max_delegates, |it| it.0),
            max_exchanges: limits.max_exchanges.map_or(default.max_exchanges, |it| it.0),
        }
    }
}

/// Parses the operator's file, without the managed settings.
pub fn parse(bytes: &[u8]) -> Result<Settings, ConfigError> {
    let document = Document::decode(bytes)?;
    let mut file: File = document.read()?;
    let everywhere = file.take_repository_keys();
    let keep = Settings::default().keep;
    let agents = define_all(document.read::<RawAgents>()?.agents).map_err(|(name, error)| {
        let mut key = vec!["agents", &name];
        if let ProfileError::Unknown(path, _) = &error {
            key.extend(path.iter().map(String::as_str));
        }
        document.error(&key, reword_serde_error(&error.to_string()))
    })?;
    // The profiles are sent to a guest in one frame.
    if serde_json::to_vec(&agents).unwrap_or_default().len() > FRAME_BYTES / 2 {
        return Err(
            document.error(&["agents"], "these are too large to send to a guest; remove some")
        );
    }
    let host_names: Vec<_> = file.hosts.keys().collect();
    let machines = machines::resolve(file.machines, &host_names, &document)?;
    Ok(Settings {
        config: Config {
            user: file.messages.into(),
            brakes: file.limits.into(),
            ..Config::default()
        },
        agents,
        notify_command: file.notify_command.0,
        repositories: Repositories::new(everywhere, file.projects, &document)?,
        keep: file.keep.map_or(keep, |it| it.0),
        audit: audit::resolve(file.audit, &document)?,
        hosts: hosts::resolve(file.hosts, &machines, &document)?,
        machines,
        scanner: file.scanner,
        problems: Vec::new(),
    })
}
