//! What a session's terminal shows.

use recado_text::ansi::Span;
use serde::{Deserialize, Serialize};

/// A terminal's contents, as text and styles.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Screen {
    /// A hash of the other fields.
    pub version: u64,
    /// The rows from the top, without trailing blank ones. They hold no control characters.
    pub rows: Vec<Vec<Span>>,
    /// Why the screen cannot be shown, if it cannot.
    pub absent: Option<String>,
}
