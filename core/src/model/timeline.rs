//! The rows of the timeline, which records every message and every decision on it.

use super::{
    Call, Cause, Class, Code, Envelope, Hold, Landing, MachineId, Party, PermissionPrompt, Refusal,
    SessionId, string_enum,
};

string_enum! {
    /// What was decided about a message or a landing.
    pub enum Decision {
        /// The recipient can read the message.
        Relayed = "relayed",
        /// Screening stopped the message.
        Withheld = "withheld",
        /// The message waits for the operator.
        Held = "held",
        /// The operator, or a change of settings, released the message.
        Approved = "approved",
        /// The operator denied the message.
        Denied = "denied",
        /// The message's time ran out before it was relayed.
        Expired = "expired",
        /// A check failed.
        Refused = "refused",
        /// A landing has moved its target.
        Landed = "landed",
        /// A landing has ended without moving its target, and was not denied.
        Failed = "failed",
    }
}

/// The reason for a [`Decision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason<'a> {
    /// Screening flagged the message, but was set only to log, or the operator approved it.
    Flagged,
    /// The message is held for this reason.
    Held(Hold),
    /// This peer holds the message for a reason of its own, or its operator has approved it late.
    OnPeer(MachineId),
    /// The operator trusts the sender with this recipient from now on.
    Always,
    /// The reason for the hold no longer applies.
    Settings,
    /// The message's exchange ended.
    Withdrawn,
    /// The message ends an exchange that its recipient never saw, so it is not shown either.
    Unseen,
    /// The message was rejected for this cause.
    Cause(Cause<'a>),
}

/// One row of the timeline.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a> {
    /// A decision on a message that was accepted.
    Message(&'a Envelope, Decision, Option<Reason<'a>>),
    /// A send by this caller, on this machine, was refused. The session is its recipient, if it
    /// named one.
    Refusal(Party, MachineId, &'a Call<'a>, Option<SessionId>, Refusal),
    /// This many more of the caller's sends were refused with this code.
    Refusals(Party, MachineId, Code, u16),
    /// A landing has entered its current status.
    Landing(&'a Landing, Decision),
    /// The operator has allowed or denied this session's permission prompt.
    Prompt(SessionId, PermissionPrompt, Decision),
    /// A session went from one permission class to another.
    Class(SessionId, MachineId, Class, Class),
    /// A session changed its class this many more times, and now has this one.
    ClassChanges(SessionId, MachineId, u16, Class),
}
