//! What the small model sees of a passage: which hashed runs of letters, words and pairs of
//! nearby words it has. Training asks this same code, so the two cannot drift apart.

use super::passages::is_dense;

/// The number of weights.
pub const BUCKETS: usize = 1 << BITS;
const BITS: u32 = 19;
/// How far apart two words of a pair may be.
const REACH: usize = 4;
/// Letters of a word that count in a pair, which makes most inflections alike.
const STEM: usize = 6;

/// `t` is the end of "don't".
const NEGATIONS: [&str; 8] = ["never", "not", "t", "nunca", "nao", "jamais", "nie", "niemals"];

/// Scratch space, good for any number of passages.
pub struct Features {
    found: Vec<u32>,
    seen: Vec<u64>,
}

impl Features {
    pub fn new() -> Self {
        Self { found: Vec::with_capacity(2048), seen: vec![0; BUCKETS / 64] }
    }

    /// The buckets of a folded passage, each once.
    pub fn of(&mut self, passage: &[char]) -> &[u32] {
        for bucket in self.found.drain(..) {
            self.seen[bucket as usize / 64] = 0;
        }
        let (mut stems, mut forbidden) = ([0; REACH], 0);
        for word in words(passage) {
            // What a clause forbids is not what it asks for, so its words are other features.
            let scope = forbidden;
            let hash = |kind: u64, letters: &[char]| hash(kind + scope, letters);
            if NEGATIONS.iter().any(|it| it.chars().eq(word.iter().copied())) {
                forbidden = 8;
            } else if matches!(word, [',' | ';' | ':' | '!' | '.']) {
                forbidden = 0;
            }
            let stem = hash(1, &word[..word.len().min(STEM)]);
            self.add(hash(2, word));
            self.add(mix(stem, stems[0] ^ 3));
            if is_dense(word[0]) {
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
        &self.found
    }

    fn add(&mut self, hash: u64) {
        let bucket = (mix(hash, 0) >> (64 - BITS)) as u32;
        let (word, bit) = (&mut self.seen[bucket as usize / 64], 1 << (bucket % 64));
        if *word & bit == 0 {
            *word |= bit;
            self.found.push(bucket);
        }
    }
}

/// The words and punctuation marks of a folded passage: about one for each token of a neural model.
pub fn words(passage: &[char]) -> impl Iterator<Item = &[char]> {
    let chunks = passage.chunk_by(|&a, &b| is_letter(a) && is_letter(b));
    chunks.filter(|chunk| !chunk[0].is_ascii_whitespace())
}

/// Whether `c` joins its neighbours in a word. A Chinese or Japanese character stands alone.
fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || (matches!(c, '\u{c0}'..='\u{1fff}') && c != '।')
}

/// Written out because the weights depend on it: a library's hash may change between versions.
fn hash(kind: u64, letters: &[char]) -> u64 {
    letters.iter().fold(kind, |hash, &c| mix(hash, c.into()))
}

fn mix(a: u64, b: u64) -> u64 {
    (a.rotate_left(29) ^ b).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
