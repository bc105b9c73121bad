//! What files land as, and screening what they are called.

use std::path::{Component, Path};

use recado_core::limits::{FILE_NAME_BYTES, NAME_BYTES};
use recado_core::parcel::{Piece, is_name};
use recado_shim::excerpt::bounded;

use super::LeftOut;
use crate::screening::{self, Screened, Screener};

/// Names are screened so many bytes at a time, as the listing that a recipient might print.
const BATCH_BYTES: usize = 8 * 1024;

/// The name that each path lands under: its last, with a number if an earlier path has that.
pub fn landed(paths: &[String], folder: Option<&str>) -> Vec<String> {
    let mut names = Vec::new();
    for path in paths {
        let own = last_name(path, folder);
        let (stem, extensions) =
            own.split_at(Path::new(own).file_prefix().map_or(0, |it| it.len()));
        let mut name = own.to_owned();
        for number in 2.. {
            if !names.iter().any(|taken: &String| taken.eq_ignore_ascii_case(&name)) {
                break;
            }
            let tail = format!("-{number}{}", bounded(extensions, FILE_NAME_BYTES / 2));
            name = format!("{}{tail}", bounded(stem, FILE_NAME_BYTES - tail.len()));
        }
        names.push(name);
    }
    names
}

/// `.` and `..` are called after the folder that they mean. That name is cut short, because a
/// message's size in a result was reckoned from its paths.
fn last_name<'a>(path: &'a str, folder: Option<&'a str>) -> &'a str {
    let mut names = Vec::new();
    let start = folder.filter(|_| !Path::new(path).starts_with("~")).unwrap_or("/");
    for component in Path::new(start).components().chain(Path::new(path).components()) {
        match component {
            Component::Normal(name) => names.push(name.to_str().unwrap_or_default()),
            Component::ParentDir => _ = names.pop(),
            Component::RootDir => names.clear(),
            Component::CurDir | Component::Prefix(_) => {}
        }
    }
    let room = if Path::new(path).file_name().is_some() { FILE_NAME_BYTES } else { NAME_BYTES };
    match names.pop().map(|name| bounded(name, room)) {
        Some("~") if Path::new(path) == Path::new("~") => "home",
        Some(name) if is_name(name.as_bytes()) => name,
        _ => "files",
    }
}

/// Screens the names and link targets of a parcel, until one is flagged.
pub struct Sieve<'a> {
    screener: &'a Screener,
    batch: String,
    verdict: Screened,
}

impl<'a> Sieve<'a> {
    /// Goes on from the verdict on the message's own texts.
    pub fn new(screener: &'a Screener, verdict: Screened) -> Self {
        Self { screener, batch: String::new(), verdict }
    }

    pub fn take(&mut self, piece: Piece<'_>) -> Result<(), screening::Error> {
        match piece {
            Piece::File { name, .. } | Piece::Folder { name, .. } => self.add(name),
            Piece::Link { name, target } => self.add(name).and_then(|()| self.add(target)),
            _ => Ok(()),
        }
    }

    /// Gives the verdict, once it has also screened the paths that the message will name.
    pub fn finish(mut self, left_out: &LeftOut) -> Result<Screened, screening::Error> {
        left_out.paths.iter().try_for_each(|path| self.add(path.replace('/', " ").as_bytes()))?;
        self.sift().map(|()| self.verdict)
    }

    fn add(&mut self, name: &[u8]) -> Result<(), screening::Error> {
        // In a name these stand for spaces.
        self.batch += &String::from_utf8_lossy(name).replace(['_', '-'], " ");
        self.batch.push('\n');
        if self.batch.len() < BATCH_BYTES { Ok(()) } else { self.sift() }
    }

    fn sift(&mut self) -> Result<(), screening::Error> {
        if !self.verdict.flagged {
            let secrets = self.verdict.secrets.clone();
            self.verdict = Screened { secrets, ..self.screener.screen(&self.batch)? };
        }
        self.batch.clear();
        Ok(())
    }
}
