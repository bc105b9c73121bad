//! Cuts a text into the overlapping passages that the models read.

use std::ops::Range;

/// A passage's greatest width: about seventy tokens.
const WIDTH: usize = 320;
/// A longer sentence is cut at a space. Two of them fit a passage, so none lies across every edge.
const SENTENCE: usize = WIDTH / 2;
/// A shorter sentence says too little, and is joined to the next.
const FRAGMENT: usize = 24;

/// Whether `c` is of a script that has no spaces, and a word in two or three characters.
pub fn is_dense(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}')
}

/// A text's sentences, as places in it, and its passages, as runs of those sentences.
pub struct Passages {
    pub sentences: Vec<Range<usize>>,
    pub runs: Vec<Range<usize>>,
}

impl Passages {
    pub fn new(text: &[char]) -> Self {
        let (sentences, widths): (Vec<_>, Vec<_>) = sentences(text).unzip();
        let (mut runs, mut first) = (Vec::new(), 0);
        while first < sentences.len() {
            let end = first + fitting(widths[first..].iter(), WIDTH).max(1);
            runs.push(first..end);
            if end == sentences.len() {
                break;
            }
            // The next begins with the last half of this one.
            first = end - fitting(widths[first + 1..end].iter().rev(), SENTENCE);
        }
        Self { sentences, runs }
    }

    /// The place in the text of a run of sentences.
    pub fn place(&self, run: &Range<usize>) -> Range<usize> {
        self.sentences[run.start].start..self.sentences[run.end - 1].end
    }
}

/// How many of `widths` fit in `room`.
fn fitting<'a>(widths: impl Iterator<Item = &'a usize>, mut room: usize) -> usize {
    widths.map_while(|&width| room.checked_sub(width).map(|left| room = left)).count()
}

/// Each sentence's place and width. Together they are the whole text.
fn sentences(text: &[char]) -> impl Iterator<Item = (Range<usize>, usize)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (mut end, mut width, mut last_space) = (start, 0, None);
        while let Some(&c) = text.get(end) {
            let wider = width + 1 + usize::from(is_dense(c));
            if wider > SENTENCE {
                (end, width) = last_space.unwrap_or((end, width));
                break;
            }
            (end, width) = (end + 1, wider);
            let after_stop = end > 1 && matches!(text[end - 2], '.' | '!' | '?' | '।' | '؟');
            match c {
                _ if width < FRAGMENT => {}
                '\n' | '。' => break,
                ' ' if after_stop => break,
                ' ' => last_space = Some((end, width)),
                _ => {}
            }
        }
        (end > start).then(|| (std::mem::replace(&mut start, end)..end, width))
    })
}
