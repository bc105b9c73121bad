//! Machines: the places where agents run, and other hosts.

use heapless::Vec;

use super::limits::MACHINES;
use super::{MachineId, Name, string_enum};

/// A place where agents run, as the settings describe it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    /// The machine's id.
    pub id: MachineId,
    /// The machine's name.
    pub name: Name,
    /// What is at the other end of the machine's link.
    pub role: MachineRole,
    /// Where the machine's sessions may open contact.
    pub reach: Reach,
    /// Whether the machine has a `start` command.
    pub startable: bool,
}

/// What is at the other end of a machine's link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MachineRole {
    /// A guest of this host.
    #[default]
    Guest,
    /// A peer that this host mirrors. Its sessions can only reply.
    Far,
    /// A peer that mirrors this host. Its sessions can only be replied to.
    Near,
}

string_enum! {
    /// The state of a machine's link.
    pub enum Connection {
        /// No guest is connected.
        Off = "off",
        /// The machine's `start` command has been run.
        Starting = "starting",
        /// The guest or peer has connected, and its sync is in progress.
        Connecting = "connecting",
        /// The sync is complete.
        Connected = "connected",
    }
}

/// The machines that a machine may open contact with. It always reaches itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// Every machine.
    #[default]
    All,
    /// Only these machines.
    Only(Vec<MachineId, MACHINES, u8>),
}
