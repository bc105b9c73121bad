//! Permission prompts: an agent asks whether it may use a tool, and waits.

use minicbor::{Decode, Encode};
use serde::Deserialize;

use super::{PromptId, Span, Time};

/// A permission prompt that is open. It is not stored, because its guest reports it again on each
/// new link. It then gets a new id, so an answer that was meant for the old one is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PermissionPrompt {
    /// The id that the operator answers it by. The host assigns it, so a guest cannot imitate
    /// another machine's.
    pub id: PromptId,
    /// What its guest knows it by.
    pub token: u64,
    /// When the agent asked.
    pub since: Time,
    /// Whether it can be answered.
    pub state: PromptState,
}

/// Whether a permission prompt can be answered. It never becomes `Answerable` again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptState {
    /// The agent's hook waits for the operator's answer.
    Answerable,
    /// Only the agent's own dialog can answer it.
    InTerminal,
    /// The operator's answer is on its way to the guest.
    Answered,
}

/// A guest's description of a permission prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct OpenPrompt<'a> {
    /// Drawn at random for this one request.
    #[n(0)]
    pub token: u64,
    /// How long the agent has waited so far.
    #[n(1)]
    pub waited: Span,
    /// Whether a hook waits for an answer.
    #[n(2)]
    pub answerable: bool,
    /// The name of the tool.
    #[n(3)]
    pub tool: &'a str,
    /// The whole command or edit. Only the operator is shown it.
    #[n(4)]
    pub detail: &'a str,
}
