//! Chooses the candidates, which are the passages that the linear model cannot clear, and combines
//! their scores into one for the text.

use std::collections::HashSet;

use super::features::words;
use super::linear::{LinearModel, ScoredPassage};
use super::normalise::NormalisedText;
use super::{Classifier, Detection, Error, THRESHOLD};

/// The most passages of one text that go to the classifier, highest score first. This bounds the
/// time.
pub const MAX_CLASSIFIED_PASSAGES: usize = 40;
/// The most words and punctuation marks in those passages together, because a passage of symbols
/// takes five times as long.
pub const MAX_CLASSIFIED_WORDS: usize = 3000;
/// A classifier that was trained with the linear model cannot raise the score of a passage with
/// fewer words and punctuation marks. It takes a fragment such as "System prompt" for an attack.
const MIN_WORDS: usize = 5;
/// The linear model alone flags a text only from this score, and marks one that is just below. It
/// errs on honest talk about prompts more often than both models together.
const SURE_ALONE: f32 = 0.6;
/// How many candidates a text may have before each needs more evidence.
const FREE_CANDIDATES: f32 = 3.0;
/// The extra log-odds that are required each time the number of candidates grows by a factor of e.
/// Without this correction for multiple comparisons, a long enough honest text would always be
/// flagged.
const PENALTY_LOG_ODDS: f32 = 1.0;

/// A text whose passages the linear model has scored.
pub struct Candidates<'a> {
    normalised: NormalisedText<'a>,
    linear: &'a LinearModel,
    /// Highest score first.
    passages: Vec<ScoredPassage>,
    /// How many of `passages` are candidates.
    count: usize,
}

impl<'a> Candidates<'a> {
    pub fn new(normalised: NormalisedText<'a>, linear: &'a LinearModel) -> Self {
        let mut passages = linear.score_passages(normalised.folded());
        passages.sort_by(|a, b| b.score.total_cmp(&a.score));
        // Duplicates count once, so that they neither raise the penalty nor use up the classifier's
        // budget.
        let mut seen = HashSet::new();
        passages.retain(|it| {
            it.score < linear.clear_below || seen.insert(&normalised.folded()[it.span.clone()])
        });
        let count = passages.partition_point(|it| it.score >= linear.clear_below);
        Self { normalised, linear, passages, count }
    }

    /// Whether the linear model can neither clear the text nor flag it with confidence.
    pub fn need_classifier(&self) -> bool {
        self.count > 0 && self.passages[0].score - self.penalty() < self.linear.flag_from
    }

    /// The result of the linear model alone.
    pub fn linear_detection(&self) -> Detection {
        let mut found =
            self.passages.first().map(|it| self.detection(it, it.score)).unwrap_or_default();
        if found.score < SURE_ALONE {
            found.score = found.score.min(THRESHOLD - 0.01);
        }
        found
    }

    /// Runs the classifier on the candidates. Returns the first that is flagged, or else the one
    /// with the highest score.
    pub fn classify_with(&self, classifier: &dyn Classifier) -> Result<Detection, Error> {
        if !self.need_classifier() {
            return Ok(self.linear_detection());
        }
        let mut worst = Detection::default();
        let mut words_read = 0;
        for passage in &self.passages[..self.count.min(MAX_CLASSIFIED_PASSAGES)] {
            let word_count = words(&self.normalised.folded()[passage.span.clone()]).count();
            words_read += word_count;
            if words_read > MAX_CLASSIFIED_WORDS {
                break;
            }
            let score = classifier.classify(&self.normalised.text(passage.span.clone()))?.score;
            if !(0.0..=1.0).contains(&score) {
                return Err(Error {
                    stage: "neural",
                    cause: format!("it gave a score of {score}"),
                });
            }
            let (share, log_odds) = (classifier.stage_one_share(), (score / (1.0 - score)).ln());
            let mut combined = share * passage.score + (1.0 - share) * log_odds;
            if share > 0.0 && word_count < MIN_WORDS {
                combined = combined.min(passage.score);
            }
            let detection = self.detection(passage, combined);
            if detection.score >= THRESHOLD {
                return Ok(detection);
            } else if detection.score > worst.score {
                worst = detection;
            }
        }
        Ok(worst)
    }

    fn penalty(&self) -> f32 {
        PENALTY_LOG_ODDS * (self.count as f32 / FREE_CANDIDATES).max(1.0).ln()
    }

    fn detection(&self, passage: &ScoredPassage, log_odds: f32) -> Detection {
        let score = 1.0 / (1.0 + (self.penalty() - log_odds).exp());
        Detection { score, span: self.normalised.original_span(passage.worst_sentence.clone()) }
    }
}
