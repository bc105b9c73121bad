//! The reasons why a message can wait for the operator.

use super::string_enum;

string_enum! {
    /// Why a message waits for the operator.
    pub enum Hold {
        /// The message contains a secret, or attaches a file that is named like one.
        Secret = "secret",
        /// Screening flagged an attached file, or it flagged a text and the recipient's `screening`
        /// is `hold`.
        Flagged = "flagged",
        /// An attached path leaves the sender's folder and goes through a hidden name.
        HiddenPath = "hidden_path",
        /// Too long a chain of messages has led to this one, with no person in between.
        PingPong = "ping_pong",
        /// The brief would start a delegate with more access, or fewer restrictions, than its asker
        /// has.
        Wider = "wider_permissions",
        /// The brief would start a delegate on the host's own machine, for a session on another
        /// machine.
        OntoLocal = "onto_local",
        /// The brief would start a delegate outside its asker's own repository or folder.
        OtherFolder = "other_folder",
        /// The message leaves its machine, and `isolate_machines` is on.
        Isolated = "isolate_machines",
        /// The recipient's `inbound` is `hold`.
        Inbound = "inbound",
        /// Sender and recipient have different permission classes, and `inbound` is unset.
        Class = "permission_class",
    }
}

/// A set of reasons to hold a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HoldSet(u16);

impl HoldSet {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// The reasons in the set, in the order in which [`Hold`] declares them.
    pub fn iter(self) -> impl Iterator<Item = Hold> {
        Hold::ALL.iter().copied().filter(move |&hold| self.0 & 1 << hold as u8 != 0)
    }

    /// This set, plus `hold` if `found` is `true`.
    #[must_use]
    pub fn with(self, hold: Hold, found: bool) -> Self {
        Self(self.0 | u16::from(found) << hold as u8)
    }
}

impl FromIterator<Hold> for HoldSet {
    fn from_iter<I: IntoIterator<Item = Hold>>(holds: I) -> Self {
        holds.into_iter().fold(Self::NONE, |set, hold| set.with(hold, true))
    }
}
