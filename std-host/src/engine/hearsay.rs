//! Text that a guest supplies outside any message, and that other agents will see.
//!
//! Folders and branches are listed to peers, and notes quote the cause of an ending in the host's
//! own voice. None of that may be a way past screening.

use recado_core::limits::PATH_BYTES;
use recado_shim::printable_line;

use super::Engine;

/// What is shown in place of a hit.
pub const WITHHELD: &str = "(withheld by screening)";

impl Engine<'_> {
    /// A program's output, as it may be quoted.
    pub(super) fn quotable<'t>(&self, output: &'t str) -> &'t str {
        let output = bounded(output, PATH_BYTES);
        if self.services.screener.passes(output) { output } else { WITHHELD }
    }

    /// A name or a path, as it may be listed.
    pub(super) fn listable<'t>(&self, name: &'t str) -> &'t str {
        let name = self.quotable(name);
        if printable_line(name) == name { name } else { WITHHELD }
    }
}

/// A guest's text, no longer than an honest one would be.
pub fn bounded(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
