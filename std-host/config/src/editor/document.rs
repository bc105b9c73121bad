//! A settings file's text, changed in one place at a time.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::json::Json;
use super::toml::Toml;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// What can be done at a key.
#[derive(Clone, Copy)]
pub enum Operation<'a> {
    Set(&'a Value),
    Remove,
    /// Adds to the end of the list there.
    Push(&'a Value),
    /// Takes the item at this place from the list there.
    Pull(usize),
}

/// A language that settings are written in.
pub trait Format {
    /// The table that `text` stands for.
    fn read(&self, text: &str) -> Result<Value>;
    /// `text` after an operation on `key`, in the table that `parents` lead to.
    fn edit(&self, text: &str, parents: &[String], key: &str, how: Operation) -> Result<String>;
}

pub struct Document {
    format: &'static dyn Format,
    original: String,
    edited: String,
    value: Value,
}

impl Document {
    /// No text is an empty table.
    pub fn parse(file: &Path, text: Option<&str>) -> Result<Self> {
        let is_toml = file.extension().is_some_and(|extension| extension == "toml");
        let format: &dyn Format = if is_toml { &Toml } else { &Json };
        let original = text.unwrap_or_default();
        let edited = original.strip_prefix(BYTE_ORDER_MARK).unwrap_or(original).to_owned();
        Ok(Self { format, original: original.into(), value: format.read(&edited)?, edited })
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The tables on the way to `keys` have to be there.
    pub fn edit(&mut self, keys: &[String], how: Operation) -> Result<()> {
        let Some((key, parents)) = keys.split_last() else { return Ok(()) };
        self.edited = self.format.edit(&self.edited, parents, key, how)?;
        self.value = self.format.read(&self.edited)?;
        Ok(())
    }

    /// The edited text, with the original's byte order mark and line ends, which editors drop.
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
