//! Looking through a file of any size, in windows that overlap. Line ends play no part.

use std::io::{self, Read};

use super::{LOOKAHEAD_BYTES, rules};

/// How much is read at a time. A binary file is looked at only if it is smaller than this.
const CHUNK_BYTES: usize = 64 * 1024;
/// As in git, a file is binary if it has a zero among its first so many bytes.
const SNIFF_BYTES: usize = 8000;
/// How much of what precedes a secret is kept with it, such as its label.
const CONTEXT_BYTES: usize = 1024;

/// Looks for secrets in files, and keeps its buffer from one to the next.
#[derive(Default)]
pub struct FileScanner {
    window: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Encoding {
    /// UTF-8, or any other in which ASCII is itself.
    Bytes,
    Utf16(fn([u8; 2]) -> u16),
}

impl FileScanner {
    /// The kind of the first secret in a file.
    pub fn scan(&mut self, mut file: impl Read) -> io::Result<Option<&'static str>> {
        self.window.clear();
        let mut has_more = self.read(&mut file)?;
        let encoding = match self.window[..] {
            [0xff, 0xfe, ..] => Encoding::Utf16(u16::from_le_bytes),
            [0xfe, 0xff, ..] => Encoding::Utf16(u16::from_be_bytes),
            _ if has_more && self.window[..SNIFF_BYTES].contains(&0) => return Ok(None),
            _ => Encoding::Bytes,
        };
        self.decode(0, encoding);
        // A secret is judged in the one window that shows both what precedes and what follows it.
        let mut start = 0;
        loop {
            let end = self.window.len() - if has_more { LOOKAHEAD_BYTES } else { 0 };
            let mut found = rules::search(&self.window).into_iter();
            let found = found.find(|it| (start..end).contains(&it.place.start));
            if found.is_some() || !has_more {
                return Ok(found.map(|it| it.kind));
            }
            self.window.drain(..end - CONTEXT_BYTES);
            start = CONTEXT_BYTES;
            let kept = self.window.len();
            has_more = self.read(&mut file)?;
            self.decode(kept, encoding);
        }
    }

    /// Appends a chunk to the window, and says whether it was a whole one.
    fn read(&mut self, file: impl Read) -> io::Result<bool> {
        self.window.reserve(CHUNK_BYTES);
        Ok(file.take(CHUNK_BYTES as u64).read_to_end(&mut self.window)? == CHUNK_BYTES)
    }

    /// Makes one byte of each character from `start` on. The rules only tell ASCII from the rest.
    fn decode(&mut self, start: usize, encoding: Encoding) {
        let Encoding::Utf16(unit) = encoding else { return };
        let units = (self.window.len() - start) / 2;
        for index in 0..units {
            let pair = [self.window[start + 2 * index], self.window[start + 2 * index + 1]];
            self.window[start + index] = unit(pair).min(0x80) as u8;
        }
        self.window.truncate(start + units);
    }
}
