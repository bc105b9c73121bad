//! Adds Recado to an agent's own settings, so that sessions opened by hand join.
//!
//! | module | job |
//! |---|---|
//! | `receipt` | the record of what was done to a file, for undoing it |
//! | `edits` | merging settings in, reverting that, and listing the differences |

mod edits;
mod receipt;

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use recado_config::editor::{Document, disk};
use recado_ipc::home::Home;
use recado_profile::{Install, InstallTarget, Profile};
use serde::Serialize;
use serde_json::Value;

use self::receipt::{Receipt, Receipts};

/// The changes that were made to one file.
#[derive(Debug, Serialize)]
pub struct Change {
    /// The path of the agent's settings file.
    pub file: PathBuf,
    /// A line for each value that was added (`+`) or removed (`-`).
    pub changes: Vec<String>,
}

/// Returns the Recado binary that `agent`'s settings run, if they still have all that [`install`]
/// added.
pub fn installed(home: &Home, agent: &str) -> Option<PathBuf> {
    let receipts = Receipts::load(home, agent).ok()?;
    let is_applied = |(file, receipt): (&PathBuf, &Receipt)| {
        disk::read(file).is_ok_and(|text| receipt.is_applied(file, text.as_deref()))
    };
    let last = receipts.files.values().last()?;
    receipts.files.iter().all(is_applied).then(|| last.binary.clone())
}

/// Adds `binary` to the agent's settings, replacing what an earlier call added. All files are
/// checked first, so if one cannot be edited, none is changed.
pub fn install(home: &Home, agent: &str, profile: &Profile, binary: &Path) -> Result<Vec<Change>> {
    let mut receipts = Receipts::load(home, agent)?;
    let mut plans: Vec<FilePlan> = Vec::new();
    for entry in &profile.install {
        let file = locate(entry)?;
        ensure!(
            plans.iter().all(|plan| plan.file != file),
            "[agents.{agent}] has {} twice in `install`; merge the two entries",
            file.display()
        );
        let (binary_text, home, name) =
            (utf8_path(binary)?, utf8_path(home.path())?, utf8_path(&file)?);
        let settings = |present: &Value| {
            let target = InstallTarget { binary: binary_text, home, file: name, present };
            let settings = profile.settings(entry, target).ok().map(|it| match it {
                Value::Array(tables) => tables,
                table => vec![table],
            });
            settings.filter(|tables| tables.iter().all(Value::is_object)).with_context(|| {
                format!(
                    "`install.settings` of [agents.{agent}] is no JSON object, nor a list of them"
                )
            })
        };
        let plan = FilePlan::install(&file, receipts.files.get(&file), binary, settings);
        plans.push(plan.with_context(|| unchanged_advice(&file))?);
    }
    plans.into_iter().map(|plan| plan.apply(&mut receipts)).collect()
}

/// Removes all that [`install`] added for this agent, from the files that its receipts name.
pub fn uninstall(home: &Home, agent: &str) -> Result<Vec<Change>> {
    let mut receipts = Receipts::load(home, agent)?;
    let plan = |(file, receipt): (&PathBuf, &Receipt)| {
        FilePlan::uninstall(file, receipt).with_context(|| unchanged_advice(file))
    };
    let plans: Vec<_> = receipts.files.iter().map(plan).collect::<Result<_>>()?;
    plans.into_iter().map(|plan| plan.apply(&mut receipts)).collect()
}

/// A planned change to one file. `None` means that the file, or its receipt, does not exist.
struct FilePlan {
    file: PathBuf,
    old: Option<String>,
    new: Option<String>,
    receipt: Option<Receipt>,
}

impl FilePlan {
    fn install(
        file: &Path,
        earlier: Option<&Receipt>,
        binary: &Path,
        settings: impl Fn(&Value) -> Result<Vec<Value>>,
    ) -> Result<Self> {
        let old = disk::read(file)?;
        let before = match earlier {
            Some(receipt) => receipt.undo(file, old.as_deref())?,
            None => old.clone(),
        };
        let mut document = Document::parse(file, before.as_deref())?;
        let wanted = settings(document.value())?;
        let edits = edits::merge(&mut document, &wanted)?;
        // If the earlier entries are still current, the file is left alone, so that they are not
        // moved behind entries that the user added later.
        let mut present = Document::parse(file, old.as_deref())?;
        let wanted = settings(present.value())?;
        let is_complete = edits::merge(&mut present, &wanted).is_ok_and(|it| it.is_empty());
        let is_current = |it: &&Receipt| {
            let is_same = it.edits == edits && it.is_applied(file, old.as_deref());
            is_same || is_complete && it.binary == binary
        };
        if let Some(receipt) = earlier.filter(is_current).cloned() {
            return Self::checked(file, old.clone(), old, Some(receipt));
        }
        let after = document.text();
        let mut folders = disk::missing_folders(file);
        folders.extend(earlier.iter().flat_map(|receipt| receipt.folders.clone()));
        let receipt = Receipt::new(binary, before, &after, edits, folders);
        Self::checked(file, old, Some(after), Some(receipt))
    }

    fn uninstall(file: &Path, receipt: &Receipt) -> Result<Self> {
        let old = disk::read(file)?;
        let new = receipt.undo(file, old.as_deref())?;
        Self::checked(file, old, new, None)
    }

    fn checked(
        file: &Path,
        old: Option<String>,
        new: Option<String>,
        receipt: Option<Receipt>,
    ) -> Result<Self> {
        ensure!(old == new || !disk::is_read_only(file), "it is read-only");
        Ok(Self { file: file.into(), old, new, receipt })
    }

    /// Writes the change. A receipt is saved before its file is written and removed only
    /// afterwards, so a crash leaves no edit unrecorded.
    fn apply(self, receipts: &mut Receipts) -> Result<Change> {
        let Self { file, old, new, receipt } = self;
        let parse = |text: &Option<String>| Document::parse(&file, text.as_deref());
        let changes = edits::difference(parse(&old)?.value(), parse(&new)?.value());
        let write = || if old == new { Ok(()) } else { disk::write(&file, new.as_deref()) };
        if receipt.is_some() {
            let earlier = receipts.put(&file, receipt)?;
            write().inspect_err(|_| drop(receipts.put(&file, earlier)))?;
        } else {
            write()?;
            if let Some(receipt) = receipts.put(&file, None)? {
                disk::remove_if_empty(&receipt.folders);
            }
        }
        Ok(Change { file, changes })
    }
}

/// Returns the path at which the agent looks for this file.
fn locate(entry: &Install) -> Result<PathBuf> {
    let named = entry.folder_variable.as_ref().and_then(env::var_os).filter(|it| !it.is_empty());
    let folder = match named.map(PathBuf::from) {
        // Codex canonicalizes the folder in its variable, and trusts hooks by the resulting path.
        Some(folder) => folder.canonicalize().or_else(|_| path::absolute(folder))?,
        None => env::home_dir().context("there is no home folder; set HOME")?.join(&entry.folder),
    };
    Ok(folder.join(&entry.file))
}

fn utf8_path(path: &Path) -> Result<&str> {
    let not_utf8 = || format!("{} is not UTF-8; move it to a path that is", path.display());
    path.to_str().with_context(not_utf8)
}

fn unchanged_advice(file: &Path) -> String {
    format!("nothing was changed; fix {} and try again", file.display())
}
