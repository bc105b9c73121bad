//! Splits the input into lines in bounded memory, and recovers the request id of a line that cannot
//! be parsed.

use std::io::{self, Stdin};
use std::mem;
use std::ops::Range;

use recado_core::limits::FRAME_BYTES;
use recado_sys::stdio::StdStream;
use serde_json::Value;
use tokio::io::Interest;

/// The longest line that is kept. It fits the longest texts, even with JSON escapes.
pub const LINE_BYTES: usize = 4 * FRAME_BYTES;
/// The most JSON values in a line. A value of two bytes takes about a hundred times that once
/// parsed.
pub const LINE_VALUES: usize = 20_000;
const CHUNK_BYTES: usize = 16 * 1024;
/// The most bytes kept of an outline, which is far more than any JSON-RPC message needs.
const OUTLINE_BYTES: usize = 1024;

/// A line, or only its outline if it is too large.
pub enum Line {
    Whole(Vec<u8>),
    TooLong(Outline),
}

impl Line {
    fn extend(&mut self, bytes: &[u8]) {
        match self {
            Self::Whole(line) if line.len() + bytes.len() <= LINE_BYTES => line.extend(bytes),
            Self::Whole(line) => {
                *self = Self::TooLong(Outline::of(line));
                self.extend(bytes);
            }
            Self::TooLong(outline) => outline.extend(bytes),
        }
    }

    fn end(self) -> Self {
        match &self {
            Self::Whole(line) if line.len() > LINE_VALUES => match Outline::of(line) {
                outline if outline.values > LINE_VALUES => Self::TooLong(outline),
                _ => self,
            },
            _ => self,
        }
    }
}

/// The lines of standard input.
pub struct Lines {
    stdin: StdStream<Stdin>,
    chunk: Box<[u8]>,
    unused: Range<usize>,
    ended: bool,
}

impl Lines {
    pub fn new() -> Self {
        let stdin = StdStream::new(io::stdin(), Interest::READABLE);
        Self { stdin, chunk: vec![0; CHUNK_BYTES].into(), unused: 0..0, ended: false }
    }

    /// Reads the next line. The last one needs no line break, and a read error counts as the end of
    /// input.
    pub async fn next(&mut self) -> Option<Line> {
        let mut line = Line::Whole(Vec::new());
        while !self.ended {
            let unused = &self.chunk[self.unused.clone()];
            if let Some(end) = unused.iter().position(|&byte| byte == b'\n') {
                line.extend(&unused[..end]);
                self.unused.start += end + 1;
                return Some(line.end());
            }
            line.extend(unused);
            self.unused = 0..self.stdin.read(&mut self.chunk).await.unwrap_or(0);
            if self.unused.is_empty() {
                self.ended = true;
                return Some(line.end());
            }
        }
        None
    }
}

/// The top level of a JSON object, with all nested values emptied.
///
/// It recovers the `id` of a request whose `params` are too long or malformed, so that the error
/// reaches the waiting call. A bounded read cannot do that, because the `id` may come after the
/// `params`.
#[derive(Default)]
pub struct Outline {
    kept: Vec<u8>,
    /// The approximate number of values so far, including nested ones.
    values: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    pub fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.extend(bytes);
        outline
    }

    /// Parses the top level. Returns null if even that is not JSON.
    pub fn value(&self) -> Value {
        serde_json::from_slice(&self.kept).unwrap_or_default()
    }

    fn extend(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.depth;
            self.values += usize::from(!self.in_string && matches!(byte, b',' | b'[' | b'{'));
            match byte {
                _ if mem::take(&mut self.escaped) => {}
                b'"' => self.in_string = !self.in_string,
                b'\\' => self.escaped = self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = before.saturating_sub(1),
                _ => {}
            }
            if before.min(self.depth) <= 1 && self.kept.len() < OUTLINE_BYTES {
                self.kept.push(byte);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_outline_ignores_nested_values() {
        let line = br#"{"params":{"id":1,"text":"}} \"id\":2 \\","list":[[{}]]},"id":"a\"{"}"#;
        assert_eq!(Outline::of(line).value(), json!({"params": {}, "id": "a\"{"}));
    }
}
