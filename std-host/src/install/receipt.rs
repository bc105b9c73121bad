//! Receipts record what `install` did to each file, so that exactly that can be undone. They are
//! kept in the Recado folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use recado_config::editor::{Document, disk};
use recado_ipc::home::Home;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::edits::{self, Edit};

/// What `install` did to one file. The field names are stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    /// The Recado binary that the added settings run.
    pub binary: PathBuf,
    /// The file's text before `install`, if it existed.
    before: Option<String>,
    /// The digest of the file as `install` left it.
    after: String,
    /// The edits to revert if the file has changed since.
    pub edits: Vec<Edit>,
    /// The folders that were created for the file, innermost first.
    pub folders: Vec<PathBuf>,
    /// Whether the whole file is Recado's, as opposed to some settings in it.
    #[serde(default)]
    pub is_own_file: bool,
}

impl Receipt {
    pub fn new(
        binary: &Path,
        before: Option<String>,
        after: &str,
        edits: Vec<Edit>,
        folders: Vec<PathBuf>,
    ) -> Self {
        Self {
            binary: binary.into(),
            before,
            after: digest(after),
            edits,
            folders,
            is_own_file: false,
        }
    }

    pub fn of_own_file(binary: &Path, text: &str, folders: Vec<PathBuf>) -> Self {
        Self { is_own_file: true, ..Self::new(binary, None, text, Vec::new(), folders) }
    }

    /// Whether `text` still has all that was added.
    pub fn is_applied(&self, file: &Path, text: Option<&str>) -> bool {
        if self.is_own_file {
            return text.is_some_and(|text| digest(text) == self.after);
        }
        Document::parse(file, text)
            .is_ok_and(|it| self.edits.iter().all(|e| e.is_applied(it.value())))
    }

    /// Returns `text` without what was added, or `None` if `install` created the file and nothing
    /// else is in it.
    pub fn undo(&self, file: &Path, text: Option<&str>) -> Result<Option<String>> {
        let Some(text) = text else { return Ok(None) };
        if digest(text) == self.after {
            return Ok(self.before.clone());
        }
        ensure!(
            !self.is_own_file,
            "it has been edited since Recado wrote it, and should be moved away"
        );
        let mut document = Document::parse(file, Some(text))?;
        edits::revert(&mut document, &self.edits)?;
        let rest = document.text();
        let is_blank = rest.chars().all(|it| it.is_whitespace() || "{}".contains(it));
        Ok((self.before.is_some() || !is_blank).then_some(rest))
    }
}

/// One agent's receipts, by file.
pub struct Receipts {
    home: Home,
    path: PathBuf,
    pub files: BTreeMap<PathBuf, Receipt>,
}

impl Receipts {
    pub fn load(home: &Home, agent: &str) -> Result<Self> {
        ensure!(!agent.contains('/'), "`{agent}` is not an agent's name");
        let path = home.installs().join(format!("{agent}.json"));
        let read =
            || anyhow::Ok(serde_json::from_str(disk::read(&path)?.as_deref().unwrap_or("{}"))?);
        let files = read().with_context(|| {
            let path = path.display();
            format!("cannot read {path}; remove it, and Recado's entries in {agent}'s settings")
        })?;
        Ok(Self { home: home.clone(), path, files })
    }

    /// Saves or removes a file's receipt, and returns the previous one.
    pub fn put(&mut self, file: &Path, receipt: Option<Receipt>) -> Result<Option<Receipt>> {
        let earlier = match receipt {
            Some(receipt) => self.files.insert(file.into(), receipt),
            None => self.files.remove(file),
        };
        self.home.create()?;
        let text = serde_json::to_string(&self.files)?;
        disk::write(&self.path, Some(&*text).filter(|_| !self.files.is_empty()))?;
        disk::remove_if_empty(&[self.home.installs()]);
        Ok(earlier)
    }
}

fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}
