//! The reasons why a session can need the operator.

use super::string_enum;

string_enum! {
    /// Why a session needs the operator, the most urgent first.
    pub enum Need {
        /// The agent asks for permission to use a tool.
        Prompt = "prompt",
        /// The agent is showing some other dialog.
        Dialog = "dialog",
        /// The agent was not started, because credentials that it had before are missing.
        Credentials = "credentials",
        /// The shim is too old for its guest, so the agent has no tools.
        Outdated = "outdated",
        /// The model's API failed the agent's turn, or its usage limit is reached.
        Error = "error",
        /// The session has mail, and its process is stopped.
        Stopped = "stopped",
        /// The session has mail, and its screen is not recognised.
        Screen = "screen",
        /// A message to the session is held, or one of its delegations is.
        Held = "held",
        /// A landing that concerns the session is held or blocked.
        Landing = "landing",
        /// The commands in the session's project settings have not been trusted.
        Trust = "trust",
        /// The session's question has been open for a while.
        Question = "question",
        /// The session's delivery was withheld.
        Withheld = "withheld",
        /// The session is idle without having delivered, and was reminded.
        Stalled = "stalled",
        /// The session owes a delivery, and has been left alone for a while since the operator
        /// interrupted it.
        Interrupted = "interrupted",
        /// The session is not reading its mail, and not because it is busy.
        Unread = "unread",
        /// The shim died or never connected, so the agent has no tools.
        Shim = "shim",
    }
}

/// A set of [`Need`]s.
#[derive(Clone, Copy, Default)]
pub(crate) struct NeedSet(u32);

impl NeedSet {
    pub fn contains(self, need: Need) -> bool {
        self.0 & 1 << need as u8 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Need> {
        Need::ALL.iter().copied().filter(move |&need| self.contains(need))
    }
}

impl FromIterator<Need> for NeedSet {
    fn from_iter<I: IntoIterator<Item = Need>>(needs: I) -> Self {
        Self(needs.into_iter().fold(0, |bits, need| bits | 1 << need as u8))
    }
}
