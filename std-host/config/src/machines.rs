//! The `[machines]` tables.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use recado_api::LOCAL;
use recado_core::limits::MACHINES;
use recado_core::{Address, Name, Span};
use recado_sys::socket::MAX_PATH_BYTES;
use serde::Deserialize;

use super::document::{ConfigError, Document, unknown_name};
use super::values::{CommandLine, TimeSpan, path};

/// Long enough for a VM to boot under emulation.
const DEFAULT_START_TIMEOUT: Span = Span::minutes(2);

/// A place where agents run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    /// Where the host listens for its guest. `None` only for [`LOCAL`].
    pub listen: Option<Listen>,
    /// The command that starts the machine. Empty if there is none.
    pub start: Vec<String>,
    /// The command that shows one of its sessions in this terminal. Empty if there is none.
    pub attach: Vec<String>,
    /// The other machines that it may reach, by their configured names. `None` means all.
    pub reach: Option<Vec<String>>,
    /// How long its guest may take to connect after `start`.
    pub start_timeout: Span,
}

impl Default for Machine {
    fn default() -> Self {
        let (start, attach) = Default::default();
        Self { listen: None, start, attach, reach: None, start_timeout: DEFAULT_START_TIMEOUT }
    }
}

/// Where a machine's guest connects, which is how the host identifies the machine.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Listen {
    /// The guest connects from this vsock context id.
    Vsock(u32),
    /// The guest connects to the Unix socket at this absolute path.
    Unix(PathBuf),
}

impl TryFrom<String> for Listen {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (kind, place) = text.trim().split_once(':').unwrap_or_default();
        let path = path(place);
        match (kind.to_lowercase().as_str(), place.trim().parse()) {
            ("vsock", Ok(cid)) => Ok(Self::Vsock(cid)),
            ("unix", _) if path.is_absolute() => match check_socket_path(&path) {
                Ok(()) => Ok(Self::Unix(path)),
                Err(error) => Err(error.to_string()),
            },
            _ => Err(format!(r#"`{text}` is neither "vsock:CID" nor "unix:/ABSOLUTE/PATH""#)),
        }
    }
}

impl fmt::Display for Listen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vsock(cid) => write!(f, "vsock:{cid}"),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

/// A [`Machine`] as it is written in the file.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [machines.NAME] table")]
pub struct Table {
    listen: Option<Listen>,
    start: Option<CommandLine>,
    attach: Option<CommandLine>,
    reach: Option<Vec<String>>,
    start_timeout: Option<TimeSpan>,
}

/// Validates the tables against each other, and adds [`LOCAL`].
pub fn resolve(
    mut tables: BTreeMap<String, Table>,
    hosts: &[&String],
    document: &Document,
) -> Result<BTreeMap<String, Machine>, ConfigError> {
    tables.entry(LOCAL.to_owned()).or_default();
    if tables.len() > MACHINES {
        let cause = format!("a host has at most {MACHINES} machines, `{LOCAL}` included");
        return Err(document.error(&["machines"], cause));
    }
    let names: Vec<_> = tables.keys().cloned().collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let mut machines = BTreeMap::<String, Machine>::new();
    for (name, table) in tables {
        let invalid = |key, cause: &str| document.error(&["machines", &name, key], cause);
        check_name(&name, &names).map_err(|cause| document.error(&["machines", &name], cause))?;
        let remote_keys = [
            ("listen", table.listen.is_some()),
            ("start", table.start.is_some()),
            ("attach", table.attach.is_some()),
            ("start_timeout", table.start_timeout.is_some()),
        ];
        if let Some((key, _)) = remote_keys.into_iter().find(|&(_, set)| set && name == LOCAL) {
            return Err(invalid(key, "the local machine takes only `reach`"));
        }
        if name != LOCAL && table.listen.is_none() {
            return Err(invalid("listen", r#"missing; add listen = "vsock:CID" or "unix:PATH""#));
        }
        if let Some((other, _)) = machines.iter().find(|(_, it)| it.listen == table.listen) {
            let cause = format!("`{other}` has the same listener, so the two cannot be told apart");
            return Err(invalid("listen", &cause));
        }
        let configured_name = |given: &String| {
            let known = names.iter().find(|it| it.eq_ignore_ascii_case(given.trim()));
            let unknown_name =
                || match hosts.iter().find(|it| it.eq_ignore_ascii_case(given.trim())) {
                    Some(host) => invalid(
                        "reach",
                        &format!(
                            "`{host}` is another host, which only a machine without `reach` reaches"
                        ),
                    ),
                    None => invalid("reach", &unknown_name("machine", given, &names)),
                };
            known.map(|it| it.to_string()).ok_or_else(unknown_name)
        };
        let machine = Machine {
            reach: table
                .reach
                .map(|reach| reach.iter().map(configured_name).collect())
                .transpose()?,
            listen: table.listen,
            start: table.start.unwrap_or_default().0,
            attach: table.attach.unwrap_or_default().0,
            start_timeout: table.start_timeout.map_or(DEFAULT_START_TIMEOUT, |it| it.0),
        };
        machines.insert(name, machine);
    }
    Ok(machines)
}

/// Checks that a machine or host name is valid, and is unique in `names` when case is ignored.
pub fn check_name(name: &str, names: &[&str]) -> Result<(), String> {
    Name::from_str(name).map_err(|error| error.to_string())?;
    if Address::new(name).as_str() != name {
        return Err("the name of a machine or a host has no `@` and no spaces".to_owned());
    }
    match names.iter().find(|&&other| other != name && other.eq_ignore_ascii_case(name)) {
        Some(other) => Err(format!("differs from `{other}` only in letter case")),
        None => Ok(()),
    }
}

/// Fails if the path is too long for a Unix socket.
pub fn check_socket_path(path: &Path) -> anyhow::Result<()> {
    let (bytes, path) = (path.as_os_str().len(), path.display());
    anyhow::ensure!(
        bytes <= MAX_PATH_BYTES,
        "the socket path {path} is too long: {bytes} bytes, and at most {MAX_PATH_BYTES} fit"
    );
    Ok(())
}
