//! Stage two of screening: a neural classifier, and everything that it needs in order to run.
//!
//! Without ONNX Runtime, stage one works alone, and Recado says so. But a runtime or model that the
//! operator has installed or configured must work. If it does not, the scanner is broken, and no
//! message is relayed.
//!
//! | module | job |
//! |---|---|
//! | `runtime` | finds and loads ONNX Runtime |
//! | `wheel` | installs ONNX Runtime from its Python wheel |
//! | `hub` | fetches a model by name |
//! | `client` | makes HTTP requests for those two, with credentials, redirects and retries |
//! | `download` | saves a response, and shows the progress |
//! | `model` | reads a model's files, built in or from a folder |
//! | `labels` | works out which of a model's outputs mean an injection |
//! | `classifier` | scores a passage, with a sliding window |
//! | `background` | loads and reloads a running host's classifier without blocking it |

mod background;
mod classifier;
mod client;
mod download;
mod hub;
mod labels;
mod model;
mod runtime;
mod wheel;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, bail};
use recado_api::ScannerState;
use recado_config::{Model, ScannerSettings};
use recado_ipc::home::Home;
use recado_screening::{Classifier, Screener};

pub use self::background::Scanner;
use self::classifier::OnnxClassifier;
pub use self::download::Progress;
use self::model::Files;
pub use self::runtime::forbid_telemetry;
use self::runtime::{Library, SearchResult};
pub use self::wheel::{Wheel, install};

const NOT_FOUND: &str = "ONNX Runtime was not found";
/// The name prefix of the temporary folder that holds an unfinished download.
const TEMP_PREFIX: &str = ".draft";
/// The age from which such a folder is taken to be abandoned.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// The outcome of an attempt to load stage two.
pub struct LoadOutcome {
    /// Whether stage two works, and if not, why.
    pub state: ScannerState,
    /// Present if the state is `Ready`.
    pub classifier: Option<Arc<dyn Classifier>>,
}

impl LoadOutcome {
    /// Sets the screener's stage two, or marks it as broken.
    pub fn apply_to(&self, screener: &Screener) {
        match &self.state {
            ScannerState::Broken(cause) => screener.set_broken(stage_two_error(cause)),
            _ => screener.set_classifier(self.classifier.clone()),
        }
    }
}

impl From<ScannerState> for LoadOutcome {
    fn from(state: ScannerState) -> Self {
        Self { state, classifier: None }
    }
}

/// Loads the runtime and the model. A model from a hub is fetched first, unless it is cached.
pub fn load(home: &Home, settings: &ScannerSettings, progress: Progress) -> LoadOutcome {
    let outcome = match runtime::find(home, &settings.runtime) {
        Ok(SearchResult::Libraries(libraries)) => {
            load_with_runtime(home, settings, &libraries, progress)
        }
        Ok(SearchResult::Off) => without_runtime(settings, ScannerState::Off),
        Ok(SearchResult::Nothing) => {
            without_runtime(settings, ScannerState::Absent(NOT_FOUND.to_owned()))
        }
        Err(error) => Err(error),
    };
    outcome.unwrap_or_else(|error| ScannerState::Broken(format!("{error:#}")).into())
}

/// Whether there is a library to load, in which case [`load`] may be slow.
fn has_runtime(home: &Home, settings: &ScannerSettings) -> bool {
    matches!(runtime::find(home, &settings.runtime), Ok(SearchResult::Libraries(_)))
}

/// Whether [`load`] would download the model.
pub fn must_fetch(home: &Home, settings: &ScannerSettings) -> bool {
    matches!(&settings.model, Model::Named(name) if hub::needs_fetching(home, name))
}

fn without_runtime(settings: &ScannerSettings, state: ScannerState) -> Result<LoadOutcome> {
    match (&settings.model, &state) {
        (Model::BuiltIn, _) => Ok(state.into()),
        (model, ScannerState::Absent(why)) => bail!(
            "{model} cannot run, since {why}; run `recado scanner install`, or remove [scanner] model"
        ),
        (model, _) => bail!(r#"{model} cannot run with [scanner] runtime = "none"; remove either"#),
    }
}

fn load_with_runtime(
    home: &Home,
    settings: &ScannerSettings,
    libraries: &[Library],
    progress: Progress,
) -> Result<LoadOutcome> {
    let runtime = match runtime::load_first(libraries) {
        Ok(runtime) => runtime,
        // A library that merely happens to be on the system may be too old, which does not make the
        // scanner broken.
        Err(error) if libraries.iter().all(|library| library.advice.is_none()) => {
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
    let classifier = files.and_then(|files| OnnxClassifier::new(&runtime.environment, files));
    let classifier = classifier.map_err(|error| {
        let advice = match (model, &folder) {
            (Model::Named(_), Some(folder)) if folder.starts_with(home.scanner()) => {
                format!("remove {} to fetch it again, or change [scanner] model", folder.display())
            }
            (Model::BuiltIn, _) => "try the runtime of `recado scanner install`".to_owned(),
            _ => "repair it, or change [scanner] model".to_owned(),
        };
        anyhow::anyhow!("{model} cannot be used ({error:#}); {advice}")
    })?;
    let mut summary = format!("{model} on {}", runtime.path.display());
    if let Some(wanted) =
        libraries.first().filter(|it| it.advice.is_some() && it.path != runtime.path)
    {
        summary += &format!(" (`recado restart` changes to {})", wanted.path.display());
    }
    Ok(LoadOutcome { state: ScannerState::Ready(summary), classifier: Some(Arc::new(classifier)) })
}

/// A one-line warning that there is no runtime, unless the operator has switched the search off.
pub fn notice(state: &ScannerState) -> Option<String> {
    let is_unexpected = matches!(state, ScannerState::Absent(_)) && runtime::is_searched();
    is_unexpected.then(|| format!("screening runs {state}"))
}

/// Returns the [`notice`] only once for each Recado folder.
pub fn first_notice(home: &Home, state: &ScannerState) -> Option<String> {
    let marker = home.path().join("scanner.told");
    // If the marker cannot be written, the notice is repeated.
    notice(state).filter(|_| !marker.exists()).inspect(|_| _ = fs::write(&marker, ""))
}

fn stage_two_error(cause: impl fmt::Display) -> recado_screening::Error {
    recado_screening::Error { stage: "neural", cause: cause.to_string() }
}

/// Creates a temporary folder inside `folder`, from which a finished download can be renamed into
/// place.
fn temp_folder_in(home: &Home, folder: &Path) -> Result<tempfile::TempDir> {
    home.create()?;
    // A process that was killed leaves its temporary folder behind, and that may be large.
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(TEMP_PREFIX)
            && age > Some(ABANDONED_AFTER)
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(TEMP_PREFIX).tempdir_in(folder))
        .with_context(|| format!("cannot write in {}", folder.display()))
}
