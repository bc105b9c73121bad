//! A model by its name on a Hugging Face hub. It is fetched once, and kept in the Recado folder.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use recado_shim::home::Home;

use super::download::{self, Progress, shown};
use super::model::{CONFIG, GRAPH, SUBFOLDER, TOKENIZER, TOKENIZER_CONFIG};

/// The hub, unless `HF_ENDPOINT` names another.
const ENDPOINT: &str = "https://huggingface.co";
/// Where a large graph has its weights.
const WEIGHTS: [&str; 2] = ["model.onnx_data", "model.onnx.data"];

/// Whether the model still has to be fetched.
pub fn lacks(home: &Home, name: &str) -> bool {
    !place(home, name).is_dir()
}

/// The model's folder, which is fetched whole or not at all.
pub fn folder(home: &Home, name: &str, progress: Progress) -> Result<PathBuf> {
    let target = place(home, name);
    if !target.is_dir() {
        let draft = super::draft_in(home, &models(home))?;
        let fetched = Repository::named(name).fetch(draft.path(), progress);
        fetched.with_context(|| format!("cannot fetch the model {name}"))?;
        // Another process may have been quicker.
        if let Err(error) = fs::rename(draft.path(), &target)
            && !target.is_dir()
        {
            return Err(error).with_context(|| format!("cannot write {}", target.display()));
        }
    }
    Ok(target)
}

/// A name may also be that of a folder beside the settings.
fn place(home: &Home, name: &str) -> PathBuf {
    let beside = home.path().join(name);
    if beside.is_dir() { beside } else { models(home).join(name.replace('/', "--")) }
}

fn models(home: &Home) -> PathBuf {
    super::own_folder(home).join("models")
}

struct Repository {
    /// The address that a file's path follows.
    base: String,
    token: Option<String>,
}

impl Repository {
    fn named(name: &str) -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let endpoint = variable("HF_ENDPOINT").unwrap_or(ENDPOINT.to_owned());
        let (name, revision) = name.split_once('@').unwrap_or((name, "main"));
        let revision = revision.replace('/', "%2F");
        Self {
            base: format!("{}/{name}/resolve/{revision}", endpoint.trim_end_matches('/')),
            token: variable("HF_TOKEN").map(|token| token.trim().to_owned()),
        }
    }

    fn fetch(&self, into: &Path, progress: Progress) -> Result<()> {
        let either = |file: &str, progress| -> Result<Option<String>> {
            for prefix in [String::new(), format!("{SUBFOLDER}/")] {
                if self.save(&format!("{prefix}{file}"), &into.join(file), progress)? {
                    return Ok(Some(prefix));
                }
            }
            Ok(None)
        };
        let needed = |file, progress| {
            either(file, progress)?.with_context(|| {
                format!(
                    "{} has no {file}; check that [scanner] model names a classifier in ONNX form",
                    shown(&self.base)
                )
            })
        };
        needed(CONFIG, Progress::Hidden)?;
        needed(TOKENIZER, progress)?;
        either(TOKENIZER_CONFIG, Progress::Hidden)?;
        let prefix = needed(GRAPH, progress)?;
        WEIGHTS.iter().try_for_each(|file| {
            self.save(&format!("{prefix}{file}"), &into.join(file), progress).map(drop)
        })
    }

    /// False if the repository has no such file.
    fn save(&self, file: &str, to: &Path, progress: Progress) -> Result<bool> {
        let url = format!("{}/{file}", self.base);
        match download::get(&url, self.token.as_deref()) {
            Ok(response) => download::save(response, to, file, progress)
                .map(|()| true)
                .map_err(|error| anyhow!("{error:#}; `recado scanner install` tries again")),
            Err(ureq::Error::StatusCode(404)) => Ok(false),
            Err(ureq::Error::StatusCode(status @ (401 | 403))) => bail!(
                "{} answered {status}; check the name, and for a private or gated model run \
                 `recado scanner install` with HF_TOKEN set",
                shown(&url)
            ),
            Err(error) => bail!(
                "{} failed ({error}); check the network or HF_ENDPOINT, and run `recado scanner install`",
                shown(&url)
            ),
        }
    }
}
