//! The text of a JSON or TOML file, edited one key at a time.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::format::{Format, Operation};
use super::json::Json;
use super::toml::Toml;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A settings file that is being edited.
pub struct Document {
    format: &'static dyn Format,
    original: String,
    edited: String,
    value: Value,
}

impl Document {
    /// Parses `text` as TOML if `file` has that extension, or else as JSON. `None` is an empty
    /// table.
    pub fn parse(file: &Path, text: Option<&str>) -> Result<Self> {
        let is_toml = file.extension().is_some_and(|extension| extension == "toml");
        let format: &dyn Format = if is_toml { &Toml } else { &Json };
        let original = text.unwrap_or_default();
        let edited = original.strip_prefix(BYTE_ORDER_MARK).unwrap_or(original).to_owned();
        Ok(Self { format, original: original.into(), value: format.read(&edited)?, edited })
    }

    /// Returns the edited contents as a JSON object.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Applies an operation at the path `keys`. Every parent table must already exist.
    pub fn edit(&mut self, keys: &[String], operation: Operation) -> Result<()> {
        let Some((key, parents)) = keys.split_last() else { return Ok(()) };
        self.edited = self.format.edit(&self.edited, parents, key, operation)?;
        self.value = self.format.read(&self.edited)?;
        Ok(())
    }

    /// Returns the edited text. The format libraries drop byte order marks and CRLF line endings,
    /// so this restores them from the original.
    pub fn text(&self) -> String {
        let body = self.original.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.original);
        let line_end = if body.contains("\r\n") { "\r\n" } else { "\n" };
        let whole: Vec<_> = body.split_inclusive('\n').collect();
        let (old, new): (Vec<_>, Vec<_>) = (body.lines().collect(), self.edited.lines().collect());

        let mut text = self.original[..self.original.len() - body.len()].to_owned();
        for run in capture_diff_slices(Algorithm::Myers, &old, &new) {
            let is_kept = run.tag() == DiffTag::Equal;
            for line in if is_kept { &whole[run.old_range()] } else { &new[run.new_range()] } {
                text.push_str(line);
                if !line.ends_with('\n') {
                    text.push_str(line_end);
                }
            }
        }
        if !body.is_empty() && !body.ends_with('\n') {
            text.truncate(text.trim_end_matches(['\r', '\n']).len());
        }
        text
    }
}
