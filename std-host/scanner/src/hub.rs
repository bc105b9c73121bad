//! A model by its name on a Hugging Face hub. It is fetched once, and kept in the Recado folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use recado_http::variable;
use recado_ipc::home::Home;
use url::Url;

use super::client::{Client, Unsuccessful};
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
        let fetched =
            Repository::named(name, progress).and_then(|mut it| it.fetch(draft.path(), progress));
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
    client: Client,
}

impl Repository {
    fn named(name: &str, progress: Progress) -> Result<Self> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or(ENDPOINT.to_owned());
        let hub = Url::parse(&endpoint).context("HF_ENDPOINT is not a URL")?;
        let mut client = Client::new(progress);
        if let Some(token) = variable("HF_TOKEN") {
            client.authorise(&hub, &token);
        }
        let (name, revision) = name.split_once('@').unwrap_or((name, "main"));
        let revision = revision.replace('/', "%2F");
        let base = format!("{}/{name}/resolve/{revision}", hub.as_str().trim_end_matches('/'));
        Ok(Self { base, client })
    }

    fn fetch(&mut self, into: &Path, progress: Progress) -> Result<()> {
        self.save_needed(CONFIG, into, Progress::Hidden)?;
        self.save_needed(TOKENIZER, into, progress)?;
        self.save_either(TOKENIZER_CONFIG, into, Progress::Hidden)?;
        let prefix = self.save_needed(GRAPH, into, progress)?;
        WEIGHTS.iter().try_for_each(|file| {
            self.save(&format!("{prefix}{file}"), &into.join(file), progress).map(drop)
        })
    }

    fn save_needed(&mut self, file: &str, into: &Path, progress: Progress) -> Result<String> {
        self.save_either(file, into, progress)?.with_context(|| {
            format!(
                "{} has no {file}; check that [scanner] model names a classifier in ONNX form",
                shown(&self.base)
            )
        })
    }

    /// Saves a file from the top folder or from the subfolder, and gives the prefix that it had.
    fn save_either(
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

    /// False if the repository has no such file.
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
        let advice = match error.downcast_ref::<Unsuccessful>().map(|it| it.status.as_u16()) {
            Some(404) => return Ok(false),
            Some(401 | 403) => {
                "check the name, and for a private or gated model run `recado scanner install` \
                 with HF_TOKEN set"
            }
            _ => "check the network or HF_ENDPOINT, and run `recado scanner install`",
        };
        bail!("{} failed ({error:#}); {advice}", shown(&url))
    }
}
