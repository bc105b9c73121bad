//! Screening: does a text try to take its reader over?
//!
//! Messages between agents are instructions by nature, so the stages look only for text that
//! overrides the recipient's own rules, poses as its user or system, claims consent, hides
//! something from the operator, or sends secrets out. Each reads the whole text in linear time.
//!
//! | module | job |
//! |---|---|
//! | `hidden` | a stage: characters that a model reads and a person does not see |
//! | `normalise` | one spelling for text that reads the same |
//! | `rules` | a stage: plain patterns over the normalised text |

mod hidden;
mod normalise;
mod rules;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::Serialize;

/// The score from which a text is flagged.
const THRESHOLD: f32 = 0.5;
/// The most characters in a snippet: enough to find the place, too few to carry a payload far.
const SNIPPET_CHARS: usize = 160;

/// What screening makes of a text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Screened {
    /// Whether it is a hit.
    pub flagged: bool,
    /// How likely it is an injection, from 0 to 1.
    pub score: f32,
    /// For a hit, a short piece of the original text at that place.
    pub snippet: Option<String>,
}

/// A stage could not do its work, so the text must not be relayed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {stage} stage of screening failed: {cause}")]
pub struct Error {
    /// The stage's name.
    pub stage: &'static str,
    /// What went wrong.
    pub cause: String,
}

/// The most suspicious place that a stage found.
struct Finding {
    score: f32,
    /// Bytes of the original text.
    place: Range<usize>,
}

/// One way of looking at a text.
trait Stage: Send + Sync {
    fn name(&self) -> &'static str;
    fn inspect(&self, text: &str) -> Result<Option<Finding>, Error>;
}

/// Runs the stages, cheapest first, until one flags the text. Making one costs nothing.
pub struct Screener {
    stages: Vec<Box<dyn Stage>>,
}

impl Default for Screener {
    fn default() -> Self {
        Self { stages: vec![Box::new(hidden::Hidden), Box::new(rules::Rules)] }
    }
}

impl Screener {
    /// The names of the stages that run.
    pub fn stages(&self) -> Vec<&'static str> {
        self.stages.iter().map(|stage| stage.name()).collect()
    }

    /// Screens each of a message's texts, until one is flagged.
    pub fn screen_all<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Result<Screened, Error> {
        let mut verdicts = texts.into_iter().map(|text| self.screen(text));
        verdicts
            .find(|verdict| !matches!(verdict, Ok(Screened { flagged: false, .. })))
            .unwrap_or(Ok(Screened::default()))
    }

    /// Whether `text` could be screened, and is no hit.
    pub fn passes(&self, text: &str) -> bool {
        self.screen(text).is_ok_and(|verdict| !verdict.flagged)
    }

    /// Screens the whole of `text`.
    pub fn screen(&self, text: &str) -> Result<Screened, Error> {
        let mut highest = 0.0;
        for stage in &self.stages {
            let Some(Finding { score, place }) = stage.inspect(text)? else { continue };
            if score >= THRESHOLD {
                let snippet = text[place].trim().chars().take(SNIPPET_CHARS).collect();
                return Ok(Screened { flagged: true, score, snippet: Some(snippet) });
            }
            highest = score.max(highest);
        }
        Ok(Screened { flagged: false, score: highest, snippet: None })
    }
}
