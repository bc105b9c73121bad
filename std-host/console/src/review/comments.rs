//! The operator's comments on one branch, which go to its author together.

use std::collections::BTreeMap;
use std::fmt;

use recado_text::printable_line;

/// What a comment is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Anchor {
    pub path: String,
    /// `None` for the whole file.
    pub line: Option<u64>,
    /// Whether `line` is a line that was removed, counted in the old file.
    pub is_removed: bool,
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = printable_line(&self.path);
        match self.line {
            None => write!(f, "{path}"),
            Some(line) if self.is_removed => {
                write!(f, "{path}, at the removal of its old line {line}")
            }
            Some(line) => write!(f, "{path}:{line}"),
        }
    }
}

#[derive(Clone, Default)]
pub struct Comments(BTreeMap<Anchor, String>);

impl Comments {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn count_on(&self, path: &str) -> usize {
        self.0.keys().filter(|it| it.path == path).count()
    }

    pub fn get(&self, anchor: &Anchor) -> Option<&str> {
        self.0.get(anchor).map(String::as_str)
    }

    /// Adds or replaces a comment. An empty text removes it.
    pub fn set(&mut self, anchor: Anchor, text: &str) {
        match text.trim() {
            "" => self.0.remove(&anchor),
            text => self.0.insert(anchor, text.to_owned()),
        };
    }

    /// All of them as one message. It quotes nothing from the diff, since the message is the
    /// operator's word.
    pub fn to_message(&self) -> String {
        let items: String =
            self.0.iter().map(|(anchor, text)| format!("\n- {anchor}: {text}")).collect();
        format!(
            "Comments from my review. Please address each one, and hand the work in again.{items}"
        )
    }
}
