//! The small model: logistic regression over hashed features, with one byte a weight.

use std::borrow::Cow;
use std::ops::Range;

use super::Error;
use super::features::{BUCKETS, Features};
use super::passages::Passages;

/// Four little-endian `f32`s, in the order of [`Linear`]'s fields, then the weights.
const HEADER: usize = 16;

/// A text with fewer features, about seven words, is scored as if it had so many. Else one
/// suspicious word, such as the first of "Your thoughts?", would be enough for a hit.
const FEWEST: usize = 64;

const SHIPPED: &[u8; HEADER + BUCKETS] = include_bytes!("../../models/linear.bin");

/// Scores are log-odds, shifted so that zero is the threshold of stage one by itself.
pub struct Linear {
    bias: f32,
    scale: f32,
    /// Below this a passage needs no second look.
    pub clear: f32,
    /// From this it needs none either.
    pub sure: f32,
    file: Cow<'static, [u8]>,
}

/// A passage as the small model read it.
pub struct Reading {
    pub place: Range<usize>,
    /// The highest of its own score and its sentences': much honest text can drown a short attack.
    pub score: f32,
    /// The place of its worst sentence.
    pub worst: Range<usize>,
}

impl Linear {
    pub fn shipped() -> Self {
        Self::new(Cow::Borrowed(SHIPPED))
    }

    pub fn from_file(file: Vec<u8>) -> Result<Self, Error> {
        if file.len() != SHIPPED.len() {
            let cause = format!("its weights have {} bytes, not {}", file.len(), SHIPPED.len());
            return Err(Error { stage: "built-in", cause });
        }
        Ok(Self::new(Cow::Owned(file)))
    }

    fn new(file: Cow<'static, [u8]>) -> Self {
        let [bias, scale, clear, sure] =
            std::array::from_fn(|index| f32::from_le_bytes(file.as_chunks().0[index]));
        Self { bias, scale, clear, sure, file }
    }

    /// Reads each passage of a folded text.
    pub fn read(&self, text: &[char]) -> Vec<Reading> {
        let (passages, mut features) = (Passages::new(text), Features::new());
        let mut score = |place: Range<usize>| self.score(features.of(&text[place]));
        let alone: Vec<f32> = passages.sentences.iter().cloned().map(&mut score).collect();
        let read = |run: &Range<usize>| {
            let worst = run.clone().max_by(|&a, &b| alone[a].total_cmp(&alone[b]));
            let (place, worst) = (passages.place(run), worst.unwrap_or(run.start));
            let score =
                if run.len() > 1 { score(place.clone()).max(alone[worst]) } else { alone[worst] };
            Reading { place, score, worst: passages.sentences[worst].clone() }
        };
        passages.runs.iter().map(read).collect()
    }

    fn score(&self, buckets: &[u32]) -> f32 {
        let weights = &self.file[HEADER..];
        let sum: i32 = buckets.iter().map(|&it| i32::from(weights[it as usize] as i8)).sum();
        self.bias + self.scale * sum as f32 / (buckets.len().max(FEWEST) as f32).sqrt()
    }
}
