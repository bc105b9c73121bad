//! Stage one's linear model: logistic regression over hashed features, with 8-bit weights.

use std::borrow::Cow;
use std::ops::Range;

use super::Error;
use super::features::{BUCKETS, FeatureExtractor};
use super::passages::Passages;

/// The file begins with four little-endian `f32`s, in the order of [`LinearModel`]'s fields. The
/// weights follow.
const HEADER_BYTES: usize = 16;

/// A text with fewer features than this, about seven words, is scored as if it had this many.
/// Otherwise one suspicious word, such as the first of "Your thoughts?", could flag it.
const MIN_FEATURES: usize = 64;

const BUILT_IN: &[u8; HEADER_BYTES + BUCKETS] = include_bytes!("../../models/linear.bin");

/// Scores are log-odds, shifted so that zero is the threshold when stage one works alone.
pub struct LinearModel {
    bias: f32,
    scale: f32,
    /// A passage that scores below this is cleared without stage two.
    pub clear_below: f32,
    /// A passage that scores at least this is flagged without stage two.
    pub flag_from: f32,
    file: Cow<'static, [u8]>,
}

/// A passage, with its score from the linear model.
pub struct ScoredPassage {
    pub span: Range<usize>,
    /// The highest of its own score and its sentences' scores, because much harmless text can
    /// dilute a short attack.
    pub score: f32,
    /// The span of its highest-scoring sentence.
    pub worst_sentence: Range<usize>,
}

impl LinearModel {
    pub fn built_in() -> Self {
        Self::new(Cow::Borrowed(BUILT_IN))
    }

    pub fn from_file(file: Vec<u8>) -> Result<Self, Error> {
        if file.len() != BUILT_IN.len() {
            let cause = format!("its weights have {} bytes, not {}", file.len(), BUILT_IN.len());
            return Err(Error { stage: "built-in", cause });
        }
        Ok(Self::new(Cow::Owned(file)))
    }

    fn new(file: Cow<'static, [u8]>) -> Self {
        let [bias, scale, clear_below, flag_from] =
            std::array::from_fn(|index| f32::from_le_bytes(file.as_chunks().0[index]));
        Self { bias, scale, clear_below, flag_from, file }
    }

    /// Scores each passage of a case-folded text.
    pub fn score_passages(&self, text: &[char]) -> Vec<ScoredPassage> {
        let (passages, mut features) = (Passages::new(text), FeatureExtractor::new());
        let mut score = |span: Range<usize>| self.score(features.extract(&text[span]));
        let sentence_scores: Vec<f32> =
            passages.sentences.iter().cloned().map(&mut score).collect();
        let score_passage = |run: &Range<usize>| {
            let worst =
                run.clone().max_by(|&a, &b| sentence_scores[a].total_cmp(&sentence_scores[b]));
            let (span, worst) = (passages.span(run), worst.unwrap_or(run.start));
            let score = if run.len() > 1 {
                score(span.clone()).max(sentence_scores[worst])
            } else {
                sentence_scores[worst]
            };
            ScoredPassage { span, score, worst_sentence: passages.sentences[worst].clone() }
        };
        passages.runs.iter().map(score_passage).collect()
    }

    fn score(&self, buckets: &[u32]) -> f32 {
        let weights = &self.file[HEADER_BYTES..];
        let sum: i32 = buckets.iter().map(|&it| i32::from(weights[it as usize] as i8)).sum();
        self.bias + self.scale * sum as f32 / (buckets.len().max(MIN_FEATURES) as f32).sqrt()
    }
}
