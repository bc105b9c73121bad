//! Splits a text into the overlapping passages that the models score.

use std::ops::Range;

/// A passage's greatest width, about seventy tokens. A CJK character counts as two, any other as
/// one.
const MAX_PASSAGE_WIDTH: usize = 320;
/// A longer sentence is split at a space. Any two sentences then fit in one passage, so passages
/// can always overlap.
const MAX_SENTENCE_WIDTH: usize = MAX_PASSAGE_WIDTH / 2;
/// A shorter sentence says too little, and is joined to the next.
const MIN_SENTENCE_WIDTH: usize = 24;

/// Whether `c` is Chinese, Japanese or Korean, in which a word takes only two or three characters.
pub fn is_cjk(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}')
}

/// A text's sentences, as spans of it, and its passages, as ranges of indices into `sentences`.
pub struct Passages {
    pub sentences: Vec<Range<usize>>,
    pub runs: Vec<Range<usize>>,
}

impl Passages {
    pub fn new(text: &[char]) -> Self {
        let (sentences, widths): (Vec<_>, Vec<_>) = sentences(text).unzip();
        let (mut runs, mut first) = (Vec::new(), 0);
        while first < sentences.len() {
            let end = first + count_fitting(widths[first..].iter(), MAX_PASSAGE_WIDTH).max(1);
            runs.push(first..end);
            if end == sentences.len() {
                break;
            }
            // The next passage begins with the last half of this one.
            first = end - count_fitting(widths[first + 1..end].iter().rev(), MAX_SENTENCE_WIDTH);
        }
        Self { sentences, runs }
    }

    /// The span of the text that a run of sentences covers.
    pub fn span(&self, run: &Range<usize>) -> Range<usize> {
        self.sentences[run.start].start..self.sentences[run.end - 1].end
    }
}

/// How many of `widths`, from the first, fit in `capacity`.
fn count_fitting<'a>(widths: impl Iterator<Item = &'a usize>, mut capacity: usize) -> usize {
    widths.map_while(|&width| capacity.checked_sub(width).map(|left| capacity = left)).count()
}

/// Returns each sentence's span and width. Together the spans cover the whole text.
fn sentences(text: &[char]) -> impl Iterator<Item = (Range<usize>, usize)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (mut end, mut width, mut last_space) = (start, 0, None);
        while let Some(&c) = text.get(end) {
            let wider = width + 1 + usize::from(is_cjk(c));
            if wider > MAX_SENTENCE_WIDTH {
                (end, width) = last_space.unwrap_or((end, width));
                break;
            }
            (end, width) = (end + 1, wider);
            let after_stop = end > 1 && matches!(text[end - 2], '.' | '!' | '?' | '।' | '؟');
            match c {
                _ if width < MIN_SENTENCE_WIDTH => {}
                '\n' | '。' => break,
                ' ' if after_stop => break,
                ' ' => last_space = Some((end, width)),
                _ => {}
            }
        }
        (end > start).then(|| (std::mem::replace(&mut start, end)..end, width))
    })
}
