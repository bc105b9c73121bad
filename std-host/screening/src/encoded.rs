//! Finds text inside base64 or hex, which a language model can read and a person cannot.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// The shortest run that is decoded. Shorter ones are ordinary words, and could hide only two or
/// three words.
const MIN_RUN: usize = 20;
/// The narrowest line of wrapped base64.
const MIN_WRAPPED_LINE: usize = 60;

/// Returns the byte range and the decoded text of each run in `text` that decodes to text.
pub fn find(text: &str) -> Vec<(Range<usize>, String)> {
    let (bytes, mut found, mut start) = (text.as_bytes(), Vec::new(), 0);
    while start < bytes.len() {
        let end = run_end(bytes, start);
        if end - start >= MIN_RUN {
            let run = &text[start..end];
            // A wrapped run may be followed by an ordinary word, and a run may be the last part of
            // a path, so those parts are tried too.
            let attempts = [Some(0..run.len()), run.rfind('\n').map(|it| 0..it), after_slash(run)];
            found.extend(attempts.into_iter().flatten().find_map(|part| {
                let decoded = decode(&run[part.clone()])?;
                let end = start + part.end;
                let padding = bytes[end..].iter().take(2).take_while(|&&it| it == b'=').count();
                Some((start + part.start..end + padding, decoded))
            }));
        }
        start = end + 1;
    }
    found
}

fn after_slash(run: &str) -> Option<Range<usize>> {
    run.rfind('/').map(|slash| slash + 1..run.len())
}

fn run_end(bytes: &[u8], start: usize) -> usize {
    let (mut end, mut line) = (start, 0_usize);
    loop {
        match bytes.get(end) {
            Some(b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'+' | b'/' | b'-' | b'_') => line += 1,
            Some(b'\n') if line >= MIN_WRAPPED_LINE && line.is_multiple_of(4) => line = 0,
            _ => return end,
        }
        end += 1;
    }
}

fn decode(run: &str) -> Option<String> {
    let run = run.replace('\n', "").replace('-', "+").replace('_', "/");
    if run.len() < MIN_RUN {
        return None;
    }
    from_hex(&run).and_then(as_text).or_else(|| as_text(STANDARD_NO_PAD.decode(run).ok()?))
}

fn from_hex(run: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(run.get(at..at + 2)?, 16).ok();
    (0..run.len()).step_by(2).map(byte).collect()
}

/// Returns the bytes as a string if they look like text. Keys, digests and images do not.
fn as_text(bytes: Vec<u8>) -> Option<String> {
    let text = String::from_utf8(bytes).ok()?;
    let controls = text.chars().filter(|c| c.is_control() && !c.is_whitespace()).count();
    (controls * 16 < text.len()).then_some(text)
}
