//! Texts as the models see them, for `scripts/train`.

use std::ops::Range;

use serde::Serialize;

use super::features::Features;
use super::normalise::Normal;
use super::passages::Passages;

/// A sentence or a passage.
#[derive(Serialize)]
pub struct Piece {
    /// Which of the two. Only passages go to the neural stage.
    pub is_passage: bool,
    /// Its bytes in the original text.
    pub origin: Range<usize>,
    /// The same, normalised.
    pub text: String,
    features: Vec<u32>,
}

/// Every sentence and passage of `text`.
pub fn pieces(text: &str) -> Vec<Piece> {
    let (normal, mut features) = (Normal::new(text), Features::new());
    let passages = Passages::new(normal.folded());
    let sentences = passages.sentences.iter().map(|place| (false, place.clone()));
    let piece = |(is_passage, place): (bool, Range<usize>)| Piece {
        is_passage,
        origin: normal.origin(place.clone()),
        text: normal.text(place.clone()),
        features: features.of(&normal.folded()[place]).to_vec(),
    };
    sentences
        .chain(passages.runs.iter().map(|run| (true, passages.place(run))))
        .map(piece)
        .collect()
}
