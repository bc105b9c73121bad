//! What a guest sees of a running session.

use core::fmt;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::word::words;
use crate::{Access, Class, MessageId, Time};

/// What an agent is doing, by its hooks and its screen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(flat)]
pub enum Activity {
    /// It has shown no sign yet.
    #[default]
    #[n(0)]
    Starting,
    /// It waits at its prompt.
    #[n(1)]
    Idle,
    /// It is in a turn.
    #[n(2)]
    Busy,
    /// It has put a question to the operator.
    #[n(3)]
    Dialog,
}

/// Why an agent cannot be given a notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
#[cbor(flat)]
pub enum Obstacle {
    /// The operator has typed something at its prompt.
    #[n(0)]
    Draft,
    /// Its pane is in a tmux mode, such as copy mode.
    #[n(1)]
    CopyMode,
    /// Its pane shows a shell.
    #[n(2)]
    Shell,
    /// Its screen matches no rule of its profile.
    #[n(3)]
    Unrecognised,
    /// It is outside tmux, and offers no way in that needs no keys.
    #[n(4)]
    NoRoute,
    /// Typing was tried several times, and failed.
    #[n(5)]
    Failed,
    /// Its process is stopped, as by Ctrl-Z.
    #[n(6)]
    Stopped,
    /// Its profile has no screen rules, and its prompt has changed since it went idle.
    #[n(7)]
    Changed,
}

impl Obstacle {
    /// Whether mail would wait behind it for good. The others are a person who is at the pane, or an
    /// agent that is known to read only when it looks.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::Unrecognised | Self::Failed | Self::Stopped | Self::Changed)
    }
}

words! {
    /// Why a session has stopped short in its work.
    #[derive(Serialize, Deserialize, Encode, Decode)]
    #[serde(rename_all = "snake_case")]
    #[cbor(flat)]
    pub enum Halt {
        /// The operator interrupted its turn.
        #[n(0)]
        Interrupted = "interrupted",
        /// Its model's API refused it for too many requests.
        #[n(1)]
        RateLimit = "rate_limit",
        /// Its account has used up its allowance or its credit.
        #[n(2)]
        UsageLimit = "usage_limit",
        /// The API did not accept its key or login.
        #[n(3)]
        Authentication = "authentication",
        /// The API failed, was overloaded, or could not be reached.
        #[n(4)]
        Outage = "outage",
        /// Its conversation is too long for its model.
        #[n(5)]
        ContextFull = "context_full",
        /// Any other error of the API.
        #[n(6)]
        ApiError = "api_error",
        /// Screening withheld its delivery.
        #[n(7)]
        Withheld = "withheld",
        /// Its machine is not connected.
        #[n(8)]
        Unreachable = "unreachable",
        /// It cannot be resumed without credentials that it had.
        #[n(9)]
        NoCredentials = "no_credentials",
    }
}

impl Halt {
    /// Whether it is an error of the model's API.
    pub fn is_error(self) -> bool {
        (Self::RateLimit..=Self::ApiError).contains(&self)
    }
}

/// The state of a running session. A guest sends it whole whenever a part changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct Presence {
    /// What it is doing.
    #[n(0)]
    pub activity: Activity,
    /// What stood in a notice's way when the guest last looked.
    #[n(1)]
    pub obstacle: Option<Obstacle>,
    /// Its permission class, if its hooks have said.
    #[n(2)]
    pub class: Option<Class>,
    /// Whether one of its shims is connected.
    #[n(3)]
    pub shim: bool,
    /// The access that its flags and settings gave it when it started, if its guest can read those.
    #[n(4)]
    pub access: Option<Access>,
    /// Whether its shim is of a release whose protocol the guest no longer speaks.
    #[n(5)]
    pub outdated: bool,
    /// Why its last turn ended early, until the next one begins.
    #[n(6)]
    pub halt: Option<Halt>,
    /// When the limit that halted it is reset, if its agent has named a time.
    #[n(7)]
    pub resets: Option<Time>,
}

impl Presence {
    /// Whether a notice may be typed now. A guest asks again just before it presses Enter.
    pub fn takes_notice(&self) -> bool {
        self.activity == Activity::Idle && self.obstacle.is_none()
    }
}

/// A notice that a session is owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
pub struct Notice {
    /// Counts the session's notices. A guest gives each number once, however often it is ordered.
    #[n(0)]
    pub number: u32,
    /// The newest message that it stands for.
    #[n(1)]
    pub through: MessageId,
    /// Whether it is also to be given in the middle of a turn, at the next tool call.
    #[n(2)]
    #[serde(default)]
    pub urgent: bool,
}

impl Notice {
    /// How every notice begins. It holds nothing that a peer chose.
    pub const TEXT: &str = "[recado] You have unread messages. Call read_inbox and act on them.";
    /// What a new delegate is told instead.
    pub const BRIEFING: &str = "[recado] Another agent has delegated work to you. \
        Call read_inbox for your brief, do the work, and hand in the result with deliver.";
    /// What a notice adds in the middle of a turn.
    pub const URGENT: &str = "One is urgent, so do that before you go on.";
}

/// The whole text. Its number and newest message set it apart, since Claude Code drops a repeat.
impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}-{})", Self::TEXT, self.number, self.through)
    }
}
