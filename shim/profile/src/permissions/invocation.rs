//! Where an agent's settings come from, and how their files are read.

use std::path::{Path, PathBuf};

use recado_sys::fs::read_regular;
use serde_json::Value;

use crate::Variables;

/// The size limit for a settings file.
const SETTINGS_BYTES: usize = 4 << 20;

/// Everything that determines an agent's settings.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// The command line, without the program.
    pub arguments: &'a [String],
    /// The environment.
    pub variables: &'a Variables,
    /// The working folder.
    pub folder: &'a Path,
    /// The top folder of the checkout that contains the working folder.
    pub top: Option<&'a Path>,
    /// The top folder of the repository's main checkout.
    pub main: Option<&'a Path>,
}

impl Invocation<'_> {
    /// Reads a variable as a path, relative to the working folder.
    pub(super) fn path(&self, name: &str) -> Option<PathBuf> {
        self.variables.get(name).filter(|value| !value.is_empty()).map(|it| self.folder.join(it))
    }

    pub(super) fn home(&self) -> PathBuf {
        self.path("HOME").or_else(std::env::home_dir).unwrap_or_default()
    }

    /// The folders that may hold project settings, from the checkout's top down to the working
    /// folder.
    pub(super) fn project_folders(&self) -> Vec<&Path> {
        let top = self.top.unwrap_or(self.folder);
        let mut folders: Vec<_> =
            self.folder.ancestors().filter(|it| it.starts_with(top)).collect();
        folders.reverse();
        folders
    }
}

/// Reads a settings file. A missing file gives an empty string. An unreadable one gives the error's
/// text, which then fails to parse.
pub fn read_settings_text(path: &Path) -> String {
    let read = read_regular(path, SETTINGS_BYTES);
    let bytes = read.unwrap_or_else(|cause| Some(cause.to_string().into())).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

/// Parses a JSON file that may have comments. If it does not parse, the result is the error as a
/// JSON string.
pub(super) fn read_settings_json(path: &Path) -> Value {
    parse_settings_json(&read_settings_text(path))
}

/// Like [`read_settings_json`], for the text itself.
pub(super) fn parse_settings_json(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text, &Default::default())
        .unwrap_or_else(|cause| cause.to_string().into())
}

/// The strings in a JSON array.
pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
