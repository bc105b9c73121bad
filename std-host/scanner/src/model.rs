//! A model's files, as Hugging Face's exporters lay them out.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;
use tokenizers::Tokenizer;
use tokenizers::normalizers::Precompiled;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub const GRAPH: &str = "model.onnx";
/// The subfolder for the ONNX files, in a repository that also has other formats.
pub const SUBFOLDER: &str = "onnx";

/// The window of a model that states none. This is BERT's.
const DEFAULT_WINDOW: usize = 512;
/// Architectures whose first position is the one after the padding token's id.
const OFFSET_POSITIONS: [&str; 6] = ["roberta", "camembert", "mpnet", "longformer", "xmod", "luke"];

static BUILT_IN_GRAPH: &[u8] = include_bytes!("../../models/neural/model.onnx");
static BUILT_IN_TOKENIZER: &[u8] = include_bytes!("../../models/neural/tokenizer.json");
static BUILT_IN_CONFIG: &[u8] = include_bytes!("../../models/neural/config.json");

pub enum Graph {
    Bytes(&'static [u8]),
    /// The runtime reads this file itself, because the weights may be in files beside it.
    File(PathBuf),
}

pub struct Files {
    pub graph: Graph,
    config: Cow<'static, [u8]>,
    tokenizer: Cow<'static, [u8]>,
    tokenizer_config: Option<Vec<u8>>,
}

/// What the files say about a model.
pub struct ModelInfo {
    pub config: Value,
    /// The tokenizer, with padding and truncation switched off.
    pub tokenizer: Tokenizer,
    /// The most tokens in one run, special ones included.
    pub window: usize,
    pub padding: u32,
}

impl Files {
    pub fn built_in() -> Self {
        Self {
            graph: Graph::Bytes(BUILT_IN_GRAPH),
            config: BUILT_IN_CONFIG.into(),
            tokenizer: BUILT_IN_TOKENIZER.into(),
            tokenizer_config: None,
        }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let find = |name: &str| {
            let places = [folder.join(name), folder.join(SUBFOLDER).join(name)];
            let found = places.into_iter().find(|path| path.is_file());
            found.with_context(|| format!("it has neither {name} nor {SUBFOLDER}/{name}"))
        };
        let read = |path: PathBuf| {
            fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        Ok(Self {
            graph: Graph::File(find(GRAPH)?),
            config: read(find(CONFIG)?)?.into(),
            tokenizer: read(find(TOKENIZER)?)?.into(),
            tokenizer_config: find(TOKENIZER_CONFIG).ok().map(read).transpose()?,
        })
    }

    pub fn describe(&self) -> Result<ModelInfo> {
        let json = |bytes: &[u8], name| {
            serde_json::from_slice::<Value>(bytes).with_context(|| format!("{name} is not JSON"))
        };
        let config = json(&self.config, CONFIG)?;
        let stated = self.tokenizer_config.as_ref().map(|it| json(it, TOKENIZER_CONFIG));
        let stated = stated.transpose()?.and_then(|it| count(&it["model_max_length"]));
        let mut tokenizer =
            tokenizer(&self.tokenizer).with_context(|| format!("{TOKENIZER} is no tokenizer"))?;

        let truncation = tokenizer.get_truncation().map(|it| it.max_length);
        let window = [positions(&config), stated, truncation].into_iter().flatten().min();
        let padding = tokenizer.get_padding().map(|it| it.pad_id);
        let padding = padding.or(config["pad_token_id"].as_u64().and_then(|it| it.try_into().ok()));
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| anyhow!(error))?;
        // A text that contains a literal `[SEP]` must not end the sequence.
        tokenizer.set_encode_special_tokens(true);
        let (window, padding) = (window.unwrap_or(DEFAULT_WINDOW), padding.unwrap_or_default());
        Ok(ModelInfo { config, tokenizer, window, padding })
    }
}

fn tokenizer(bytes: &[u8]) -> Result<Tokenizer> {
    #[derive(Deserialize)]
    struct Head {
        #[serde(default)]
        normalizer: Value,
    }
    /// `tokenizers` panics on a damaged `Precompiled` normalizer inside a tokenizer, but returns an
    /// error when it is parsed separately.
    fn check(normalizer: &Value) -> Result<()> {
        if normalizer["type"] == "Precompiled" {
            serde_json::from_str::<Precompiled>(&normalizer.to_string())?;
        }
        normalizer["normalizers"].as_array().into_iter().flatten().try_for_each(check)
    }
    check(&serde_json::from_slice::<Head>(bytes)?.normalizer)?;
    Tokenizer::from_bytes(bytes).map_err(|error| anyhow!(error))
}

/// How many tokens the architecture has positions for.
fn positions(config: &Value) -> Option<usize> {
    let keys = ["max_position_embeddings", "n_positions", "max_seq_len"];
    let positions = keys.iter().find_map(|key| count(&config[key]))?;
    let kind = config["model_type"].as_str().unwrap_or_default();
    let is_offset = OFFSET_POSITIONS.iter().any(|name| kind.contains(name));
    let unused = if is_offset { count(&config["pad_token_id"]).unwrap_or(1) + 1 } else { 0 };
    Some(positions.saturating_sub(unused))
}

/// Reads a size. Returns `None` for the 1e30 that stands for "no limit", too.
fn count(value: &Value) -> Option<usize> {
    value.as_u64().and_then(|count| count.try_into().ok())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_window_is_the_least_that_any_file_states() {
        let window = |config: Value, stated: &str| {
            let tokenizer = r#"{"model": {"type": "WordLevel", "vocab": {}, "unk_token": "?"}}"#;
            let files = Files {
                config: config.to_string().into_bytes().into(),
                tokenizer: tokenizer.as_bytes().into(),
                tokenizer_config: Some(format!(r#"{{"model_max_length": {stated}}}"#).into()),
                ..Files::built_in()
            };
            files.describe().unwrap().window
        };
        let unlimited = "1000000000000000019884624838656";
        let roberta = json!({"model_type": "xlm-roberta", "max_position_embeddings": 130});
        assert_eq!(window(json!({"max_position_embeddings": 130}), unlimited), 130);
        assert_eq!(window(roberta.clone(), unlimited), 128);
        assert_eq!(window(roberta, "64"), 64);
        assert_eq!(window(json!({}), unlimited), DEFAULT_WINDOW);
    }

    #[test]
    fn a_damaged_normalizer_is_an_error() {
        let damaged = r#"{"normalizer": {"type": "Precompiled", "precompiled_charsmap": "!"}}"#;
        assert!(tokenizer(damaged.as_bytes()).is_err());
    }
}
