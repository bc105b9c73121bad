//! Reads and writes session records.

use std::path::{Path, PathBuf};
use std::{fs, io};

use recado_core::SessionId;
use recado_ipc::home::{self, Home};

use crate::record::SessionRecord;

/// The folder of session records.
#[derive(Clone, Debug)]
pub struct Roster(PathBuf);

impl Roster {
    /// The roster in a Recado folder.
    pub fn of(home: &Home) -> Self {
        Self(home.roster())
    }

    /// Every readable record. The host treats the sessions of unreadable ones as lost.
    pub fn records(&self) -> impl Iterator<Item = (SessionId, SessionRecord)> + use<> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|file| file.path());
        paths.filter_map(|path| {
            let id = path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
            Some((id, read(&path)?))
        })
    }

    /// Reads one session's record.
    pub fn record(&self, id: SessionId) -> Option<SessionRecord> {
        read(&self.file(id, "json"))
    }

    /// Atomically replaces a session's record.
    pub fn save(&self, id: SessionId, record: &SessionRecord) -> io::Result<()> {
        home::replace_file_unsynced(&self.file(id, "json"), &serde_json::to_vec(record)?)
    }

    /// Deletes a session's record and its setup log.
    pub fn remove(&self, id: SessionId) {
        for path in [self.file(id, "json"), self.setup_log(id)] {
            let _ = fs::remove_file(path);
        }
    }

    /// The file that `worktree_setup` writes its output to.
    pub fn setup_log(&self, id: SessionId) -> PathBuf {
        self.file(id, "log")
    }

    /// The file with the host's last settings, which are used to interpret hooks while the host is
    /// away.
    pub fn settings(&self) -> PathBuf {
        self.0.join("settings.json")
    }

    fn file(&self, id: SessionId, extension: &str) -> PathBuf {
        self.0.join(format!("{id}.{extension}"))
    }
}

fn read(path: &Path) -> Option<SessionRecord> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
