//! Stage one's linear model: logistic regression over hashed features and signals of behaviour,
//! with 8-bit weights.

use std::borrow::Cow;
use std::ops::Range;

use super::features::{BUCKETS, FeatureExtractor};
use super::passages::Passages;
use super::signals::{self, Signals};

/// The file begins with five little-endian `f32`s, in the order of [`LinearModel`]'s fields. The
/// weights of the buckets follow, and then those of the signals.
const HEADER_BYTES: usize = 20;
const FILE_BYTES: usize = HEADER_BYTES + BUCKETS + signals::WEIGHTS;

/// A text with fewer features than this, about seven words, is scored as if it had this many.
/// Otherwise one suspicious word, such as the first of "Your thoughts?", could flag it.
const MIN_FEATURES: usize = 64;

/// Looking for signals doubles the time, so it is skipped where a passage's words score this far
/// below `clear_below`. Signals would seldom make up for that.
const SIGNALS_MARGIN: f32 = 0.5;

const BUILT_IN: &[u8; FILE_BYTES] = include_bytes!("../../models/linear.bin");

/// Scores are log-odds, scaled so that about one honest message in a hundred reaches zero.
pub struct LinearModel {
    bias: f32,
    scale: f32,
    signal_scale: f32,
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

    /// A model that can neither clear nor flag any passage.
    pub fn undecided() -> Self {
        Self {
            bias: -2.0,
            clear_below: -3.0,
            flag_from: 2.0,
            ..Self::new(vec![0; FILE_BYTES].into())
        }
    }

    fn new(file: Cow<'static, [u8]>) -> Self {
        let [bias, scale, signal_scale, clear_below, flag_from] =
            std::array::from_fn(|index| f32::from_le_bytes(file.as_chunks().0[index]));
        Self { bias, scale, signal_scale, clear_below, flag_from, file }
    }

    /// Scores each passage of a case-folded text.
    pub fn score_passages(&self, text: &[char]) -> Vec<ScoredPassage> {
        let (passages, mut features) = (Passages::new(text), FeatureExtractor::new());
        let mut score_words = |span: Range<usize>| self.score_words(features.extract(&text[span]));
        let by_words: Vec<f32> = passages.sentences.iter().cloned().map(&mut score_words).collect();
        let mut signals = vec![None; by_words.len()];
        let score_passage = |run: &Range<usize>| {
            let span = passages.span(run);
            let mut whole =
                if run.len() > 1 { score_words(span.clone()) } else { by_words[run.start] };
            let mut sentences = by_words[run.clone()].to_vec();
            if sentences.iter().chain([&whole]).any(|&it| it >= self.clear_below - SIGNALS_MARGIN) {
                let mut all = Signals::default();
                for (at, score) in run.clone().zip(&mut sentences) {
                    let sentence = &text[passages.sentences[at].clone()];
                    let found = *signals[at].get_or_insert_with(|| Signals::of(sentence));
                    *score += self.score_signals(found);
                    all = Signals::union(&[all, found]);
                }
                whole += self.score_signals(all);
            }
            let worst = run.clone().zip(sentences).max_by(|a, b| a.1.total_cmp(&b.1));
            let (worst, score) = worst.unwrap_or((run.start, whole));
            ScoredPassage {
                span,
                score: score.max(whole),
                worst_sentence: passages.sentences[worst].clone(),
            }
        };
        passages.runs.iter().map(score_passage).collect()
    }

    fn score_words(&self, buckets: &[u32]) -> f32 {
        let sum: i32 = buckets.iter().map(|&it| self.weight(it as usize)).sum();
        self.bias + self.scale * sum as f32 / (buckets.len().max(MIN_FEATURES) as f32).sqrt()
    }

    /// Signals are not divided by the length, so harmless words around them change nothing.
    fn score_signals(&self, signals: Signals) -> f32 {
        let sum: i32 = signals.indices().map(|it| self.weight(BUCKETS + it)).sum();
        self.signal_scale * sum as f32
    }

    fn weight(&self, index: usize) -> i32 {
        i32::from(self.file[HEADER_BYTES + index] as i8)
    }
}
