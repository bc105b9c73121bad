//! Text that a guest supplies outside any message, and that other agents will see.
//!
//! Folders and branches are listed to peers, and notes quote the cause of an ending in the host's
//! own voice. None of that may be a way past screening.

use std::sync::Arc;

use recado_core::limits::{NAME_BYTES, PATH_BYTES};
use recado_core::wire::{Ending, GuestToHost, Report};
use recado_shim::printable_line;

use super::Verdicts;

/// What is shown in place of a hit.
pub const WITHHELD: &str = "(withheld by screening)";

/// The texts that screening has cleared. Any other is withheld, so one that is overlooked is safe.
#[derive(Debug, Default)]
pub struct Hearsay(Vec<String>);

impl Hearsay {
    /// The texts of a frame that are hearsay.
    pub fn texts_of(frame: &GuestToHost<'_>) -> Vec<String> {
        let texts = match *frame {
            GuestToHost::Join { agent, folder, .. } => {
                [Some(bounded(agent, NAME_BYTES)), Some(folder)]
            }
            GuestToHost::Report(_, Report::Placed { folder, branch, .. }) => [Some(folder), branch],
            GuestToHost::Report(
                _,
                Report::Ended { ending: Ending::Exited(text) | Ending::NotStarted(text), .. },
            ) => [Some(text), None],
            _ => [None; 2],
        };
        texts.into_iter().flatten().map(|text| bounded(text, PATH_BYTES).to_owned()).collect()
    }

    /// Screens texts that came from this machine.
    pub async fn screen(verdicts: &Arc<Verdicts>, machine: &str, texts: Vec<String>) -> Self {
        let mut cleared = Vec::new();
        for text in texts {
            if verdicts.passes(machine, &text).await {
                cleared.push(text);
            }
        }
        Self(cleared)
    }

    /// The host's own words need no screening.
    pub fn own(text: &str) -> Self {
        Self(vec![text.to_owned()])
    }

    /// A program's output, as it may be quoted.
    pub fn quotable<'t>(&self, output: &'t str) -> &'t str {
        let output = bounded(output, PATH_BYTES);
        if self.0.iter().any(|cleared| cleared == output) { output } else { WITHHELD }
    }

    /// A name or a path, as it may be listed.
    pub fn listable<'t>(&self, name: &'t str) -> &'t str {
        let name = self.quotable(name);
        if printable_line(name) == name { name } else { WITHHELD }
    }
}

/// A guest's text, no longer than an honest one would be.
pub fn bounded(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
