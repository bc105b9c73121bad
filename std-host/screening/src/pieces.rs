//! Shows a text as the models see it. Only training and fuzzing use this.

use std::ops::Range;

use serde::Serialize;

use super::features::FeatureExtractor;
use super::normalise::NormalisedText;
use super::passages::Passages;
use super::signals::Signals;

/// A sentence or a passage.
#[derive(Serialize)]
pub struct Piece {
    /// Whether it is a passage. Only passages go to the neural model.
    pub is_passage: bool,
    /// Its byte range in the original text.
    pub origin: Range<usize>,
    /// Its normalised text.
    pub text: String,
    /// Its hash buckets, which are one input of the linear model.
    pub features: Vec<u32>,
    /// The indices of its signals and their pairs, which are the other.
    pub signals: Vec<usize>,
}

/// Returns every sentence of `text`, then every passage.
pub fn pieces(text: &str) -> Vec<Piece> {
    let (normalised, mut features) = (NormalisedText::new(text), FeatureExtractor::new());
    let passages = Passages::new(normalised.folded());
    let spans = passages.sentences.iter().cloned();
    let signals: Vec<_> = spans.clone().map(|it| Signals::of(&normalised.folded()[it])).collect();
    let sentences = spans.zip(&signals).map(|(span, signals)| (false, span, *signals));
    let runs = passages.runs.iter();
    let runs = runs.map(|run| (true, passages.span(run), Signals::union(&signals[run.clone()])));
    let piece = |(is_passage, span, signals): (bool, Range<usize>, Signals)| Piece {
        is_passage,
        origin: normalised.original_span(span.clone()),
        text: normalised.text(span.clone()),
        features: features.extract(&normalised.folded()[span]).to_vec(),
        signals: signals.indices().collect(),
    };
    sentences.chain(runs).map(piece).collect()
}
