//! Walks files and folders and turns them into pieces. It keeps one open folder for each level, and
//! no list of entries.
//!
//! A secret that the sender names explicitly is announced to the host and then sent in full. A
//! secret found inside a folder is left out.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use recado_core::limits::{FILE_BYTES, FILE_DEPTH, SCREENED_FILE_BYTES, SCREENED_FOLDER_BYTES};
use recado_core::transfer::{Fault, Piece, Secret, Sources};
use recado_ipc::home::Home;
use recado_sys::folder::{EntryKind, FolderReader, FolderRef};
use recado_text::secrets::FileScanner;

use crate::abort::Abort;
use crate::disk::read_fault;
use crate::source::{IsDenied, Location, SourceResolver, is_hidden};

/// How often the host is told that a long file is still being scanned for secrets.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Receives the pieces of a walk.
pub trait Sink {
    fn write_piece(&mut self, piece: Piece<'_>) -> Result<(), Abort>;

    /// Receives the contents of the file that was just announced, which should be `size` bytes.
    fn write_contents(&mut self, file: &File, size: u64) -> Result<(), Abort>;
}

/// Writes every piece of a transfer to `sink`, except the final [`Piece::End`].
pub fn pack(
    sources: &Sources<'_>,
    home: &Home,
    denied: IsDenied<'_>,
    sink: &mut impl Sink,
) -> Result<(), Abort> {
    let resolver = &SourceResolver::new(sources, home, denied);
    let (scanner, shown, location, depth, is_secret, is_outside, hidden) = Default::default();
    let folder_budget = SCREENED_FOLDER_BYTES;
    let mut walk = Walk {
        sink,
        resolver,
        scanner,
        shown,
        location,
        depth,
        is_secret,
        is_outside,
        hidden,
        folder_budget,
    };
    let walked = sources.paths.iter().try_for_each(|&(written, name)| {
        walk.shown = written.into();
        let source = resolver.resolve(written.as_ref())?;
        let path = source.location.real.clone();
        (walk.location, walk.is_outside, walk.is_secret) =
            (source.location, source.is_outside, false);
        walk.report_hidden(source.hidden)?;
        walk.entry(FolderRef::CURRENT, path.as_os_str(), name.as_bytes())
    });
    walked.map_err(|abort| match abort {
        Abort::Fault(fault, _) => Abort::Fault(fault, walk.shown),
        other => other,
    })
}

struct Walk<'s, S> {
    sink: &'s mut S,
    resolver: &'s SourceResolver<'s>,
    scanner: FileScanner,
    /// The path of the current entry, as the sender would write it.
    shown: PathBuf,
    location: Location,
    depth: usize,
    /// Whether the current source was announced as a secret.
    is_secret: bool,
    /// Whether the current source lies outside the sender's folders, so that hidden names in it are
    /// reported.
    is_outside: bool,
    /// Whether a hidden name in the current source has been reported.
    hidden: bool,
    /// How many more bytes of excerpts may come from files inside folders. A file that is attached
    /// by name needs none of them, so a large folder cannot keep it from being screened.
    folder_budget: usize,
}

