//! The guest's session records, one small file for each session, so that killing the guest loses
//! nothing.

use recado_core::{Access, Activity, Class, Halt, Notice, Time, wire};
use recado_sys::process::Process;
use recado_tmux::Pane;
use serde::{Deserialize, Serialize};

/// The saved state of one launch of a session, or of one agent that was opened by hand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionRecord {
    /// The name of the agent's profile.
    pub agent: String,
    /// The launch number.
    pub launch: u32,
    /// The tag of the launch's tmux pane.
    pub tag: String,
    /// Whether the operator started the process, in which case Recado never ends it.
    pub by_hand: bool,
    /// The working folder, once it is ready.
    pub folder: Option<SessionFolder>,
    /// The folder's device and inode, which identify it after a rename.
    pub folder_id: Option<(u64, u64)>,
    /// The process that all of the session's processes run under.
    pub process: Option<Process>,
    /// The tmux pane that shows the agent.
    pub pane: Option<Pane>,
    /// What the agent is doing, as its hooks last reported or its driver has since observed.
    pub activity: Activity,
    /// Whether any of the agent's hooks has run.
    pub heard: bool,
    /// The protocol version that the session's shim is known to speak. Version 1 did not record it.
    pub protocol: u16,
    /// The access that the agent was started with.
    #[serde(with = "recado_profile::optional_access")]
    pub access: Option<Access>,
    /// The mode that the agent was started in, by the name that its hooks use.
    pub first_mode: Option<String>,
    /// The agent's class, if its hooks have reported one.
    pub class: Option<Class>,
    /// The conversation id, if the hooks have reported one.
    pub conversation: Option<String>,
    /// The current permission mode, if the hooks have reported one.
    pub mode: Option<String>,
    /// The model, as the hooks last reported it or else as the command line names it.
    pub model: Option<String>,
    /// The same for the reasoning effort.
    pub effort: Option<String>,
    /// When the last turn ended.
    pub turn_ended: Time,
    /// The last turn whose end a hook reported.
    pub last_turn: Option<LastTurn>,
    /// Whether a hook has reported a turn that has not been seen to end.
    pub in_turn: bool,
    /// Why the last turn ended early, if it did.
    pub halt: Option<Halt>,
    /// When the limit that ended the last turn resets.
    pub resets: Option<Time>,
    /// The number of consecutive turns that an API error has ended.
    pub failures: u8,
    /// The path of the conversation's transcript, if the hooks have reported one.
    pub transcript: Option<String>,
    /// For an agent without screen rules, the checksum of its prompt when it went idle.
    pub prompt: Option<u32>,
    /// The last notice that the agent was given.
    pub noticed: Option<Notice>,
    /// Whether a notice was pasted at the prompt, and has not been seen to leave it.
    pub pasted: bool,
    /// The notice that was pasted. Release 0.1 did not record it, because its notices were all the
    /// same.
    pub pasted_notice: Option<Notice>,
    /// Whether the process is being stopped so that it can be resumed.
    pub suspended: bool,
    /// How the session's process ended.
    pub ending: Option<Ending>,
}

impl SessionRecord {
    /// Whether the launch has not opened a pane yet.
    pub fn is_pending(&self) -> bool {
        self.pane.is_none() && self.process.is_none() && self.ending.is_none()
    }
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastTurn {
    /// When it ended.
    pub ended: Time,
    /// The end of the agent's reply, with secrets masked.
    pub words: String,
    /// Whether the operator has looked at the agent's pane since. `None` until tmux has been asked.
    pub seen: Option<bool>,
}

/// An owned [`wire::Ending`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The process exited, in the way that the text describes.
    Exited(String),
    /// The process was suspended, or went with its tmux server or in a reboot.
    Lost,
    /// The launch failed, for this cause.
    NotStarted(String),
    /// The launch needs credentials that only the operator can supply.
    NoCredentials(String),
}

impl Ending {
    /// Borrows the ending in the form that a report carries.
    pub fn on_wire(&self) -> wire::Ending<'_> {
        match self {
            Self::Exited(how) => wire::Ending::Exited(how),
            Self::Lost => wire::Ending::Lost,
            Self::NotStarted(cause) => wire::Ending::NotStarted(cause),
            Self::NoCredentials(cause) => wire::Ending::NoCredentials(cause),
        }
    }
}

/// The folder that a session works in, once it is ready.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionFolder {
    /// The canonical path.
    pub path: String,
    /// The branch of the worktree that was made.
    pub branch: Option<String>,
    /// Whether the worktree's source had uncommitted changes.
    pub left_behind: bool,
    /// Whether `worktree_setup` was skipped, because an agent could have written what it runs.
    pub setup_skipped: bool,
    /// What the folder lacks, or why it is shared and no worktree.
    pub warning: Option<String>,
}
