//! Why an input was refused.

use crate::word::words;

words! {
    /// The error code of a refusal, as callers see it.
    pub enum Code {
        /// The caller cannot be told apart from another session.
        NoIdentity = "no_identity",
        /// No such session, exchange or question, as far as the caller may know.
        NotFound = "not_found",
        /// More than one would fit.
        Ambiguous = "ambiguous",
        /// An argument makes no sense.
        Invalid = "invalid",
        /// The caller's machine may not reach there.
        OutOfReach = "out_of_reach",
        /// The session is archived.
        Archived = "archived",
        /// The exchange or session is not in a state for this.
        WrongState = "wrong_state",
        /// There are too many of something.
        Limit = "limit",
        /// Something is too long.
        TooLarge = "too_large",
        /// Screening flagged the text.
        Withheld = "withheld",
        /// The recipient, or the host, takes no such thing from the caller.
        Refused = "refused",
        /// A setting turns this off.
        Disabled = "disabled",
        /// The same was sent a moment ago.
        Duplicate = "duplicate",
        /// The caller sends too fast.
        RateLimited = "rate_limited",
        /// The recipient has too much unread.
        InboxFull = "inbox_full",
        /// A disk is full.
        NoSpace = "no_space",
        /// Nothing happened, and a retry may work.
        Unavailable = "unavailable",
        /// The call left, but no answer came.
        OutcomeUnknown = "outcome_unknown",
    }
}
