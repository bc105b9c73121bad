//! The `[scanner]` table.

use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;

use super::values::path;

/// The model and runtime for stage two of screening. Relative paths start in the Recado folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [scanner] table")]
pub struct ScannerSettings {
    /// The classifier.
    pub model: Model,
    /// The ONNX Runtime library that runs it.
    pub runtime: Runtime,
}

/// Which classifier to use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum Model {
    /// The model that is compiled into Recado.
    #[default]
    BuiltIn,
    /// The model in this folder.
    Folder(PathBuf),
    /// `OWNER/NAME` or `OWNER/NAME@REVISION` on the model hub, unless a folder has that name.
    Named(String),
}

impl From<String> for Model {
    fn from(text: String) -> Self {
        let is_word = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let text = text.trim();
        let (name, revision) = text.split_once('@').unwrap_or((text, "main"));
        if text.is_empty() {
            Self::BuiltIn
        } else if name.splitn(2, '/').chain(revision.split('/')).all(is_word) {
            Self::Named(text.to_owned())
        } else {
            Self::Folder(path(text))
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn => f.write_str("the built-in model"),
            Self::Folder(path) => write!(f, "the model in {}", path.display()),
            Self::Named(name) => write!(f, "the model {name}"),
        }
    }
}

/// Where to find ONNX Runtime.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum Runtime {
    /// Use the copy that Recado installed, or else the system's.
    #[default]
    Search,
    /// Use no runtime, so that only stage one runs.
    Off,
    /// Use the library at this path, or in this folder.
    At(PathBuf),
}

impl From<String> for Runtime {
    fn from(text: String) -> Self {
        match text.trim() {
            "" => Self::Search,
            word if word.eq_ignore_ascii_case("none") => Self::Off,
            text => Self::At(path(text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_name_goes_to_the_hub() {
        for name in ["acme/guard-v2.1", "acme/guard@refs/pr/3", "guard"] {
            assert_eq!(Model::from(name.to_owned()), Model::Named(name.to_owned()));
        }
        for folder in ["/opt/guard", "./acme/guard", "acme/..", "a/b/c", "my model", "a@../b"] {
            assert_eq!(Model::from(folder.to_owned()), Model::Folder(folder.into()));
        }
    }
}
