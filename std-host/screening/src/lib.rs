//! Screens text for prompt injection.
//!
//! Messages between agents are instructions by nature, so screening looks for what no teammate
//! would ask: to set the reader's own rules aside, to hand over secrets, to send data out, to run
//! unknown code, or to loosen an agent's settings. A text is cleared, marked with a caution, or
//! flagged.
//!
//! There are two stages. Stage one is all in this crate: rules and a linear model, which read the
//! whole text in linear time. Stage two is a [`Classifier`], which scores the passages that stage
//! one cannot clear.
//!
//! | module | job |
//! |---|---|
//! | `invisible` | detects abuse of invisible characters |
//! | `normalise` | gives one spelling to text that reads the same, with `encoded` and `obfuscation` |
//! | `rules` | matches regular expressions for well-known attacks |
//! | `passages` | splits a text into the overlapping passages that the models score |
//! | `linear` | scores passages by logistic regression over `features` and `signals` |
//! | `candidates` | chooses the passages for stage two, and combines the scores |
//! | `pieces` | shows a text as the models see it, for training and fuzzing |

mod candidates;
mod encoded;
mod features;
mod invisible;
mod linear;
mod normalise;
mod obfuscation;
mod passages;
mod pieces;
mod rules;
mod signals;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use recado_text::secrets;
use serde::Serialize;

use self::candidates::Candidates;
use self::linear::LinearModel;
use self::normalise::NormalisedText;
pub use self::pieces::{Piece, pieces};

/// A text is flagged if its score is at least this.
const THRESHOLD: f32 = 0.5;
/// A text that is not flagged is marked with a caution if its score is at least this.
const CAUTION_THRESHOLD: f32 = 0.2;
/// The most characters in a snippet: enough to find the place, too few to carry a payload far.
const SNIPPET_CHARS: usize = 160;

/// The result of screening a text or a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ScreeningResult {
    /// Whether it is taken for a prompt injection.
    pub flagged: bool,
    /// How much it resembles an injection, from 0 to 1. It is in doubt from 0.2, and flagged
    /// from 0.5.
    pub score: f32,
    /// If it is flagged, a short excerpt of the original text at that place, with any secret
    /// masked.
    pub snippet: Option<String>,
    /// The same, if it is not flagged but is in doubt.
    pub caution: Option<String>,
    /// The kinds of secret in a message's texts. [`Screener::screen`] leaves this empty.
    #[serde(skip)]
    pub secrets: Vec<&'static str>,
}

impl ScreeningResult {
    /// The part that is flagged or in doubt, if any is.
    pub fn suspect_part(&self) -> Option<String> {
        self.snippet.clone().or_else(|| self.caution.clone())
    }

    /// Converts to the form that the broker takes.
    pub fn for_broker(&self) -> recado_core::ScreeningResult {
        let secret = !self.secrets.is_empty();
        recado_core::ScreeningResult { flagged: self.flagged, secret, ..Default::default() }
    }
}

/// A stage failed, so the text must not be relayed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {stage} stage of screening failed: {cause}")]
pub struct Error {
    /// The stage's name.
    pub stage: &'static str,
    /// What went wrong.
    pub cause: String,
}

/// The most suspicious part of a text, and its score.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detection {
    /// From 0 to 1. The text is flagged from 0.5.
    pub score: f32,
    /// The part's byte range in the text.
    pub span: Range<usize>,
}

impl Detection {
    fn into_result(self, text: &str) -> ScreeningResult {
        let flagged = self.score >= THRESHOLD;
        let snippet = || {
            secrets::mask_part(text, self.span.clone()).trim().chars().take(SNIPPET_CHARS).collect()
        };
        ScreeningResult {
            flagged,
            score: self.score,
            snippet: flagged.then(snippet),
            caution: (CAUTION_THRESHOLD..THRESHOLD).contains(&self.score).then(snippet),
            secrets: Vec::new(),
        }
    }
}

/// Stage two: a model that is slower than stage one, and more accurate.
pub trait Classifier: Send + Sync {
    /// Scores the whole of a normalised passage of a few hundred characters.
    fn classify(&self, passage: &str) -> Result<Detection, Error>;

    /// The linear model's weight in the combined score, below 1. It is zero unless the two models
    /// were trained together.
    fn stage_one_share(&self) -> f32 {
        0.0
    }
}

/// The classifier if there is one, or the reason why nothing can be screened.
type StageTwo = Result<Option<Arc<dyn Classifier>>, Error>;

/// The outcome of stage one.
enum StageOne<'a> {
    /// A rule or an invisible character has flagged the text, so no model is needed.
    Flagged(Detection),
    Scored(Candidates<'a>),
}

