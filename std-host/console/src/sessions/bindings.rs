//! The main page's key bindings. One table drives key handling, the footer and the help dialog.

use std::collections::HashSet;

use recado_core::{Need, State, Status, Verdict};

use super::actions::KeyAction;
use crate::keys::{Hint, hint};

/// The facts about the page that decide which bindings apply.
#[derive(Default)]
pub struct BindingState {
    /// The selected need, if the needs panel has the focus.
    pub need: Option<Need>,
    /// Whether the needs panel has the focus, with or without a need in it.
    pub in_needs: bool,
    /// Whether the selected need is a permission prompt that can be answered from here.
    pub is_answerable_prompt: bool,
    /// The status of the open exchange that is selected, or that the selected session works in.
    pub assignment: Option<Status>,
    /// Whether the selected exchange is open, if the delegations panel has the focus.
    pub exchange: Option<bool>,
    /// The state of the selected session.
    pub session: Option<State>,
    /// Whether the selected session belongs to another host.
    pub remote: bool,
    /// Whether the selected exchange belongs to another host.
    pub read_only: bool,
    /// Whether the selected exchange's other party is a listed session.
    pub has_other_party: bool,
    pub any_need: bool,
    pub any_exchange: bool,
    /// Whether there is a question that can be answered from here.
    pub any_question: bool,
    pub has_asker: bool,
    /// Whether the selected exchange's worker, or else the selected session, has a branch.
    pub has_branch: bool,
    pub on_archive: bool,
    pub filtered: bool,
}

impl BindingState {
    fn in_sidebar(&self) -> bool {
        !self.in_needs && self.exchange.is_none()
    }

    fn is_unarchived(&self) -> bool {
        self.session.is_some_and(|state| state != State::Archived)
    }
}

/// A key, its label in the footer, its description in the help dialog, its action, and when it
/// applies. An empty label or description is not shown.
type Binding = (&'static str, &'static str, &'static str, KeyAction, fn(&BindingState) -> bool);

/// For each key, the first binding that applies wins.
#[rustfmt::skip]
const BINDINGS: &[Binding] = &[
    ("a", "allow", "allow a prompt; answer", KeyAction::Allow, |it| it.is_answerable_prompt),
    ("d", "deny", "deny a prompt; fold", KeyAction::Deny, |it| it.is_answerable_prompt),
    ("D", "say why", "deny, with a reason", KeyAction::DenyWithReason, |it| it.is_answerable_prompt),
    ("enter", "answer", "", KeyAction::OpenNeed, |it| it.need == Some(Need::Question)),
    ("enter", "review", "", KeyAction::OpenNeed, |it| matches!(it.need, Some(Need::Held | Need::Withheld | Need::Landing))),
    ("enter", "", "", KeyAction::RejectReadOnly, |it| it.read_only),
    ("enter", "conversation", "", KeyAction::ShowConversation, |it| it.exchange.is_some()),
    ("enter", "fold", "", KeyAction::ToggleArchive, |it| it.on_archive),
    ("enter", "read", "", KeyAction::ShowMessages, |it| it.remote || it.session == Some(State::Archived)),
    ("enter", "attach", "attach (ctrl-q returns); open", KeyAction::Attach, |it| it.session.is_some()),
    ("!", "next", "", KeyAction::NextNeed, |it| it.any_need),
    ("a", "", "", KeyAction::RejectReadOnly, |it| it.read_only || (it.remote && !it.any_question)),
    ("a", "answer", "", KeyAction::Answer, |it| it.any_question && it.need != Some(Need::Prompt)),
    ("A", "accept", "accept a delivery", KeyAction::Close(Verdict::Accepted), |it| it.assignment == Some(Status::Delivered)),
    ("R", "reject", "reject a delivery", KeyAction::Close(Verdict::Rejected), |it| it.assignment == Some(Status::Delivered)),
    ("s", "steer", "steer a worker", KeyAction::Steer, |it| it.assignment.is_some_and(|it| !it.is_unseen())),
    ("b", "go to it", "", KeyAction::GoToOtherParty, |it| it.has_other_party),
    ("x", "", "", KeyAction::RejectReadOnly, |it| it.read_only || (it.remote && it.in_sidebar())),
    ("r", "", "", KeyAction::RejectReadOnly, |it| it.remote),
    ("@", "", "", KeyAction::RejectReadOnly, |it| it.remote),
    ("x", "cancel", "", KeyAction::Cancel, |it| it.exchange == Some(true)),
    ("r", "resume", "resume; restore", KeyAction::Resume, |it| it.session == Some(State::Ended)),
    ("r", "restore", "", KeyAction::Restore, |it| it.session == Some(State::Archived)),
    ("esc", "back", "", KeyAction::FocusSidebar, |it| !it.in_sidebar()),
    ("esc", "clear", "", KeyAction::ClearSearch, |it| it.filtered),
    ("m", "message", "write to it; @ mentions a peer", KeyAction::Compose, BindingState::is_unarchived),
    ("n", "new", "start a session", KeyAction::NewSession, |_| true),
    ("/", "search", "search by name or title", KeyAction::Search, |_| true),
    ("tab", "panel", "next panel", KeyAction::CycleFocus(1), |it| it.any_need || it.any_exchange),
    ("backtab", "", "", KeyAction::CycleFocus(-1), |_| true),
    ("b", "asker", "go to the asker; the other end", KeyAction::GoToAsker, |it| it.has_asker),
    ("c", "changes", "review its changes", KeyAction::Review, |it| it.has_branch),
    ("@", "name", "set or clear its nickname", KeyAction::SetNickname, BindingState::is_unarchived),
    ("v", "messages", "read its messages", KeyAction::ShowMessages, |it| it.session.is_some()),
    ("x", "archive", "archive; cancel a delegation", KeyAction::Archive, |it| it.in_sidebar() && it.is_unarchived()),
    ("d", "fold", "", KeyAction::ToggleDelegations, |it| it.any_exchange && !it.in_needs),
    ("M", "group", "write to a group", KeyAction::ComposeToGroup, |_| true),
    ("X", "gc", "clean up, as `recado gc`", KeyAction::CollectGarbage, |_| true),
];

fn applicable(state: &BindingState) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(move |(.., applies)| applies(state))
}

pub fn action(name: &str, state: &BindingState) -> Option<KeyAction> {
    applicable(state).find(|(key, ..)| *key == name).map(|&(_, _, _, action, _)| action)
}

pub fn footer(state: &BindingState) -> Vec<Hint> {
    let mut taken = HashSet::new();
    let first = applicable(state).filter(|(key, ..)| taken.insert(key));
    let labelled = first.filter(|(_, label, ..)| !label.is_empty());
    let mut hints: Vec<_> = labelled.map(|(key, label, ..)| hint(key, label)).collect();
    hints.push(hint("q", "quit"));
    hints
}

pub fn help() -> Vec<Hint> {
    let listed = BINDINGS.iter().filter(|(_, _, description, ..)| !description.is_empty());
    listed.map(|(key, _, description, ..)| hint(key, description)).collect()
}