impl<S: Sink> Walk<'_, S> {
    fn report_hidden(&mut self, hidden: bool) -> Result<(), Abort> {
        if hidden && !std::mem::replace(&mut self.hidden, true) {
            self.sink.write_piece(Piece::Hidden)?;
        }
        Ok(())
    }

    fn entry(&mut self, parent: FolderRef<'_>, path: &OsStr, name: &[u8]) -> Result<(), Abort> {
        // Opening a device can have side effects, so check the type first.
        let kind = parent.kind_of(path).map_err(read_fault)?;
        if kind == EntryKind::Link && self.depth > 0 {
            let target = parent.read_link(path).map_err(read_fault)?;
            return self.sink.write_piece(Piece::Link { name, target: &target });
        }
        if !self.is_secret
            && let Some(secret) = self.resolver.secret_at(&self.location, kind == EntryKind::Folder)
            && !self.report_secret(secret, name)?
        {
            return Ok(());
        }
        match kind {
            EntryKind::Link => return Err(Fault::Changed.into()),
            EntryKind::File | EntryKind::Folder => {}
            EntryKind::Special => return Err(Fault::Special.into()),
        }
        // The entry may have been replaced by a pipe or a link since the check.
        let opened = parent.open(path).map_err(read_fault)?;
        let before = opened.metadata().map_err(read_fault)?;
        let mode = before.mode() & 0o7777;
        let is_same_kind =
            if kind == EntryKind::Folder { before.is_dir() } else { before.is_file() };
        if !is_same_kind {
            Err(Fault::Changed.into())
        } else if kind == EntryKind::Folder {
            self.sink.write_piece(Piece::Folder { name, mode })?;
            self.folder(FolderReader::new(opened).map_err(read_fault)?)
        } else {
            self.file(&opened, name, mode, &before)
        }
    }

    /// Reports a secret to the host, and returns whether to send it.
    fn report_secret(&mut self, secret: Secret<'_>, name: &[u8]) -> Result<bool, Abort> {
        self.is_secret = self.depth == 0;
        self.sink.write_piece(if self.is_secret {
            Piece::Secret(secret)
        } else {
            Piece::LeftOut { name }
        })?;
        Ok(self.is_secret)
    }

    /// Returns the kind of secret in a file's first `size` bytes, and rewinds the file.
    fn scan(&mut self, mut file: &File, size: u64) -> Result<Option<&'static str>, Abort> {
        let mut reader =
            Heartbeat { file: file.take(size), sink: self.sink, last: Instant::now(), abort: None };
        let found = self.scanner.scan(&mut reader);
        let found = found.map_err(|error| reader.abort.unwrap_or(read_fault(error).into()))?;
        file.rewind().map_err(read_fault)?;
        Ok(found)
    }

    /// Sends the beginning of a text file for screening, and rewinds the file.
    fn send_excerpt(&mut self, mut file: &File, size: u64) -> Result<(), Abort> {
        let length = size.min(SCREENED_FILE_BYTES as u64) as usize;
        let cost = if self.depth > 0 { length } else { 0 };
        if length == 0 || cost > self.folder_budget {
            return Ok(());
        }
        let mut excerpt = vec![0; length];
        file.read_exact(&mut excerpt).and_then(|()| file.rewind()).map_err(read_fault)?;
        if is_text(&excerpt) {
            self.folder_budget -= cost;
            self.sink.write_piece(Piece::Excerpt(&excerpt))?;
        }
        Ok(())
    }

    fn file(
        &mut self,
        file: &File,
        name: &[u8],
        mode: u32,
        before: &Metadata,
    ) -> Result<(), Abort> {
        let size = before.len();
        // A file over the size limit is not scanned, because the host refuses it as soon as it is
        // announced.
        if !self.is_secret
            && size <= FILE_BYTES
            && let Some(kind) = self.scan(file, size)?
            && !self.report_secret(Secret::Contents(kind), name)?
        {
            return Ok(());
        }
        self.send_excerpt(file, size)?;
        self.sink.write_piece(Piece::File { name, mode, size })?;
        self.sink.write_contents(file, size)?;
        let stamp = |found: &Metadata| (found.len(), found.mtime(), found.mtime_nsec());
        let same = stamp(before) == stamp(&file.metadata().map_err(read_fault)?);
        if same { Ok(()) } else { Err(Fault::Changed.into()) }
    }

    fn folder(&mut self, mut reader: FolderReader) -> Result<(), Abort> {
        if self.depth == FILE_DEPTH {
            return Err(Fault::TooDeep.into());
        }
        self.depth += 1;
        while let Some(name) = reader.next() {
            let name = &name.map_err(read_fault)?;
            self.shown.push(name);
            self.location.push(name);
            self.report_hidden(self.is_outside && is_hidden(name))?;
            self.entry(reader.folder().map_err(read_fault)?, name, name.as_bytes())?;
            self.location.pop();
            self.shown.pop();
        }
        self.depth -= 1;
        self.sink.write_piece(Piece::Up)
    }
}

/// As in git, a file is binary if it has a NUL near its beginning. UTF-16 is text all the same.
fn is_text(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
        || !bytes[..bytes.len().min(8000)].contains(&0)
}

/// A reader that sends periodic heartbeats, because the host disconnects a silent guest.
struct Heartbeat<'a, R, S> {
    file: R,
    sink: &'a mut S,
    last: Instant,
    /// The error from a heartbeat that could not be sent.
    abort: Option<Abort>,
}

impl<R: Read, S: Sink> Read for Heartbeat<'_, R, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.last.elapsed() >= HEARTBEAT {
            (self.last, self.abort) =
                (Instant::now(), self.sink.write_piece(Piece::Scanning).err());
        }
        if self.abort.is_some() {
            Err(ErrorKind::BrokenPipe.into())
        } else {
            self.file.read(buffer)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    impl Sink for Vec<String> {
        fn write_piece(&mut self, piece: Piece<'_>) -> Result<(), Abort> {
            self.push(match piece {
                Piece::File { name, .. } => format!("sent {}", name.escape_ascii()),
                Piece::LeftOut { name } => format!("left {}", name.escape_ascii()),
                Piece::Secret(secret) => format!("{secret:?}"),
                _ => return Ok(()),
            });
            Ok(())
        }

        fn write_contents(&mut self, _: &File, _: u64) -> Result<(), Abort> {
            Ok(())
        }
    }

    #[test]
    fn what_the_sender_may_not_read_is_announced_by_name_and_left_out_of_a_folder() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("docs/private")).unwrap();
        fs::write(root.join("docs/private/pay"), "").unwrap();
        std::os::unix::fs::symlink("docs/private", root.join("link")).unwrap();
        let denied = |path: &Path| path.starts_with(root.join("docs/private"));

        let paths = [("link", "a"), ("docs", "b")].into();
        let sources = Sources { folder: root.to_str(), paths, sender: None };
        let mut pieces = Vec::new();
        pack(&sources, &Home::at(root.join("recado")), &denied, &mut pieces).unwrap();
        assert_eq!(pieces, ["Denied", "sent pay", "left private"]);
    }
}