/// Runs both stages. The default has no classifier, and is cheap to create.
pub struct Screener {
    linear: LinearModel,
    /// `None` while stage two is pending.
    stage_two: Mutex<Option<StageTwo>>,
    stage_two_known: Condvar,
}

impl Default for Screener {
    fn default() -> Self {
        Self {
            linear: LinearModel::built_in(),
            stage_two: Mutex::new(Some(Ok(None))),
            stage_two_known: Condvar::new(),
        }
    }
}

impl Screener {
    /// Creates a screener whose linear model leaves every passage to stage two, for tests of that.
    pub fn undecided() -> Self {
        Self { linear: LinearModel::undecided(), ..Self::default() }
    }

    /// Sets stage two. With `None`, stage one works alone.
    pub fn set_classifier(&self, classifier: Option<Arc<dyn Classifier>>) {
        *self.stage_two() = Some(Ok(classifier));
        self.stage_two_known.notify_all();
    }

    /// Makes all screening fail with `error`, until [`Self::set_classifier`] is called.
    pub fn set_broken(&self, error: Error) {
        *self.stage_two() = Some(Err(error));
        self.stage_two_known.notify_all();
    }

    /// Marks stage two as not yet known to work. Meanwhile [`Self::screen`] blocks, and
    /// [`Self::screen_quickly`] returns `None`.
    pub fn set_pending(&self) {
        *self.stage_two() = None;
    }

    /// Screens the whole of `text`. With a classifier this can take a second.
    pub fn screen(&self, text: &str) -> Result<ScreeningResult, Error> {
        let known = self.stage_two_known.wait_while(self.stage_two(), |it| it.is_none());
        let classifier = known.unwrap_or_else(PoisonError::into_inner).clone();
        let classifier = classifier.transpose()?.flatten();
        let detection = match (self.stage_one(text)?, classifier) {
            (StageOne::Flagged(detection), _) => detection,
            (StageOne::Scored(candidates), Some(classifier)) => {
                candidates.classify_with(&*classifier)?
            }
            (StageOne::Scored(candidates), None) => candidates.linear_detection(),
        };
        Ok(detection.into_result(text))
    }

    /// Screens a message's texts, and looks for secrets in all. The worst text gives the result.
    pub fn screen_all<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Result<ScreeningResult, Error> {
        worst_of(texts, |text| self.screen(text))
    }

    /// Like [`Self::screen_all`], but returns `None` rather than run stage two or wait for it.
    pub fn screen_quickly<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Option<Result<ScreeningResult, Error>> {
        let classifier = self.stage_two().clone()?;
        // An error of `None` means that the text needs stage two.
        let result = worst_of(texts, |text| {
            let has_classifier = classifier.clone()?.is_some();
            match self.stage_one(text)? {
                StageOne::Flagged(detection) => Ok(detection.into_result(text)),
                StageOne::Scored(it) if has_classifier && it.need_classifier() => Err(None),
                StageOne::Scored(it) => Ok(it.linear_detection().into_result(text)),
            }
        });
        result.map_or_else(|error: Option<Error>| error.map(Err), |result| Some(Ok(result)))
    }

    /// Whether `text` could be screened and was not flagged.
    pub fn passes(&self, text: &str) -> bool {
        self.screen(text).is_ok_and(|result| !result.flagged)
    }

    fn stage_two(&self) -> MutexGuard<'_, Option<StageTwo>> {
        self.stage_two.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stage_one<'a>(&'a self, text: &'a str) -> Result<StageOne<'a>, Error> {
        if let Some(detection) = invisible::find(text) {
            return Ok(StageOne::Flagged(detection));
        }
        let normalised = NormalisedText::new(text);
        Ok(match rules::find(&normalised)? {
            Some(detection) => StageOne::Flagged(detection),
            None => StageOne::Scored(Candidates::new(normalised, &self.linear)),
        })
    }
}

/// Screens texts until one is flagged or fails, and adds the secrets in all of them to the worst
/// result.
fn worst_of<'a, E>(
    texts: impl IntoIterator<Item = &'a str>,
    screen: impl Fn(&'a str) -> Result<ScreeningResult, E>,
) -> Result<ScreeningResult, E> {
    let (texts, mut worst) = (Vec::from_iter(texts), ScreeningResult::default());
    for text in &texts {
        worst = std::cmp::max_by(worst, screen(text)?, |a, b| a.score.total_cmp(&b.score));
        if worst.flagged {
            break;
        }
    }
    Ok(ScreeningResult { secrets: secrets::kinds_in(texts), ..worst })
}
