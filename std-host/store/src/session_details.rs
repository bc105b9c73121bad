//! The JSON column of the `sessions` table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use recado_core::limits::PATH_BYTES;
use recado_core::{ModelChoice, ObjectId, SessionId, Time};
use recado_ipc::requests::{ChangeSize, Export};
use recado_profile::Place;
use recado_text::excerpt::bounded;
use serde::{Deserialize, Serialize};

/// The facts about a session that no rule depends on: how to describe it, and how to launch it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionDetails {
    /// The name of its profile.
    pub agent: String,
    /// For a delegate, its brief's title.
    pub title: Option<String>,
    /// For a proxy session, the name of its machine on the other host.
    pub machine: Option<String>,
    /// Where to launch it the first time.
    pub place: Place,
    /// The folder that its guest reported, or [`WITHHELD`] if screening flagged the path.
    pub folder: Option<String>,
    /// What its project is known by on its machine. It is only compared, and never shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    /// The branch of the worktree that was made for it.
    pub branch: Option<String>,
    /// Whether the source checkout had uncommitted changes, which the worktree lacks.
    pub left_behind: bool,
    /// The operator's first prompt.
    pub prompt: Option<String>,
    /// The operator's extra arguments for the agent.
    pub args: Vec<String>,
    /// Whether its process has ever run, so that the next launch is a resume.
    pub ran: bool,
    /// The agent's own id for its conversation.
    pub conversation: Option<String>,
    /// The agent's own name for its permission mode.
    pub mode: Option<String>,
    /// Its model and reasoning effort.
    #[serde(skip_serializing_if = "ModelDetails::is_empty")]
    pub model: ModelDetails,
    /// The tokens that it and its delegates have used.
    #[serde(skip_serializing_if = "Usage::is_empty")]
    pub usage: Usage,
    /// How its last turn ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<LastTurn>,
    /// Why its last launch failed, if it did.
    pub not_started: Option<String>,
    /// The error in its project's settings file, if there is one.
    pub project_problem: Option<String>,
    /// The needs for which `notify_command` has run, and that are not known to be resolved.
    pub alerted: Vec<String>,
    /// What is known about its worktree and branch.
    #[serde(skip_serializing_if = "WorkDetails::is_empty")]
    pub work: WorkDetails,
}

/// The facts about the worktree and the branch that were made for a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkDetails {
    /// The number of the repository's machine, if the session works on a copy on another one.
    pub origin: Option<u16>,
    /// That machine's description of the copy.
    pub export: Option<Export>,
    /// What the worktree lacks, or why the session has none.
    pub warning: Option<String>,
    /// Its `worktree_setup` as a shell command, in case the session has to run that itself.
    pub setup: Option<String>,
    /// The `.recado.toml` whose `worktree_setup` did not run, because it is not trusted.
    pub untrusted: Option<PathBuf>,
    /// The branch's commit when Recado last looked.
    pub head: Option<ObjectId>,
    /// The size of the change at that commit.
    pub changed: Option<ChangeSize>,
    /// The first few files whose changes the last commit of its worktree left out.
    pub left_out: Vec<String>,
    /// The last two versions of the branch that the operator has looked at, the latest first.
    pub seen: [Option<ObjectId>; 2],
    /// For each warning of a coming conflict, the other session and the files that were named.
    pub warnings: Vec<(SessionId, Vec<String>)>,
    /// Whether git has said that all of that change is in its target.
    pub merged: bool,
    /// Whether the operator has discarded the branch.
    pub discarded: bool,
}

impl WorkDetails {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The text shown in place of a name, a path or an output that screening has flagged.
pub const WITHHELD: &str = "(withheld by screening)";

impl SessionDetails {
    /// Sets the folder to display to `shown`. If that is [`WITHHELD`], the real path is kept in
    /// `place`.
    pub fn set_folder(&mut self, folder: &str, shown: &str) {
        self.folder = Some(shown.to_owned());
        if shown == WITHHELD {
            self.place = Place::Folder(bounded(folder, PATH_BYTES).into());
        }
    }

    /// Returns the folder even if it is withheld. This is for the guest, and must not be shown to
    /// an agent.
    pub fn real_folder(&self) -> Option<&str> {
        match (self.folder.as_deref()?, &self.place) {
            (WITHHELD, Place::Folder(real)) => real.to_str(),
            (folder, _) => Some(folder),
        }
    }
}

/// A session's model and effort, each as `[model, effort]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelDetails {
    /// What it was started with, or was switched to since. A resume gets the same.
    chosen: [Option<String>; 2],
    /// What its current process has reported.
    reported: [Option<String>; 2],
}

fn borrowed([model, effort]: &[Option<String>; 2]) -> ModelChoice<'_> {
    ModelChoice { model: model.as_deref(), effort: effort.as_deref() }
}

impl ModelDetails {
    /// The details of a session that starts with this choice.
    pub fn new(ModelChoice { model, effort }: ModelChoice<'_>) -> Self {
        Self { chosen: [model, effort].map(|it| it.map(String::from)), ..Self::default() }
    }

    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What a launch passes to the agent.
    pub fn chosen(&self) -> ModelChoice<'_> {
        borrowed(&self.chosen)
    }

    /// What the agent has reported.
    pub fn reported(&self) -> ModelChoice<'_> {
        borrowed(&self.reported)
    }

    /// Takes a report. One that differs from the last means that the operator has switched.
    pub fn report(&mut self, ModelChoice { model, effort }: ModelChoice<'_>) {
        let slots = self.chosen.iter_mut().zip(&mut self.reported);
        for ((chosen, reported), new) in slots.zip([model, effort]) {
            let Some(new) = new.filter(|it| ModelChoice::is_valid(it)) else { continue };
            if reported.replace(new.into()).is_some_and(|last| last != new) {
                *chosen = Some(new.into());
            }
        }
    }

    /// Forgets the reports of a process that has ended.
    pub fn forget_reports(&mut self) {
        self.reported = Default::default();
    }
}

/// How a session's last turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastTurn {
    /// What its guest knows the turn by.
    pub token: u64,
    /// When it ended.
    pub ended: Time,
    /// The end of the agent's reply, with secrets masked.
    pub words: String,
}

/// The most conversations of one session whose tokens are kept apart.
const CONVERSATIONS: usize = 16;

/// A session's tokens, from its agent's own records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The session's own, in all its conversations.
    pub own: Option<u64>,
    /// Those of its delegates at any depth, archived or not.
    pub delegates: Option<u64>,
    /// The model of its last reply.
    pub model: Option<String>,
    /// The highest count that was reported for each conversation.
    conversations: BTreeMap<u64, u64>,
}

impl Usage {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Takes a conversation's count, and returns how much that adds to the session's.
    pub fn report(&mut self, conversation: Option<&str>, tokens: u64) -> u64 {
        let key = recado_core::Digest::of(conversation).0;
        if self.conversations.len() == CONVERSATIONS && !self.conversations.contains_key(&key) {
            self.conversations.pop_first();
        }
        let known = self.conversations.entry(key).or_default();
        let added = tokens.saturating_sub(*known);
        *known += added;
        self.own = Some(self.own.unwrap_or_default().saturating_add(added));
        added
    }
}
