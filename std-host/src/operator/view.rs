//! What the console draws: the results of [`Watch`](super::Command::Watch) and
//! [`Screen`](super::Command::Screen).
//!
//! Ids are whole, as commands take them. Names have no `@`. Times are milliseconds since the Unix
//! epoch, so nothing here changes merely because time passes. Texts are as their writers gave them,
//! and have yet to be made safe for a terminal.

use recado_core::{Connection, Kind, Mentionable, Need, Standing, State, Status, spelt};
use serde::{Deserialize, Serialize};

use crate::settings::LOCAL;

/// The host at one moment.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Snapshot {
    /// A digest of all the rest, so it means the same to a host that has restarted.
    pub version: u64,
    /// The unarchived ones, oldest first; then those of mirrored hosts; then the latest archived
    /// ones, newest first.
    pub sessions: Vec<Session>,
    /// Whether there are older archived sessions than those.
    pub more_archived: bool,
    /// The most urgent first, and within one reason the oldest.
    pub needs: Vec<Needed>,
    /// The open ones, oldest first; then those that finished lately, newest first; then those of
    /// mirrored hosts.
    pub exchanges: Vec<Exchange>,
    /// Held messages, oldest first; then the latest withheld and expired ones, newest first.
    pub approvals: Vec<Approval>,
    /// `local` first.
    pub machines: Vec<Machine>,
    /// The hosts that this one mirrors, and those that mirror it.
    pub hosts: Vec<Host>,
    /// The names of the profiles that a session can be started with.
    pub agents: Vec<String>,
    /// What is wrong with the settings files, each in a sentence.
    pub problems: Vec<String>,
    /// The newest timeline row. When it changes, so may a conversation or a timeline on show.
    pub seq: u64,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    /// Its nickname, or else its automatic name. On another host, `@HOST` follows.
    pub name: String,
    pub nickname: Option<String>,
    /// The nickname that a mention would give it, if it is of this host, has none and is not archived.
    pub proposal: Option<String>,
    /// Empty if it has none, like `folder`.
    pub title: String,
    pub agent: String,
    pub machine: String,
    /// The other host that it is mirrored from.
    pub host: Option<String>,
    pub folder: String,
    pub branch: Option<String>,
    #[serde(with = "spelt")]
    pub state: State,
    /// The id of the session that delegated to it.
    pub parent: Option<String>,
    pub unread: usize,
}

/// One reason for which a session needs the operator.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Needed {
    pub session: Party,
    #[serde(with = "spelt")]
    pub need: Need,
    /// That need, in words.
    pub reason: String,
    /// The question, the beginning of the message, or the title of the stalled work; may be empty.
    pub text: String,
    /// The question to answer, or the message to approve or deny.
    pub message: Option<String>,
    pub exchange: Option<String>,
}

/// A session, or a sender that is none.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Party {
    /// None for `operator`, `script` and `recado`, and for another host's unlisted session.
    pub id: Option<String>,
    pub name: String,
    pub machine: String,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Exchange {
    pub id: String,
    pub title: String,
    pub request: bool,
    #[serde(with = "spelt")]
    pub status: Status,
    pub asker: Party,
    pub worker: Party,
    /// The other host that one of its ends is on.
    pub host: Option<String>,
    /// Whether it is that host's own affair, which is only seen from here.
    #[serde(default)]
    pub read_only: bool,
    pub branch: Option<String>,
    /// The beginning of the last thing that was said in it.
    pub last: String,
    /// Its open questions, oldest first.
    pub questions: Vec<Question>,
    /// When its status last changed.
    pub since: u64,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    /// A long one is cut, and ends in `…`. `Show` gives the whole.
    pub text: String,
    pub asked: u64,
}

/// A message that goes no further unless the operator approves it. `Show` gives its whole text.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    #[serde(with = "spelt")]
    pub kind: Kind,
    pub from: Party,
    pub to: Party,
    /// Held, withheld or expired.
    #[serde(with = "spelt")]
    pub status: Standing,
    pub reason: String,
    /// Where screening found a hit.
    pub snippet: Option<String>,
    pub preview: String,
    pub files: Vec<String>,
    pub sent: u64,
    pub expires: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    #[serde(with = "spelt")]
    pub state: Connection,
    pub listen: Option<String>,
    pub startable: bool,
    /// The machines that it may reach besides itself. None for all.
    pub reach: Option<Vec<String>>,
    /// How many unarchived sessions it has.
    pub sessions: usize,
}

/// Another Recado.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    /// Whether this host mirrors it. Otherwise it mirrors this one.
    pub mirrored: bool,
    #[serde(with = "spelt")]
    pub state: Connection,
    /// Why its link is down, if that is known.
    pub problem: Option<String>,
    pub version: Option<String>,
    /// How many of its sessions are listed here.
    pub sessions: usize,
}

/// The header of a list of exchanges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The exchanges that are open.
    pub open: usize,
    /// The questions that wait for an answer.
    pub questions: usize,
    /// The deliveries that wait for a verdict.
    pub deliveries: usize,
}

impl Counts {
    pub fn of<'a>(exchanges: impl IntoIterator<Item = &'a Exchange>) -> Self {
        let open = exchanges.into_iter().filter(|it| !it.status.is_final());
        open.fold(Self::default(), |sum, it| Self {
            open: sum.open + 1,
            questions: sum.questions + it.questions.len(),
            deliveries: sum.deliveries + usize::from(it.status == Status::Delivered),
        })
    }
}

impl Snapshot {
    pub fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.iter().find(|session| session.id == id)
    }

    /// What the palette offers for `query` in a message to the session `to`, the best first.
    pub fn mentions(&self, query: &str, to: Option<&str>) -> Vec<&Session> {
        let others = self.sessions.iter().filter(|it| Some(it.id.as_str()) != to);
        let ranked = others.filter_map(|it| Some((it.mentionable().rank(query)?, it)));
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, session)| session).collect()
    }
}

impl Exchange {
    /// Its oldest open question, if that can be answered from here.
    pub fn answerable(&self) -> Option<&Question> {
        self.questions.first().filter(|_| !self.read_only)
    }
}

impl Session {
    /// Where it runs: its machine, or its host, or a machine of that host.
    pub fn place(&self) -> String {
        match &self.host {
            Some(host) if self.machine == LOCAL || self.machine.is_empty() => host.clone(),
            Some(host) => format!("{}@{host}", self.machine),
            None => self.machine.clone(),
        }
    }

    /// The name that a mention spells. If it is the `proposal`, `Name` has to give it first.
    pub fn mention(&self) -> &str {
        self.proposal.as_ref().unwrap_or(&self.name)
    }

    fn mentionable(&self) -> Mentionable<'_> {
        let Self { name, title, state, .. } = self;
        Mentionable { name, proposal: self.proposal.as_deref(), title, state: *state }
    }
}

/// What a session's terminal shows.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Screen {
    /// A digest of all the rest.
    pub version: u64,
    /// From the top, without the blank ones at the end. They hold no control characters.
    pub rows: Vec<Vec<Stretch>>,
    /// Why there is nothing to show, if there is not.
    pub absent: Option<String>,
}

/// Characters in one style.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Stretch {
    pub text: String,
    pub ink: Ink,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Ink {
    pub foreground: Option<Colour>,
    pub background: Option<Colour>,
    pub bold: bool,
    pub dim: bool,
    pub italic: bool,
    pub underline: bool,
    pub reverse: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub enum Colour {
    /// One of the terminal's 256.
    Indexed(u8),
    Rgb(u8, u8, u8),
}
