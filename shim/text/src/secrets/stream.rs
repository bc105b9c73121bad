//! Scans a file of any size in overlapping windows, regardless of line breaks.

use std::io::{self, Read};

use super::rules::{self, LOOKAHEAD_BYTES, Source};

/// The size of one read. A binary file that is smaller than this is scanned as a text is.
const CHUNK_BYTES: usize = 64 * 1024;
/// How much of a binary file is scanned, unless it is a core dump or an SQLite database.
const BINARY_BYTES: u64 = 32 << 20;
/// As in git, a file is binary if this many leading bytes contain a zero.
const SNIFF_BYTES: usize = 8000;
/// The bytes kept before a possible secret, so that its label is still visible.
const CONTEXT_BYTES: usize = 1024;

/// Scans files for secrets, reusing one buffer.
#[derive(Default)]
pub struct FileScanner {
    window: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Encoding {
    /// UTF-8, or any other encoding that is a superset of ASCII.
    Bytes,
    Utf16(fn([u8; 2]) -> u16),
}

impl FileScanner {
    /// Returns the kind of the first secret in a file.
    pub fn scan(&mut self, mut file: impl Read) -> io::Result<Option<&'static str>> {
        self.window.clear();
        let mut has_more = self.read(&mut file)?;
        let encoding = match self.window[..] {
            [0xff, 0xfe, ..] => Encoding::Utf16(u16::from_le_bytes),
            [0xfe, 0xff, ..] => Encoding::Utf16(u16::from_be_bytes),
            _ => Encoding::Bytes,
        };
        let (source, limit) = match encoding {
            Encoding::Bytes if has_more => source_and_limit(&self.window),
            _ => (Source::File, u64::MAX),
        };
        let mut file = file.take(limit - CHUNK_BYTES as u64);
        self.decode(0, encoding);
        // Each secret is judged only in the window that holds both its context and its lookahead.
        let mut start = 0;
        loop {
            let end = self.window.len() - if has_more { LOOKAHEAD_BYTES } else { 0 };
            let mut found = rules::search(&self.window, source).into_iter();
            let found = found.find(|it| (start..end).contains(&it.range.start));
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

    /// Appends a chunk to the window, and returns whether the chunk was full.
    fn read(&mut self, file: impl Read) -> io::Result<bool> {
        self.window.reserve(CHUNK_BYTES);
        Ok(file.take(CHUNK_BYTES as u64).read_to_end(&mut self.window)? == CHUNK_BYTES)
    }

    /// Reduces each UTF-16 unit from `start` on to one byte. The rules only distinguish ASCII from
    /// the rest.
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

/// Which rules apply to a file, and how many of its bytes to scan, judging by its first full chunk.
fn source_and_limit(chunk: &[u8]) -> (Source, u64) {
    // An ELF file's type is at offset 16, in the file's own byte order. 4 is `ET_CORE`.
    let is_core_dump = chunk.starts_with(b"\x7fELF") && matches!(chunk[16..18], [4, 0] | [0, 4]);
    if is_core_dump || !chunk[..SNIFF_BYTES].contains(&0) {
        (Source::File, u64::MAX)
    } else if chunk.starts_with(b"SQLite format 3\0") {
        (Source::Binary, u64::MAX)
    } else {
        (Source::Binary, BINARY_BYTES)
    }
}
