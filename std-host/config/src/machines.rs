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

use super::document::{Document, Mistake, unknown};
use super::values::{Length, Program, path};

/// Long enough for a VM to boot under emulation.
const START_TIMEOUT: Span = Span::minutes(2);

/// A place where agents run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    /// Where its guest arrives. Only [`LOCAL`] has none.
    pub listen: Option<Listen>,
    /// Switches it on; empty for none.
    pub start: Vec<String>,
    /// Shows one of its sessions in this terminal; empty for none.
    pub attach: Vec<String>,
    /// The machines that it may reach besides itself, spelt as their tables are. Unset: all.
    pub reach: Option<Vec<String>>,
    /// How long its guest may take to arrive after `start`.
    pub start_timeout: Span,
}

impl Default for Machine {
    fn default() -> Self {
        let (start, attach) = Default::default();
        Self { listen: None, start, attach, reach: None, start_timeout: START_TIMEOUT }
    }
}

/// How the host knows that a guest is a machine's.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Listen {
    /// It comes from this context id.
    Vsock(u32),
    /// It comes to the socket at this absolute path.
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

/// A [`Machine`] as it is written.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [machines.NAME] table")]
pub struct Table {
    listen: Option<Listen>,
    start: Option<Program>,
    attach: Option<Program>,
    reach: Option<Vec<String>>,
    start_timeout: Option<Length>,
}

/// Checks the tables against each other, and adds [`LOCAL`].
pub fn resolve(
    mut tables: BTreeMap<String, Table>,
    hosts: &[&String],
    document: &Document,
) -> Result<BTreeMap<String, Machine>, Mistake> {
    tables.entry(LOCAL.to_owned()).or_default();
    if tables.len() > MACHINES {
        let cause = format!("a host has at most {MACHINES} machines, `{LOCAL}` included");
        return Err(document.mistake(&["machines"], cause));
    }
    let names: Vec<_> = tables.keys().cloned().collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let mut machines = BTreeMap::<String, Machine>::new();
    for (name, table) in tables {
        let wrong = |key, cause: &str| document.mistake(&["machines", &name, key], cause);
        check_name(&name, &names).map_err(|cause| document.mistake(&["machines", &name], cause))?;
        let remote_keys = [
            ("listen", table.listen.is_some()),
            ("start", table.start.is_some()),
            ("attach", table.attach.is_some()),
            ("start_timeout", table.start_timeout.is_some()),
        ];
        if let Some((key, _)) = remote_keys.into_iter().find(|&(_, set)| set && name == LOCAL) {
            return Err(wrong(key, "the local machine takes only `reach`"));
        }
        if name != LOCAL && table.listen.is_none() {
            return Err(wrong("listen", r#"missing; add listen = "vsock:CID" or "unix:PATH""#));
        }
        if let Some((other, _)) = machines.iter().find(|(_, it)| it.listen == table.listen) {
            let cause = format!("`{other}` has the same listener, so the two cannot be told apart");
            return Err(wrong("listen", &cause));
        }
        let spell = |given: &String| {
            let known = names.iter().find(|it| it.eq_ignore_ascii_case(given.trim()));
            let unknown = || match hosts.iter().find(|it| it.eq_ignore_ascii_case(given.trim())) {
                Some(host) => wrong(
                    "reach",
                    &format!(
                        "`{host}` is another host, which only a machine without `reach` reaches"
                    ),
                ),
                None => wrong("reach", &unknown("machine", given, &names)),
            };
            known.map(|it| it.to_string()).ok_or_else(unknown)
        };
        let machine = Machine {
            reach: table.reach.map(|reach| reach.iter().map(spell).collect()).transpose()?,
            listen: table.listen,
            start: table.start.unwrap_or_default().0,
            attach: table.attach.unwrap_or_default().0,
            start_timeout: table.start_timeout.map_or(START_TIMEOUT, |it| it.0),
        };
        machines.insert(name, machine);
    }
    Ok(machines)
}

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

/// Fails if no socket can have this path.
pub fn check_socket_path(path: &Path) -> anyhow::Result<()> {
    let (bytes, path) = (path.as_os_str().len(), path.display());
    anyhow::ensure!(
        bytes <= MAX_PATH_BYTES,
        "the socket path {path} is too long: {bytes} bytes, and at most {MAX_PATH_BYTES} fit"
    );
    Ok(())
}
