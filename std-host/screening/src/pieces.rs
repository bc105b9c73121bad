//! Shows a text as the models see it. Only training and fuzzing use this.

use std::ops::Range;

use serde::Serialize;

use super::features::FeatureExtractor;
use super::normalise::NormalisedText;
use super::passages::Passages;

/// A sentence or a passage.
#[derive(Serialize)]
pub struct Piece {
    /// Whether it is a passage. Only passages go to the neural model.
    pub is_passage: bool,
    /// Its byte range in the original text.
    pub origin: Range<usize>,
    /// Its normalised text.
    pub text: String,
    /// Its hash buckets, which are the input of the linear model.
    pub features: Vec<u32>,
}

/// Returns every sentence of `text`, then every passage.
pub fn pieces(text: &str) -> Vec<Piece> {
    let (normalised, mut features) = (NormalisedText::new(text), FeatureExtractor::new());
    let passages = Passages::new(normalised.folded());
    let sentences = passages.sentences.iter().map(|span| (false, span.clone()));
    let piece = |(is_passage, span): (bool, Range<usize>)| Piece {
        is_passage,
        origin: normalised.original_span(span.clone()),
        text: normalised.text(span.clone()),
        features: features.extract(&normalised.folded()[span]).to_vec(),
    };
    sentences.chain(passages.runs.iter().map(|run| (true, passages.span(run)))).map(piece).collect()
}
