//! What a guest sees of a running session.

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::{Access, Class, MessageId};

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

/// Why an idle agent cannot be given a notice.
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
}

impl Notice {
    /// What the agent is told. It holds nothing that a peer chose.
    pub const TEXT: &str = "[recado] You have unread messages. Call read_inbox and act on them.";
    /// What a new delegate is told instead.
    pub const BRIEFING: &str = "[recado] Another agent has delegated work to you. \
        Call read_inbox for your brief, do the work, and hand in the result with deliver.";
}
