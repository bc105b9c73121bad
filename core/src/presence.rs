//! What a guest sees of a running session.

use serde::{Deserialize, Serialize};

use crate::MessageId;
use crate::word::words;

words! {
    /// How much an agent may do without asking its operator.
    #[derive(Default, Serialize, Deserialize)]
    pub enum Class {
        /// It asks, or nobody knows.
        #[default]
        Prompts = "prompts",
        /// It skips permission prompts.
        Bypass = "bypass",
    }
}

/// What an agent is doing, by its hooks and its screen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    /// It has shown no sign yet.
    #[default]
    Starting,
    /// It waits at its prompt.
    Idle,
    /// It is in a turn.
    Busy,
    /// It has put a question to the operator.
    Dialog,
}

/// Why an idle agent cannot be given a notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    /// The operator has typed something at its prompt.
    Draft,
    /// Its pane is in a tmux mode, such as copy mode.
    CopyMode,
    /// Its pane shows a shell.
    Shell,
    /// Its screen matches no rule of its profile.
    Unrecognised,
    /// It is outside tmux, and offers no way in that needs no keys.
    NoRoute,
    /// Typing was tried several times, and failed.
    Failed,
}

/// The state of a running session. A guest sends it whole whenever a part changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presence {
    /// What it is doing.
    pub activity: Activity,
    /// What stood in a notice's way when the guest last looked.
    pub obstacle: Option<Obstacle>,
    /// Its permission class, if its hooks have said.
    pub class: Option<Class>,
    /// Whether one of its shims is connected.
    pub shim: bool,
}

impl Presence {
    /// Whether a notice may be typed now. A guest asks again just before it presses Enter.
    pub fn takes_notice(&self) -> bool {
        self.activity == Activity::Idle && self.obstacle.is_none()
    }
}

/// A notice that a session is owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// Counts the session's notices. A guest gives each number once, however often it is ordered.
    pub number: u32,
    /// The newest message that it stands for.
    pub through: MessageId,
}

impl Notice {
    /// What the agent is told. It holds nothing that a peer chose.
    pub const TEXT: &str = "[recado] You have unread messages. Call read_inbox and act on them.";
    /// What a new delegate is told instead.
    pub const BRIEFING: &str = "[recado] Another agent has delegated work to you. \
        Call read_inbox for your brief, do the work, and hand in the result with deliver.";
}
