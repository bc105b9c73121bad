//! Machines, and other hosts.

use recado_core::{Connection, as_name};
pub use recado_ipc::LOCAL;
use serde::{Deserialize, Serialize};

/// A machine that runs agents for this host.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    #[serde(with = "as_name")]
    pub state: Connection,
    /// Where the host listens for its guest.
    pub listen: Option<String>,
    /// Whether it has a `start` command.
    pub startable: bool,
    /// The machines that it may reach besides itself, or `None` for all.
    pub reach: Option<Vec<String>>,
    /// How many unarchived sessions it has.
    pub sessions: usize,
    /// The command that shows one of its sessions.
    pub attach: Option<Vec<String>>,
    /// The version of its guest, while that is connected.
    pub version: Option<String>,
}

/// Another host, which this one mirrors or is mirrored by.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    /// True if this host mirrors it, and false if it mirrors this one.
    pub mirrored: bool,
    #[serde(with = "as_name")]
    pub state: Connection,
    /// Why its link is down, if that is known.
    pub problem: Option<String>,
    pub version: Option<String>,
    /// How many of its sessions are listed here.
    pub sessions: usize,
}

/// One row of `recado machines --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum MachineRow {
    Host {
        #[serde(flatten)]
        host: Host,
        /// Always true. Scripts tell the two kinds of row apart by it.
        #[serde(rename = "host")]
        is_host: bool,
    },
    Machine(Machine),
}

impl MachineRow {
    /// The machine, if this row is one.
    pub fn machine(&self) -> Option<&Machine> {
        if let Self::Machine(machine) = self { Some(machine) } else { None }
    }

    /// The other host, if this row is one.
    pub fn host(&self) -> Option<&Host> {
        if let Self::Host { host, .. } = self { Some(host) } else { None }
    }
}

impl From<Host> for MachineRow {
    fn from(host: Host) -> Self {
        Self::Host { host, is_host: true }
    }
}
