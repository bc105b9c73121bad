//! Stage two of screening: a neural classifier, and all that it needs in order to run.
//!
//! Without ONNX Runtime stage one works alone, and Recado says so. But what the operator has
//! installed or named must work: if it does not, the scanner is broken, and nothing is relayed.
//!
//! | module | job |
//! |---|---|
//! | `runtime` | finding and loading ONNX Runtime |
//! | `wheel` | installing it |
//! | `hub` | fetching a model by its name |
//! | `client` | HTTP for those two: credentials, redirects and retries |
//! | `download` | saving a response, and showing its progress |
//! | `model` | a model's files, built in or in a folder |
//! | `labels` | which of its outputs mean an injection |
//! | `classifier` | a passage's score, window by window |
//! | `live` | keeping a host's screener supplied, in the background |

mod classifier;
mod client;
mod download;
mod hub;
mod labels;
mod live;
mod model;
mod runtime;
mod wheel;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, bail};
use recado_api::ScannerState;
use recado_ipc::home::Home;

use self::classifier::Classifier;
pub use self::download::Progress;
pub use self::live::Scanner;
use self::model::Files;
pub use self::runtime::forbid_telemetry;
use self::runtime::{Found, Library};
pub use self::wheel::{Wheel, install};
use recado_config::{Model, ScannerSettings};
use recado_screening::{Judge, Screener};

const NOT_FOUND: &str = "ONNX Runtime was not found";
/// How the name of an unfinished download begins, and the age from which nobody works on it.
const DRAFT: &str = ".draft";
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// The outcome of trying to bring stage two up.
pub struct Opened {
    pub state: ScannerState,
    /// There if the state is `Ready`.
    pub judge: Option<Arc<dyn Judge>>,
}

impl Opened {
    /// Has `screener` work with it.
    pub fn supply(&self, screener: &Screener) {
        match &self.state {
            ScannerState::Broken(cause) => screener.set_broken(failure(cause)),
            _ => screener.set_judge(self.judge.clone()),
        }
    }
}

impl From<ScannerState> for Opened {
    fn from(state: ScannerState) -> Self {
        Self { state, judge: None }
    }
}

/// Loads the runtime and the model, which is fetched first if it is a hub's and not here yet.
pub fn open(home: &Home, settings: &ScannerSettings, progress: Progress) -> Opened {
    let opened = match runtime::find(home, &settings.runtime) {
        Ok(Found::Libraries(libraries)) => load(home, settings, &libraries, progress),
        Ok(Found::Off) => without_runtime(settings, ScannerState::Off),
        Ok(Found::Nothing) => without_runtime(settings, ScannerState::Absent(NOT_FOUND.to_owned())),
        Err(error) => Err(error),
    };
    opened.unwrap_or_else(|error| ScannerState::Broken(format!("{error:#}")).into())
}

/// Whether [`open`] may take its time.
fn is_slow(home: &Home, settings: &ScannerSettings) -> bool {
    matches!(runtime::find(home, &settings.runtime), Ok(Found::Libraries(_)))
}

/// Whether [`open`] would download the model.
pub fn must_fetch(home: &Home, settings: &ScannerSettings) -> bool {
    matches!(&settings.model, Model::Named(name) if hub::lacks(home, name))
}

fn without_runtime(settings: &ScannerSettings, state: ScannerState) -> Result<Opened> {
    match (&settings.model, &state) {
        (Model::BuiltIn, _) => Ok(state.into()),
        (model, ScannerState::Absent(why)) => bail!(
            "{model} cannot run, since {why}; run `recado scanner install`, or remove [scanner] model"
        ),
        (model, _) => bail!(r#"{model} cannot run with [scanner] runtime = "none"; remove either"#),
    }
}

fn load(
    home: &Home,
    settings: &ScannerSettings,
    libraries: &[Library],
    progress: Progress,
) -> Result<Opened> {
    let runtime = match runtime::load_first(libraries) {
        Ok(runtime) => runtime,
        // The system's was not put there for Recado, and may be too old for it.
        Err(error) if libraries.iter().all(|library| library.remedy.is_none()) => {
            return without_runtime(settings, ScannerState::Absent(format!("{error:#}")));
        }
        Err(error) => return Err(error),
    };
    let model = &settings.model;
    let folder = match model {
        Model::BuiltIn => None,
        Model::Folder(path) => Some(home.path().join(path)),
        Model::Named(name) => Some(hub::folder(home, name, progress)?),
    };
    let files = folder.as_deref().map_or(Ok(Files::built_in()), Files::read);
    let classifier = files.and_then(|files| Classifier::new(&runtime.environment, files));
    let classifier = classifier.map_err(|error| {
        let remedy = match (model, &folder) {
            (Model::Named(_), Some(folder)) if folder.starts_with(own_folder(home)) => {
                format!("remove {} to fetch it again, or change [scanner] model", folder.display())
            }
            (Model::BuiltIn, _) => "try the runtime of `recado scanner install`".to_owned(),
            _ => "mend it, or change [scanner] model".to_owned(),
        };
        anyhow::anyhow!("{model} cannot be used ({error:#}); {remedy}")
    })?;
    let mut summary = format!("{model} on {}", runtime.path.display());
    if let Some(wanted) =
        libraries.first().filter(|it| it.remedy.is_some() && it.path != runtime.path)
    {
        summary += &format!(" (`recado restart` changes to {})", wanted.path.display());
    }
    Ok(Opened { state: ScannerState::Ready(summary), judge: Some(Arc::new(classifier)) })
}

/// Says in one line that there is no runtime, unless the operator has switched the search off.
pub fn notice(state: &ScannerState) -> Option<String> {
    let unasked = matches!(state, ScannerState::Absent(_)) && runtime::is_searched();
    unasked.then(|| format!("screening runs {state}"))
}

/// The [`notice`], if it has not been given for this folder's host before.
pub fn first_notice(home: &Home, state: &ScannerState) -> Option<String> {
    let told = home.path().join("scanner.told");
    // Where this cannot be written, it is said again.
    notice(state).filter(|_| !told.exists()).inspect(|_| _ = fs::write(&told, ""))
}

fn failure(cause: impl fmt::Display) -> recado_screening::Error {
    recado_screening::Error { stage: "neural", cause: cause.to_string() }
}

/// Where all that is installed or fetched lies.
fn own_folder(home: &Home) -> PathBuf {
    home.scanner()
}

/// A place beside `folder`'s other contents for what is not whole yet. Dropping it removes it.
fn draft_in(home: &Home, folder: &Path) -> Result<tempfile::TempDir> {
    home.create()?;
    // A process that was killed leaves its draft, which may be large.
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(DRAFT) && age > Some(ABANDONED) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(DRAFT).tempdir_in(folder))
        .with_context(|| format!("cannot write in {}", folder.display()))
}
