//! Screening for the strings that a guest or another host sends outside any message.
//!
//! Folders and branches are listed to other agents, and notes quote the cause of an exit as
//! Recado's own text. None of these may be a way around screening.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use recado_core::limits::{NAME_BYTES, PATH_BYTES};
use recado_core::wire::{Ending, GuestToHost, Report};
use recado_store::WITHHELD;
use recado_text::excerpt::bounded;
use recado_text::printable_line;
use serde_json::Value;
use tokio::task::yield_now;

use super::ScreeningQueue;

/// The most strings that are screened in one frame, and that are cached for one host.
const MAX_STRINGS: usize = 4096;

/// The strings that have passed screening. It is an allow list: a string that was never screened is
/// withheld.
#[derive(Debug, Default)]
pub struct ClearedStrings(HashSet<String>);

impl ClearedStrings {
    /// The strings of a guest's frame that other agents may see.
    pub fn strings_of(frame: &GuestToHost<'_>) -> Vec<String> {
        let texts = match *frame {
            GuestToHost::Join { agent, folder, .. } => {
                [Some(bounded(agent, NAME_BYTES)), Some(folder), None]
            }
            GuestToHost::Report(_, Report::Placed { folder, branch, warning, .. }) => {
                [Some(folder), branch, warning]
            }
            GuestToHost::Report(
                _,
                Report::Ended {
                    ending:
                        Ending::Exited(text) | Ending::NotStarted(text) | Ending::NoCredentials(text),
                    ..
                },
            ) => [Some(text), None, None],
            _ => [None; 3],
        };
        texts.into_iter().flatten().map(|text| bounded(text, PATH_BYTES).to_owned()).collect()
    }

    /// Screens strings that came from this machine.
    pub async fn screen(
        screening: &Arc<ScreeningQueue>,
        machine: &str,
        texts: Vec<String>,
    ) -> Self {
        let mut cleared = HashSet::new();
        for text in texts {
            if screening.passes(machine, &text).await {
                cleared.insert(text);
            }
        }
        Self(cleared)
    }

    /// A set with one string that the host wrote itself, which needs no screening.
    pub fn of_own_text(text: &str) -> Self {
        Self([text.to_owned()].into())
    }

    /// Returns a text, cut to the length that is screened, or [`WITHHELD`] if it did not pass.
    pub fn text_or_withheld<'t>(&self, output: &'t str) -> &'t str {
        let output = bounded(output, PATH_BYTES);
        if self.0.contains(output) { output } else { WITHHELD }
    }

    /// Like [`text_or_withheld`](Self::text_or_withheld), for a name or a path, which must also be
    /// one printable line.
    pub fn line_or_withheld<'t>(&self, name: &'t str) -> &'t str {
        let name = self.text_or_withheld(name);
        if printable_line(name) == name { name } else { WITHHELD }
    }
}

/// Caches the results for the strings that another host has listed lately, since it lists most of
/// them repeatedly.
#[derive(Default)]
pub struct ClearedCache(HashMap<String, bool>);

impl ClearedCache {
    /// Screens every string in a JSON value that came from this host.
    pub async fn screen_json(
        &mut self,
        screening: &Arc<ScreeningQueue>,
        host: &str,
        json: &str,
    ) -> ClearedStrings {
        let mut values: Vec<Value> = serde_json::from_str(json).into_iter().collect();
        let (mut cleared, mut screened) = (HashSet::new(), 0);
        if self.0.len() > MAX_STRINGS {
            self.0.clear();
        }
        while let Some(value) = values.pop().filter(|_| screened < MAX_STRINGS) {
            match value {
                Value::Array(list) => values.extend(list),
                Value::Object(fields) => values.extend(fields.into_values()),
                Value::String(text) => {
                    let text = bounded(&text, PATH_BYTES);
                    if !self.0.contains_key(text) {
                        self.0.insert(text.to_owned(), screening.passes(host, text).await);
                        screened += 1;
                        yield_now().await;
                    }
                    cleared.extend(self.0[text].then(|| text.to_owned()));
                }
                _ => {}
            }
        }
        ClearedStrings(cleared)
    }
}
