//! What the guest keeps on disk, so that killing it loses nothing: one small file a session.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use recado_core::{Access, Activity, Class, Halt, Notice, SessionId, Time, wire};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::tmux::Pane;
use crate::home::{self, Home};
use crate::os::Process;

/// One launch of a session, or one agent that was opened by hand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The name of its profile.
    pub agent: String,
    /// The number of its launch.
    pub launch: u32,
    /// What its pane is tagged with.
    pub tag: String,
    /// Whether the operator started its process, which is then never ours to end.
    pub by_hand: bool,
    /// Where it works, once that is ready.
    pub folder: Option<Folder>,
    /// That folder's device and inode, by which it is known after a rename.
    pub folder_id: Option<(u64, u64)>,
    /// The process that everything of the session runs under.
    pub process: Option<Process>,
    /// Where it shows.
    pub pane: Option<Pane>,
    /// What its hooks last said, unless its screen has corrected that.
    pub activity: Activity,
    /// Whether any of its hooks has run.
    pub heard: bool,
    /// The version of the protocol that its shim is known to speak. Version 1 kept no such record.
    pub protocol: u16,
    /// The access that it was started with, and the mode, as its hooks name that.
    #[serde(with = "crate::profile::optional_word")]
    pub access: Option<Access>,
    pub first_mode: Option<String>,
    /// Its class, if its hooks have said.
    pub class: Option<Class>,
    /// Its conversation, if its hooks have said.
    pub conversation: Option<String>,
    /// Its permission mode, if its hooks have said.
    pub mode: Option<String>,
    /// When its last turn ended.
    pub turn_ended: Time,
    /// Whether a hook has told of a turn, and nothing yet of its end.
    pub in_turn: bool,
    /// Why its last turn ended early, and when the limit that ended it is reset.
    pub halt: Option<Halt>,
    pub resets: Option<Time>,
    /// How many turns in a row an API error has ended.
    pub failures: u8,
    /// The path of its conversation's file, if its hooks have said.
    pub transcript: Option<String>,
    /// With no screen rules, the checksum of its prompt as that was when it went idle.
    pub prompt: Option<u32>,
    /// The last notice that it was given.
    pub noticed: Option<Notice>,
    /// Whether a notice was pasted at its prompt, and not seen to leave it.
    pub pasted: bool,
    /// Which notice that was. Release 0.1 kept no such record, and its notices were all alike.
    pub pasted_notice: Option<Notice>,
    /// Whether its process is being ended so that it can be resumed.
    pub suspended: bool,
    /// How it ended.
    pub ending: Option<Ending>,
}

impl Record {
    /// Whether its launch has not got as far as a pane.
    pub fn is_pending(&self) -> bool {
        self.pane.is_none() && self.process.is_none() && self.ending.is_none()
    }
}

/// A [`wire::Ending`] that owns its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(String),
    Lost,
    NotStarted(String),
    NoCredentials(String),
}

impl Ending {
    pub fn on_wire(&self) -> wire::Ending<'_> {
        match self {
            Self::Exited(how) => wire::Ending::Exited(how),
            Self::Lost => wire::Ending::Lost,
            Self::NotStarted(cause) => wire::Ending::NotStarted(cause),
            Self::NoCredentials(cause) => wire::Ending::NoCredentials(cause),
        }
    }
}

/// The folder of records.
#[derive(Clone, Debug)]
pub struct Roster(PathBuf);

impl Roster {
    pub fn of(home: &Home) -> Self {
        Self(home.roster())
    }

    pub fn create(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)
    }

    /// Every record that can be read. The host takes the sessions of the others for lost.
    pub fn records(&self) -> impl Iterator<Item = (SessionId, Record)> + use<> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|file| file.path());
        paths.filter_map(|path| {
            let id = path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
            Some((id, read(&path)?))
        })
    }

    pub fn record(&self, id: SessionId) -> Option<Record> {
        read(&self.file(id, "json"))
    }

    pub fn save(&self, id: SessionId, record: &Record) -> io::Result<()> {
        home::replace(&self.file(id, "json"), &serde_json::to_vec(record)?)
    }

    pub fn remove(&self, id: SessionId) {
        for path in [self.file(id, "json"), self.setup_log(id)] {
            let _ = fs::remove_file(path);
        }
    }

    /// Where `worktree_setup` writes its output.
    pub fn setup_log(&self, id: SessionId) -> PathBuf {
        self.file(id, "log")
    }

    /// The host's last settings, by which hooks are read while it is away.
    pub fn settings(&self) -> PathBuf {
        self.0.join("settings.json")
    }

    fn file(&self, id: SessionId, extension: &str) -> PathBuf {
        self.0.join(format!("{id}.{extension}"))
    }
}

/// Whether this machine has the session, and none of its hooks has run since its launch.
pub fn is_unheard(home: &Home, session: SessionId) -> bool {
    Roster::of(home).record(session).is_some_and(|record| !record.heard)
}

fn read(path: &Path) -> Option<Record> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
