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
    let plugin = profile.plugin_folder(agent, home);
    let mut plans: Vec<FilePlan> = Vec::new();
    for entry in &profile.install {
        let file = locate(entry)?;
        ensure!(
            plans.iter().all(|plan| plan.file != file),
            "[agents.{agent}] has {} twice in `install`; merge the two entries",
            file.display()
        );
        let target = InstallTarget {
            binary: utf8_path(binary)?,
            home: utf8_path(home.path())?,
            plugin: utf8_path(&plugin)?,
            file: utf8_path(&file)?,
            present: &Value::Null,
        };
        let settings = |present: &Value| {
            let expand = |it| profile.expand(it, InstallTarget { present, ..target });
            let settings =
                serde_json::from_str(&entry.settings.as_ref().map(expand).unwrap_or_default());
            let settings = settings.ok().map(|it| match it {
                Value::Array(tables) => tables,
                table => vec![table],
            });
            settings.filter(|tables| tables.iter().all(Value::is_object)).with_context(|| {
                format!(
                    "`install.settings` of [agents.{agent}] is no JSON object, nor a list of them"
                )
            })
        };
        let earlier = receipts.files.get(&file);
        let plan = match &entry.text {
            Some(text) => FilePlan::create(&file, earlier, binary, profile.expand(text, target)),
            None => FilePlan::install(&file, earlier, binary, settings),
        };
        plans.push(plan.with_context(|| unchanged_advice(&file))?);
    }
    home.create()?;
    profile.write_plugin(agent, home, binary)?;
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

    /// Plans a file that is all Recado's. It never replaces text that somebody else has written.
    fn create(file: &Path, earlier: Option<&Receipt>, binary: &Path, text: String) -> Result<Self> {
        let old = disk::read(file)?;
        let is_own = old.as_ref().is_none_or(|old| {
            *old == text || earlier.is_some_and(|it| it.is_applied(file, Some(old)))
        });
        ensure!(is_own, "it has text that Recado did not write, and should be moved away");
        let mut folders = disk::missing_folders(file);
        folders.extend(earlier.iter().flat_map(|receipt| receipt.folders.clone()));
        let receipt = Receipt::of_own_file(binary, &text, folders);
        Self::checked(file, old, Some(text), Some(receipt))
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
        let changes =
            if receipt.as_ref().or(receipts.files.get(&file)).is_some_and(|it| it.is_own_file) {
                let signed = [('-', &old), ('+', &new)].into_iter().filter(|_| old != new);
                let lines = signed.flat_map(|(sign, text)| {
                    text.iter().flat_map(|it| it.lines()).map(move |it| format!("{sign} {it}"))
                });
                lines.collect()
            } else {
                edits::difference(parse(&old)?.value(), parse(&new)?.value())
            };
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
