//! Recado in an agent's own settings, so that sessions opened by hand join.
//!
//! | module | job |
//! |---|---|
//! | `receipt` | what was done to a file, and undoing it |
//! | `edits` | merging settings in, taking them out, and telling the difference |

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

/// What has happened to one file.
#[derive(Debug, Serialize)]
pub struct Change {
    /// The file.
    pub file: PathBuf,
    /// A line for each value that came (`+`) or went (`-`).
    pub changes: Vec<String>,
}

/// The binary that `agent`'s own settings run, if all that `install` put there still is.
pub fn installed(home: &Home, agent: &str) -> Option<PathBuf> {
    let receipts = Receipts::load(home, agent).ok()?;
    let holds = |(file, receipt): (&PathBuf, &Receipt)| {
        disk::read(file).is_ok_and(|text| receipt.holds(file, text.as_deref()))
    };
    let last = receipts.files.values().last()?;
    receipts.files.iter().all(holds).then(|| last.binary.clone())
}

/// Adds `binary` to the agent's settings, in place of what an earlier call added. If one file
/// cannot take it, none is touched.
pub fn install(home: &Home, agent: &str, profile: &Profile, binary: &Path) -> Result<Vec<Change>> {
    let mut receipts = Receipts::load(home, agent)?;
    let mut steps: Vec<Step> = Vec::new();
    for entry in &profile.install {
        let file = locate(entry)?;
        ensure!(
            steps.iter().all(|step| step.file != file),
            "[agents.{agent}] has {} twice in `install`; merge the two entries",
            file.display()
        );
        let (binary_text, home, name) = (text(binary)?, text(home.path())?, text(&file)?);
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
        let step = Step::adding(&file, receipts.files.get(&file), binary, settings);
        steps.push(step.with_context(|| untouched(&file))?);
    }
    steps.into_iter().map(|step| step.take(&mut receipts)).collect()
}

/// Takes out all that `install` added for this agent, wherever that was.
pub fn uninstall(home: &Home, agent: &str) -> Result<Vec<Change>> {
    let mut receipts = Receipts::load(home, agent)?;
    let step = |(file, receipt): (&PathBuf, &Receipt)| {
        Step::removing(file, receipt).with_context(|| untouched(file))
    };
    let steps: Vec<_> = receipts.files.iter().map(step).collect::<Result<_>>()?;
    steps.into_iter().map(|step| step.take(&mut receipts)).collect()
}

/// What is about to happen to one file. `None` stands for no file, and for no receipt.
struct Step {
    file: PathBuf,
    old: Option<String>,
    new: Option<String>,
    receipt: Option<Receipt>,
}

impl Step {
    fn adding(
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
        // Ours stay where they are, whatever has been put after them since.
        let mut present = Document::parse(file, old.as_deref())?;
        let wanted = settings(present.value())?;
        let lacks_nothing = edits::merge(&mut present, &wanted).is_ok_and(|it| it.is_empty());
        let is_current = |it: &&Receipt| {
            let is_same = it.edits == edits && it.holds(file, old.as_deref());
            is_same || lacks_nothing && it.binary == binary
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

    fn removing(file: &Path, receipt: &Receipt) -> Result<Self> {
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

    /// A receipt is written before its file and removed after, so nothing of ours is unaccounted for.
    fn take(self, receipts: &mut Receipts) -> Result<Change> {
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

/// Where the agent will look for this file.
fn locate(entry: &Install) -> Result<PathBuf> {
    let named = entry.folder_variable.as_ref().and_then(env::var_os).filter(|it| !it.is_empty());
    let folder = match named.map(PathBuf::from) {
        // Codex resolves its variable, and trusts hooks by the path that results.
        Some(folder) => folder.canonicalize().or_else(|_| path::absolute(folder))?,
        None => env::home_dir().context("there is no home folder; set HOME")?.join(&entry.folder),
    };
    Ok(folder.join(&entry.file))
}

fn text(path: &Path) -> Result<&str> {
    let unfit = || format!("{} is not UTF-8; move it to a path that is", path.display());
    path.to_str().with_context(unfit)
}

fn untouched(file: &Path) -> String {
    format!("nothing was changed; mend {} and try again", file.display())
}
