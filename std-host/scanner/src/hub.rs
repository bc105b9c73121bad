//! Fetches a model by name from a Hugging Face hub, and caches it in the Recado folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use recado_http::variable;
use recado_ipc::home::Home;
use url::Url;

use super::client::{Client, StatusError};
use super::download::{self, Progress, without_credentials};
use super::model::{CONFIG, GRAPH, SUBFOLDER, TOKENIZER, TOKENIZER_CONFIG};

/// The hub, unless `HF_ENDPOINT` names another.
const ENDPOINT: &str = "https://huggingface.co";
/// The files in which a large graph may keep its weights.
const WEIGHTS: [&str; 2] = ["model.onnx_data", "model.onnx.data"];

/// Whether the model still has to be fetched.
pub fn needs_fetching(home: &Home, name: &str) -> bool {
    !model_path(home, name).is_dir()
}

/// Returns the model's folder, and fetches it first if need be. The folder appears atomically.
pub fn folder(home: &Home, name: &str, progress: Progress) -> Result<PathBuf> {
    let target = model_path(home, name);
    if !target.is_dir() {
        let temp = super::temp_folder_in(home, &cache_folder(home))?;
        let fetched =
            Repository::new(name, progress).and_then(|mut it| it.fetch(temp.path(), progress));
        fetched.with_context(|| format!("cannot fetch the model {name}"))?;
        // Another process may have fetched the same model meanwhile.
        if let Err(error) = fs::rename(temp.path(), &target)
            && !target.is_dir()
        {
            return Err(error).with_context(|| format!("cannot write {}", target.display()));
        }
    }
    Ok(target)
}

/// Where the model is kept. A folder of that name beside the settings takes precedence over the
/// cache.
fn model_path(home: &Home, name: &str) -> PathBuf {
    let beside = home.path().join(name);
    if beside.is_dir() { beside } else { cache_folder(home).join(name.replace('/', "--")) }
}

fn cache_folder(home: &Home) -> PathBuf {
    home.scanner().join("models")
}

struct Repository {
    /// The URL that a file's path is appended to.
    base: String,
    client: Client,
}

impl Repository {
    fn new(name: &str, progress: Progress) -> Result<Self> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or(ENDPOINT.to_owned());
        let hub = Url::parse(&endpoint).context("HF_ENDPOINT is not a URL")?;
        let mut client = Client::new(progress);
        if let Some(token) = variable("HF_TOKEN") {
            client.add_token(&hub, &token);
        }
        let (name, revision) = name.split_once('@').unwrap_or((name, "main"));
        let revision = revision.replace('/', "%2F");
        let base = format!("{}/{name}/resolve/{revision}", hub.as_str().trim_end_matches('/'));
        Ok(Self { base, client })
    }

    fn fetch(&mut self, into: &Path, progress: Progress) -> Result<()> {
        self.save_required(CONFIG, into, Progress::Hidden)?;
        self.save_required(TOKENIZER, into, progress)?;
        self.save_optional(TOKENIZER_CONFIG, into, Progress::Hidden)?;
        let prefix = self.save_required(GRAPH, into, progress)?;
        WEIGHTS.iter().try_for_each(|file| {
            self.save(&format!("{prefix}{file}"), &into.join(file), progress).map(drop)
        })
    }

    fn save_required(&mut self, file: &str, into: &Path, progress: Progress) -> Result<String> {
        self.save_optional(file, into, progress)?.with_context(|| {
            format!(
                "{} has no {file}; check that [scanner] model names a classifier in ONNX form",
                without_credentials(&self.base)
            )
        })
    }

    /// Saves a file from the repository's top folder or its subfolder. Returns the path prefix
    /// under which it was found.
    fn save_optional(
        &mut self,
        file: &str,
        into: &Path,
        progress: Progress,
    ) -> Result<Option<String>> {
        for prefix in [String::new(), format!("{SUBFOLDER}/")] {
            if self.save(&format!("{prefix}{file}"), &into.join(file), progress)? {
                return Ok(Some(prefix));
            }
        }
        Ok(None)
    }

    /// Saves one file. Returns false if the repository has no such file.
    fn save(&mut self, file: &str, to: &Path, progress: Progress) -> Result<bool> {
        let url = format!("{}/{file}", self.base);
        let error = match self.client.get(url.parse()?) {
            Ok((_, response)) => {
                return download::save(response, to, file, progress)
                    .map(|()| true)
                    .map_err(|error| anyhow!("{error:#}; `recado scanner install` tries again"));
            }
            Err(error) => error,
        };
        let advice = match error.downcast_ref::<StatusError>().map(|it| it.status.as_u16()) {
            Some(404) => return Ok(false),
            Some(401 | 403) => {
                "check the name, and for a private or gated model run `recado scanner install` \
                 with HF_TOKEN set"
            }
            _ => "check the network or HF_ENDPOINT, and run `recado scanner install`",
        };
        bail!("{} failed ({error:#}); {advice}", without_credentials(&url))
    }
}
