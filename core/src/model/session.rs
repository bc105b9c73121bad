//! The stored record of a session, and its states.

use minicbor::{Decode, Encode};
use serde::Deserialize;

use super::{Access, Class, Digest, MachineId, Name, Policy, SessionId, Time, string_enum};

string_enum! {
    /// A session's lifecycle stage. This is stored; the [`State`] that people see adds what the
    /// agent is doing.
    pub enum Life {
        /// A delegate whose brief has not been relayed yet. It is not listed.
        Planned = "planned",
        /// The guest is to launch the agent.
        Starting = "starting",
        /// The process was running at its guest's last report.
        Running = "running",
        /// The process exited.
        Ended = "ended",
        /// The process vanished with its machine or tmux server.
        Lost = "lost",
        /// The agent was not started, because credentials that it had before are missing. Only the
        /// operator can resume it.
        NoCredentials = "no_credentials",
        /// The session has left the broker's tables.
        Archived = "archived",
    }
}

impl Life {
    /// Whether the session has a process, or is about to.
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Starting | Self::Running)
    }

    /// Whether the session has no process, and can be resumed.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Ended | Self::Lost | Self::NoCredentials)
    }
}

string_enum! {
    /// A session's state, as agents and the operator see it.
    #[derive(Deserialize, Encode, Decode)]
    #[cbor(flat)]
    pub enum State {
        /// The agent has not reached its prompt yet.
        #[n(0)]
        Starting = "starting",
        /// The agent is waiting at its prompt.
        #[n(1)]
        Idle = "idle",
        /// The agent is in a turn.
        #[n(2)]
        Busy = "busy",
        /// The agent is showing a dialog for the operator.
        #[n(3)]
        Dialog = "dialog",
        /// The agent is blocked in one of Recado's tools.
        #[n(4)]
        Waiting = "waiting",
        /// The agent's turn is over, but its screen is not recognised.
        #[n(5)]
        Unknown = "unknown",
        /// The process is stopped, as by Ctrl-Z.
        #[n(6)]
        Stopped = "stopped",
        /// The session's guest is not connected.
        #[n(7)]
        Unreachable = "unreachable",
        /// The process is gone. A message resumes it.
        #[n(8)]
        Ended = "ended",
        /// The session accepts no messages.
        #[n(9)]
        Archived = "archived",
    }
}

string_enum! {
    /// Whether the operator waits for a session, and has seen it finish.
    pub enum Attention {
        /// The operator has not asked it for anything.
        None = "none",
        /// The operator has prompted it, and so will want to know when a turn ends.
        Prompted = "prompted",
        /// It has finished a turn since then, while the operator was looking elsewhere.
        Unseen = "unseen",
    }
}

/// One agent conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// The session's id.
    pub id: SessionId,
    /// The machine that the session runs on.
    pub machine: MachineId,
    /// For a [proxy](crate::hosts), the session's id on its own host, which is `machine`.
    pub remote_id: Option<SessionId>,
    /// The automatic name.
    pub name: Name,
    /// The name that the operator or its asker gave it.
    pub nickname: Option<Name>,
    /// A [caseless](Digest::caseless) hash of the working folder's name.
    pub folder: Digest,
    /// A hash of the conversation's id.
    pub conversation: Option<Digest>,
    /// For a delegate, its asker.
    pub parent: Option<SessionId>,
    /// How many delegations lie between the session and the operator.
    pub depth: u8,
    /// The lifecycle stage.
    pub life: Life,
    /// When the session was last launched, or ended.
    pub since: Time,
    /// The number of launches so far.
    pub launches: u32,
    /// The number of notices given so far.
    pub notices: u32,
    /// The highest hop count of any message relayed to the session since the count was last reset.
    pub hops: u32,
    /// The sender of the message that set `hops`.
    pub hops_from: Option<SessionId>,
    /// The access that the session is known to have been given. It is never resumed with more.
    pub access: Access,
    /// The permission class, as its hooks or its guest last reported it.
    pub class: Class,
    /// The session's own settings, from `recado set`.
    pub policy: Policy,
    /// The settings from the session's folder.
    pub project: Policy,
    /// For a delegate, the project settings that its asker had.
    pub inherited: Policy,
    /// Whether its worktree was not set up, because the operator has yet to trust its project.
    pub awaits_trust: bool,
    /// Whether the operator waits for it.
    pub attention: Attention,
}

impl Session {
    /// The stricter of the session's own project settings and those that it inherited.
    pub fn project_settings(&self) -> Policy {
        self.project.tightened_by(self.inherited)
    }

    /// Whether `text` is the session's nickname or automatic name, in any letter case.
    pub fn is_called(&self, text: &str) -> bool {
        self.label().is(text) || self.name.is(text)
    }

    /// The name to show: the nickname, or else the automatic name.
    pub fn label(&self) -> &Name {
        self.nickname.as_ref().unwrap_or(&self.name)
    }
}
