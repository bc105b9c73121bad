//! What a guest observes of a running session.

use core::fmt;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{Access, Class, MessageId, Time, string_enum};

/// What an agent is doing, according to its hooks and its screen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(flat)]
pub enum Activity {
    /// The agent has shown no sign of life yet.
    #[default]
    #[n(0)]
    Starting,
    /// The agent is waiting at its prompt.
    #[n(1)]
    Idle,
    /// The agent is in a turn.
    #[n(2)]
    Busy,
    /// The agent is asking the operator something.
    #[n(3)]
    Dialog,
}

/// Why an agent cannot be given a notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
#[cbor(flat)]
pub enum Obstacle {
    /// The operator has typed something at the agent's prompt.
    #[n(0)]
    Draft,
    /// The pane is in a tmux mode, such as copy mode.
    #[n(1)]
    CopyMode,
    /// The pane shows a shell.
    #[n(2)]
    Shell,
    /// The screen matches no rule of the agent's profile.
    #[n(3)]
    Unrecognised,
    /// The agent is outside tmux, and has no other way to be given a notice.
    #[n(4)]
    NoRoute,
    /// Typing was tried several times, and failed.
    #[n(5)]
    Failed,
    /// The agent's process is stopped, as by Ctrl-Z.
    #[n(6)]
    Stopped,
    /// The profile has no screen rules, and the prompt has changed since the agent went idle.
    #[n(7)]
    Changed,
}

impl Obstacle {
    /// Whether the obstacle will not clear by itself. The other obstacles mean that a person is at
    /// the pane, or that the agent is known to read only when it checks its inbox.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::Unrecognised | Self::Failed | Self::Stopped | Self::Changed)
    }
}

string_enum! {
    /// Why a session has stopped before finishing its work.
    #[derive(Serialize, Deserialize, Encode, Decode)]
    #[serde(rename_all = "snake_case")]
    #[cbor(flat)]
    pub enum Halt {
        /// The operator interrupted the turn.
        #[n(0)]
        Interrupted = "interrupted",
        /// The model's API refused the request because of its rate limit.
        #[n(1)]
        RateLimit = "rate_limit",
        /// The account has used up its allowance or its credit.
        #[n(2)]
        UsageLimit = "usage_limit",
        /// The API did not accept the key or login.
        #[n(3)]
        Authentication = "authentication",
        /// The API failed, was overloaded, or could not be reached.
        #[n(4)]
        Outage = "outage",
        /// The conversation is too long for the model.
        #[n(5)]
        ContextFull = "context_full",
        /// Any other error of the API.
        #[n(6)]
        ApiError = "api_error",
        /// Screening withheld the session's delivery.
        #[n(7)]
        Withheld = "withheld",
        /// The session's machine is not connected.
        #[n(8)]
        Unreachable = "unreachable",
        /// The session cannot be resumed, because credentials that it had before are missing.
        #[n(9)]
        NoCredentials = "no_credentials",
    }
}

impl Halt {
    /// Whether the halt is an error of the model's API.
    pub fn is_error(self) -> bool {
        (Self::RateLimit..=Self::ApiError).contains(&self)
    }
}

/// The state of a running session. A guest sends all of it whenever any part changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct Presence {
    /// What the agent is doing.
    #[n(0)]
    pub activity: Activity,
    /// What prevented a notice when the guest last looked.
    #[n(1)]
    pub obstacle: Option<Obstacle>,
    /// The permission class, if the agent's hooks have reported one.
    #[n(2)]
    pub class: Option<Class>,
    /// Whether one of the session's shims is connected.
    #[n(3)]
    pub shim: bool,
    /// The access that the agent's flags and settings gave it when it started, if the guest can
    /// read those.
    #[n(4)]
    pub access: Option<Access>,
    /// Whether the shim is from a release whose protocol the guest no longer speaks.
    #[n(5)]
    pub outdated: bool,
    /// Why the last turn ended early. This is cleared when the next turn begins.
    #[n(6)]
    pub halt: Option<Halt>,
    /// When the usage limit that halted the agent resets, if the agent has named a time.
    #[n(7)]
    pub resets: Option<Time>,
}

impl Presence {
    /// Whether a notice may be typed now. A guest checks again just before it presses Enter.
    pub fn takes_notice(&self) -> bool {
        self.activity == Activity::Idle && self.obstacle.is_none()
    }
}

/// A notice that a session is owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
pub struct Notice {
    /// The notice's sequence number in its session. A guest gives each number once, however often
    /// it is ordered.
    #[n(0)]
    pub number: u32,
    /// The newest message that the notice covers.
    #[n(1)]
    pub through: MessageId,
    /// Whether the notice is also to be given in the middle of a turn, at the next tool call.
    #[n(2)]
    #[serde(default)]
    pub urgent: bool,
}

impl Notice {
    /// How every notice begins. It contains nothing that a sender chose.
    pub const TEXT: &str = "[recado] You have unread messages. Call read_inbox and act on them.";
    /// What a new delegate is told instead.
    pub const BRIEFING: &str = "[recado] Another agent has delegated work to you. \
        Call read_inbox for your brief, do the work, and hand in the result with deliver.";
    /// What a notice adds in the middle of a turn.
    pub const URGENT: &str = "One is urgent, so do that before you go on.";
}

/// The full text. The number and the newest message make it unique, since Claude Code drops a
/// repeated prompt.
impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}-{})", Self::TEXT, self.number, self.through)
    }
}
