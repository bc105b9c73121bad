//! Text that a guest supplies outside any message, and that other agents will see.
//!
//! Folders and branches are listed to peers, and notes quote the cause of an ending in the host's
//! own voice. None of that may be a way past screening.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use recado_core::limits::{NAME_BYTES, PATH_BYTES};
use recado_core::wire::{Ending, GuestToHost, Report};
use recado_shim::excerpt::bounded;
use recado_shim::printable_line;
use serde_json::Value;
use tokio::task::yield_now;

use super::Verdicts;

/// What is shown in place of a hit.
pub const WITHHELD: &str = "(withheld by screening)";
/// The texts of one frame that are screened, and of one host that are remembered.
const TEXTS: usize = 4096;

/// The texts that screening has cleared. Any other is withheld, so one that is overlooked is safe.
#[derive(Debug, Default)]
pub struct Hearsay(HashSet<String>);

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
                Report::Ended {
                    ending:
                        Ending::Exited(text) | Ending::NotStarted(text) | Ending::NoCredentials(text),
                    ..
                },
            ) => [Some(text), None],
            _ => [None; 2],
        };
        texts.into_iter().flatten().map(|text| bounded(text, PATH_BYTES).to_owned()).collect()
    }

    /// Screens texts that came from this machine.
    pub async fn screen(verdicts: &Arc<Verdicts>, machine: &str, texts: Vec<String>) -> Self {
        let mut cleared = HashSet::new();
        for text in texts {
            if verdicts.passes(machine, &text).await {
                cleared.insert(text);
            }
        }
        Self(cleared)
    }

    /// The host's own words need no screening.
    pub fn own(text: &str) -> Self {
        Self([text.to_owned()].into())
    }

    /// A program's output, as it may be quoted.
    pub fn quotable<'t>(&self, output: &'t str) -> &'t str {
        let output = bounded(output, PATH_BYTES);
        if self.0.contains(output) { output } else { WITHHELD }
    }

    /// A name or a path, as it may be listed.
    pub fn listable<'t>(&self, name: &'t str) -> &'t str {
        let name = self.quotable(name);
        if printable_line(name) == name { name } else { WITHHELD }
    }
}

/// The verdicts on what another host has listed lately. Most of it is listed again and again.
#[derive(Default)]
pub struct Memory(HashMap<String, bool>);

impl Memory {
    /// Screens every string in a JSON value that came from this host.
    pub async fn screen_json(
        &mut self,
        verdicts: &Arc<Verdicts>,
        host: &str,
        json: &str,
    ) -> Hearsay {
        let mut values: Vec<Value> = serde_json::from_str(json).into_iter().collect();
        let (mut cleared, mut screened) = (HashSet::new(), 0);
        if self.0.len() > TEXTS {
            self.0.clear();
        }
        while let Some(value) = values.pop().filter(|_| screened < TEXTS) {
            match value {
                Value::Array(list) => values.extend(list),
                Value::Object(fields) => values.extend(fields.into_values()),
                Value::String(text) => {
                    let text = bounded(&text, PATH_BYTES);
                    if !self.0.contains_key(text) {
                        self.0.insert(text.to_owned(), verdicts.passes(host, text).await);
                        screened += 1;
                        yield_now().await;
                    }
                    cleared.extend(self.0[text].then(|| text.to_owned()));
                }
                _ => {}
            }
        }
        Hearsay(cleared)
    }
}
