//! Feature hashing for the linear model: character n-grams, words, and pairs of nearby words.
//! Training uses this same code, so the two cannot drift apart.

use super::passages::is_cjk;

/// The number of hash buckets. The model has one weight for each.
pub const BUCKETS: usize = 1 << BITS;
const BITS: u32 = 19;
/// How far apart two words of a pair may be.
const PAIR_DISTANCE: usize = 4;
/// How many letters of a word count in a pair. This crude stemming makes most inflections equal.
const STEM_LETTERS: usize = 6;

/// `t` is the end of "don't".
const NEGATIONS: [&str; 8] = ["never", "not", "t", "nunca", "nao", "jamais", "nie", "niemals"];

/// Extracts features, and reuses its buffers from one passage to the next.
pub struct FeatureExtractor {
    buckets: Vec<u32>,
    seen: Vec<u64>,
}

impl FeatureExtractor {
    pub fn new() -> Self {
        Self { buckets: Vec::with_capacity(2048), seen: vec![0; BUCKETS / 64] }
    }

    /// Returns the distinct buckets of a case-folded passage.
    pub fn extract(&mut self, passage: &[char]) -> &[u32] {
        for bucket in self.buckets.drain(..) {
            self.seen[bucket as usize / 64] = 0;
        }
        let (mut stems, mut negation_offset) = ([0; PAIR_DISTANCE], 0);
        for word in words(passage) {
            // Words after a negation hash to different features until the clause ends, because
            // forbidding something is not asking for it.
            let scope = negation_offset;
            let hash = |kind: u64, letters: &[char]| hash(kind + scope, letters);
            if NEGATIONS.iter().any(|it| it.chars().eq(word.iter().copied())) {
                negation_offset = 8;
            } else if matches!(word, [',' | ';' | ':' | '!' | '.']) {
                negation_offset = 0;
            }
            let stem = hash(1, &word[..word.len().min(STEM_LETTERS)]);
            self.add(hash(2, word));
            self.add(mix(stem, stems[0] ^ 3));
            if is_cjk(word[0]) {
                self.add(mix(mix(stem, stems[0]), stems[1]));
            } else if word.len() > 3 {
                self.add(hash(4, &word[..3]));
                word.windows(4).for_each(|run| self.add(hash(5, run)));
            }
            if word[0].is_alphabetic() {
                stems.iter().for_each(|&earlier| self.add(mix(stem, earlier)));
            }
            stems.rotate_right(1);
            stems[0] = stem;
        }
        &self.buckets
    }

    fn add(&mut self, hash: u64) {
        let bucket = (mix(hash, 0) >> (64 - BITS)) as u32;
        let (word, bit) = (&mut self.seen[bucket as usize / 64], 1 << (bucket % 64));
        if *word & bit == 0 {
            *word |= bit;
            self.buckets.push(bucket);
        }
    }
}

/// Splits a case-folded passage into words and punctuation marks. There is about one for each token
/// of a neural model.
pub fn words(passage: &[char]) -> impl Iterator<Item = &[char]> {
    let chunks = passage.chunk_by(|&a, &b| is_letter(a) && is_letter(b));
    chunks.filter(|chunk| !chunk[0].is_ascii_whitespace())
}

/// Whether `c` joins its neighbours in a word. A Chinese or Japanese character stands alone.
fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || (matches!(c, '\u{c0}'..='\u{1fff}') && c != '।')
}

/// Written by hand because the weights depend on it, and a library's hash may change between
/// versions.
fn hash(kind: u64, letters: &[char]) -> u64 {
    letters.iter().fold(kind, |hash, &c| mix(hash, c.into()))
}

fn mix(a: u64, b: u64) -> u64 {
    (a.rotate_left(29) ^ b).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
