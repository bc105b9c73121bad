//! The main page's keys. One table decides what a key does, what the footer offers and what `?` lists.

use std::collections::HashSet;

use recado_core::{Need, State};

use super::actions::Action;
use crate::keys::{Hint, hint};

/// What there is to act on.
#[derive(Default)]
pub struct Situation {
    /// The selected need, while its panel has the keys.
    pub need: Option<Need>,
    /// Whether the selected exchange is open, while its panel has the keys.
    pub exchange: Option<bool>,
    /// The state of the selected session.
    pub session: Option<State>,
    /// Whether that session is another host's.
    pub remote: bool,
    /// Whether that exchange is.
    pub read_only: bool,
    /// Whether its other end is listed.
    pub has_other: bool,
    pub any_need: bool,
    pub any_exchange: bool,
    /// Whether there is a question that can be answered from here.
    pub any_question: bool,
    pub has_asker: bool,
    pub on_archive: bool,
    pub filtered: bool,
}

impl Situation {
    fn in_sidebar(&self) -> bool {
        self.need.is_none() && self.exchange.is_none()
    }

    fn is_unarchived(&self) -> bool {
        self.session.is_some_and(|state| state != State::Archived)
    }
}

/// A key, its word in the footer, its line under `?`, what it does, and when. Either text may be empty.
type Binding = (&'static str, &'static str, &'static str, Action, fn(&Situation) -> bool);

/// The first that applies has the key.
#[rustfmt::skip]
const BINDINGS: &[Binding] = &[
    ("enter", "answer", "", Action::Meet, |it| it.need == Some(Need::Question)),
    ("enter", "review", "", Action::Meet, |it| matches!(it.need, Some(Need::Held | Need::Withheld))),
    ("enter", "", "", Action::Decline, |it| it.read_only),
    ("enter", "conversation", "", Action::Converse, |it| it.exchange.is_some()),
    ("enter", "fold", "", Action::FoldArchive, |it| it.on_archive),
    ("enter", "read", "", Action::Read, |it| it.remote || it.session == Some(State::Archived)),
    ("enter", "attach", "attach (ctrl-q returns); open", Action::Attach, |it| it.session.is_some()),
    ("!", "next", "", Action::Next, |it| it.any_need),
    ("a", "", "", Action::Decline, |it| it.read_only || (it.remote && !it.any_question)),
    ("a", "answer", "answer a question", Action::Answer, |it| it.any_question),
    ("b", "go to it", "", Action::GoToOther, |it| it.has_other),
    ("x", "", "", Action::Decline, |it| it.read_only || (it.remote && it.in_sidebar())),
    ("r", "", "", Action::Decline, |it| it.remote),
    ("@", "", "", Action::Decline, |it| it.remote),
    ("x", "cancel", "", Action::Cancel, |it| it.exchange == Some(true)),
    ("r", "resume", "resume; restore", Action::Resume, |it| it.session == Some(State::Ended)),
    ("r", "restore", "", Action::Restore, |it| it.session == Some(State::Archived)),
    ("esc", "back", "", Action::Back, |it| !it.in_sidebar()),
    ("esc", "clear", "", Action::ClearSearch, |it| it.filtered),
    ("m", "message", "write to it; @ mentions a peer", Action::Write, Situation::is_unarchived),
    ("n", "new", "start a session", Action::New, |_| true),
    ("/", "search", "search by name or title", Action::Search, |_| true),
    ("tab", "panel", "next panel", Action::Cycle(1), |it| it.any_need || it.any_exchange),
    ("backtab", "", "", Action::Cycle(-1), |_| true),
    ("b", "asker", "go to the asker; the other end", Action::GoToAsker, |it| it.has_asker),
    ("@", "name", "set or clear its nickname", Action::Name, Situation::is_unarchived),
    ("v", "messages", "read its messages", Action::Read, |it| it.session.is_some()),
    ("x", "archive", "archive; cancel a delegation", Action::Archive, |it| it.in_sidebar() && it.is_unarchived()),
    ("d", "fold", "fold the delegations", Action::FoldDelegations, |it| it.any_exchange),
];

fn applying(situation: &Situation) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(move |(.., applies)| applies(situation))
}

pub fn action(name: &str, situation: &Situation) -> Option<Action> {
    applying(situation).find(|(key, ..)| *key == name).map(|&(_, _, _, action, _)| action)
}

pub fn footer(situation: &Situation) -> Vec<Hint> {
    let mut taken = HashSet::new();
    let first = applying(situation).filter(|(key, ..)| taken.insert(key));
    let worded = first.filter(|(_, word, ..)| !word.is_empty());
    let mut hints: Vec<_> = worded.map(|(key, word, ..)| hint(key, word)).collect();
    hints.push(hint("q", "quit"));
    hints
}

pub fn manual() -> Vec<Hint> {
    let listed = BINDINGS.iter().filter(|(_, _, line, ..)| !line.is_empty());
    listed.map(|(key, _, line, ..)| hint(key, line)).collect()
}
