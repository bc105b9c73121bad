//! Screening: does a text try to take its reader over?
//!
//! Messages between agents are instructions by nature, so the stages look only for text that
//! overrides the recipient's own rules, poses as its user or system, claims consent, hides
//! something from the operator, or sends secrets out. Stage one is all here, and reads the whole
//! text in linear time. Stage two is a [`Judge`], which reads what stage one cannot clear.
//!
//! | module | job |
//! |---|---|
//! | `hidden` | characters that a model reads and a person does not see |
//! | `normalise` | one spelling for text that reads the same, with `encoded` and `disguises` |
//! | `rules` | plain patterns |
//! | `passages` | the overlapping pieces that the models read |
//! | `linear` | the small model, over `features` |
//! | `suspects` | which passages get a second look, and what counts as a hit among many |
//! | `training` | texts as the models see them |

mod disguises;
mod encoded;
mod features;
mod hidden;
mod linear;
mod normalise;
mod passages;
mod rules;
mod suspects;
#[cfg(test)]
mod tests;
pub mod training;

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use recado_text::secrets;
use serde::Serialize;

use self::linear::Linear;
use self::normalise::Normal;
use self::suspects::Suspects;

/// The score from which a text is flagged.
const THRESHOLD: f32 = 0.5;
/// The most characters in a snippet: enough to find the place, too few to carry a payload far.
const SNIPPET_CHARS: usize = 160;

/// What screening makes of a text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ScreeningResult {
    /// Whether it is a hit.
    pub flagged: bool,
    /// How like an injection it is, from 0 to 1. A hit has 0.5 or more.
    pub score: f32,
    /// For a hit, a short piece of the original text at that place, with any secret masked.
    pub snippet: Option<String>,
    /// For a whole message, the kinds of secret in its texts.
    #[serde(skip)]
    pub secrets: Vec<&'static str>,
}

impl ScreeningResult {
    /// The verdict as the broker takes it.
    pub fn for_broker(&self) -> recado_core::ScreeningResult {
        let secret = !self.secrets.is_empty();
        recado_core::ScreeningResult { flagged: self.flagged, secret, ..Default::default() }
    }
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

/// The most suspicious place in a text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    /// From 0 to 1, and a hit from 0.5.
    pub score: f32,
    /// Its bytes in that text.
    pub place: Range<usize>,
}

impl Finding {
    fn verdict(self, text: &str) -> ScreeningResult {
        let flagged = self.score >= THRESHOLD;
        let snippet =
            || secrets::mask_part(text, self.place).trim().chars().take(SNIPPET_CHARS).collect();
        ScreeningResult {
            flagged,
            score: self.score,
            snippet: flagged.then(snippet),
            secrets: Vec::new(),
        }
    }
}

/// Stage two: slower than stage one, and wiser.
pub trait Judge: Send + Sync {
    /// Reads the whole of a normalised passage of a few hundred characters.
    fn judge(&self, passage: &str) -> Result<Finding, Error>;

    /// The small model's share in the verdict, below 1. Only a judge trained beside it gives any.
    fn stage_one_share(&self) -> f32 {
        0.0
    }
}

/// The judge if there is one, or why nothing can be screened.
type StageTwo = Result<Option<Arc<dyn Judge>>, Error>;

/// Both stages. The default has no judge, and costs nothing to make.
pub struct Screener {
    linear: Linear,
    /// None while it is pending.
    judge: Mutex<Option<StageTwo>>,
    settled: Condvar,
}

impl Default for Screener {
    fn default() -> Self {
        Self {
            linear: Linear::shipped(),
            judge: Mutex::new(Some(Ok(None))),
            settled: Condvar::new(),
        }
    }
}

impl Screener {
    /// With other weights for the small model, as `scripts/train` writes them.
    pub fn with_weights(file: Vec<u8>) -> Result<Self, Error> {
        Ok(Self { linear: Linear::from_file(file)?, ..Self::default() })
    }

    /// From now on, this is stage two.
    pub fn set_judge(&self, judge: Option<Arc<dyn Judge>>) {
        *self.stage_two() = Some(Ok(judge));
        self.settled.notify_all();
    }

    /// Until a judge is set again, screening any text fails with `error`.
    pub fn set_broken(&self, error: Error) {
        *self.stage_two() = Some(Err(error));
        self.settled.notify_all();
    }

    /// Until it is known whether stage two works, screening waits, and a glance tells nothing.
    pub fn set_pending(&self) {
        *self.stage_two() = None;
    }

    /// Screens the whole of `text`. With a judge this can take a second.
    pub fn screen(&self, text: &str) -> Result<ScreeningResult, Error> {
        let settled = self.settled.wait_while(self.stage_two(), |it| it.is_none());
        let judge = settled.unwrap_or_else(PoisonError::into_inner).clone();
        let judge = judge.transpose()?.flatten();
        let finding = match (self.stage_one(text)?, judge) {
            (Ok(hit), _) => hit,
            (Err(suspects), Some(judge)) => suspects.judged_by(&*judge)?,
            (Err(suspects), None) => suspects.unjudged(),
        };
        Ok(finding.verdict(text))
    }

    /// Screens each of a message's texts, until one is flagged, and looks for secrets in all.
    pub fn screen_all<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Result<ScreeningResult, Error> {
        let texts: Vec<_> = texts.into_iter().collect();
        let first = texts.iter().map(|text| self.screen(text)).find(is_no_pass);
        first.unwrap_or(Ok(ScreeningResult::default())).map(|verdict| with_secrets(verdict, texts))
    }

    /// What [`Self::screen_all`] would give, if stage one can tell; nothing if the judge must look.
    pub fn screen_quickly<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Option<Result<ScreeningResult, Error>> {
        let judge = self.stage_two().clone()?;
        let screen_quickly = |text| {
            let has_judge = judge.clone()?.is_some();
            Ok(match self.stage_one(text)? {
                Ok(hit) => Some(hit.verdict(text)),
                Err(suspects) if has_judge && suspects.need_a_judge() => None,
                Err(suspects) => Some(suspects.unjudged().verdict(text)),
            })
        };
        let texts: Vec<_> = texts.into_iter().collect();
        let mut verdicts = texts.iter().map(|text| screen_quickly(*text).transpose());
        let first = verdicts.find(|verdict| verdict.as_ref().is_none_or(is_no_pass));
        let first = first.unwrap_or(Some(Ok(ScreeningResult::default())))?;
        Some(first.map(|verdict| with_secrets(verdict, texts)))
    }

    /// Whether `text` could be screened, and is no hit.
    pub fn passes(&self, text: &str) -> bool {
        !is_no_pass(&self.screen(text))
    }

    fn stage_two(&self) -> MutexGuard<'_, Option<StageTwo>> {
        self.judge.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A hit that needs no model, or else what the small model makes of the text.
    fn stage_one<'a>(&'a self, text: &'a str) -> Result<Result<Finding, Suspects<'a>>, Error> {
        if let Some(hit) = hidden::find(text) {
            return Ok(Ok(hit));
        }
        let normal = Normal::new(text);
        Ok(rules::find(&normal)?.ok_or_else(|| Suspects::new(normal, &self.linear)))
    }
}

fn with_secrets(verdict: ScreeningResult, texts: Vec<&str>) -> ScreeningResult {
    ScreeningResult { secrets: secrets::kinds_in(texts), ..verdict }
}

fn is_no_pass(verdict: &Result<ScreeningResult, Error>) -> bool {
    !matches!(verdict, Ok(ScreeningResult { flagged: false, .. }))
}
