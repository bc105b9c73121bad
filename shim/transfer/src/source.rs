//! Resolves a sender's paths, and detects secret and hidden locations.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use recado_core::transfer::{Fault, Secret, Sources};
use recado_ipc::home::Home;
use recado_sys::MAX_LINKS;
use recado_sys::fs::link_loop;
use recado_text::secrets::{is_credential_file, is_credential_folder};

use crate::disk::read_fault;

/// Tests whether the sender's own agent settings forbid it to read an absolute path.
pub type IsDenied<'a> = &'a dyn Fn(&Path) -> bool;

/// Resolves a sender's paths against its working folder, its inbox and the Recado folder.
pub struct SourceResolver<'a> {
    folder: Option<PathBuf>,
    /// The sender's own inbox folder, if the sender is a session.
    inbox: Option<PathBuf>,
    recado: PathBuf,
    work: PathBuf,
    denied: IsDenied<'a>,
}

/// One of a sender's paths, with every symbolic link resolved.
pub struct Source {
    pub location: Location,
    /// Whether the path goes through a hidden name and ends outside the sender's folder and inbox.
    pub hidden: bool,
    /// Whether the path ends outside those folders, in which case hidden names below it are
    /// reported too. It is always false for a sender that has no folder.
    pub is_outside: bool,
}

/// The paths by which an entry can be reached.
#[derive(Default)]
pub struct Location {
    pub real: PathBuf,
    /// The entry's path through each symbolic link that led to it. `~/.aws` may link to a folder
    /// with an ordinary name.
    aliases: Vec<PathBuf>,
}

impl<'a> SourceResolver<'a> {
    pub fn new(sources: &Sources<'_>, home: &Home, denied: IsDenied<'a>) -> Self {
        let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Self {
            folder: sources.folder.map(|folder| real(folder.as_ref())),
            inbox: sources.sender.map(|id| real(&home.inbox()).join(id.to_string())),
            recado: real(home.path()),
            work: real(&home.work()),
            denied,
        }
    }

    pub fn resolve(&self, written: &Path) -> Result<Source, Fault> {
        let path = match (written.strip_prefix("~"), &self.folder) {
            (Ok(rest), _) => env::home_dir().ok_or(Fault::Missing)?.join(rest),
            (_, Some(folder)) => folder.join(written),
            _ if written.is_absolute() => written.to_owned(),
            _ => return Err(Fault::Relative),
        };
        let mut walker = PathWalker::default();
        walker.follow(&path).map_err(read_fault)?;
        let outside = !self.folder.iter().chain(&self.inbox).any(|it| walker.at.starts_with(it));
        // A delegate's folder is itself under `.recado`. So a hidden name on the way to the
        // sender's folder counts only if the path also ends under that name.
        let on_the_way = |at: &PathBuf| self.folder.as_ref().is_some_and(|it| it.starts_with(at));
        let counts = |at: &PathBuf| walker.at.starts_with(at) || !on_the_way(at);
        let hidden = outside && walker.hidden.iter().any(counts);
        Ok(Source { location: walker.end(), hidden, is_outside: outside && self.folder.is_some() })
    }

    /// Why a file or folder is a secret, if its location alone makes it one.
    pub fn secret_at(&self, location: &Location, is_folder: bool) -> Option<Secret<'static>> {
        let Location { real, aliases } = location;
        let is_credential = if is_folder { is_credential_folder } else { is_credential_file };
        let is_shared = || self.inbox.iter().chain([&self.work]).any(|it| real.starts_with(it));
        if aliases.iter().chain([real]).any(|path| is_credential(path)) {
            Some(Secret::Name)
        } else if real.starts_with(&self.recado) && !is_shared() {
            Some(Secret::Recado)
        } else {
            aliases.iter().chain([real]).any(|path| (self.denied)(path)).then_some(Secret::Denied)
        }
    }
}

impl Location {
    /// Descends to an entry of the current folder.
    pub fn push(&mut self, name: &OsStr) {
        self.aliases.iter_mut().chain([&mut self.real]).for_each(|path| path.push(name));
    }

    /// Returns to the parent folder.
    pub fn pop(&mut self) {
        self.aliases.iter_mut().chain([&mut self.real]).for_each(|path| _ = path.pop());
    }
}

pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// Resolves a path like `realpath`, but records each name on the way, because `~/.ssh` may link to
/// an ordinary name.
#[derive(Default)]
struct PathWalker {
    at: PathBuf,
    hidden: Vec<PathBuf>,
    links: usize,
    /// Each symbolic link that was followed, with its resolved target.
    followed: Vec<(PathBuf, PathBuf)>,
}

impl PathWalker {
    fn follow(&mut self, path: &Path) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::RootDir => self.at = "/".into(),
                Component::ParentDir => _ = self.at.pop(),
                Component::Normal(name) => self.enter(name)?,
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(())
    }

    fn enter(&mut self, name: &OsStr) -> io::Result<()> {
        let next = self.at.join(name);
        self.hidden.extend(is_hidden(name).then(|| next.clone()));
        if !fs::symlink_metadata(&next)?.is_symlink() {
            self.at = next;
            return Ok(());
        }
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(link_loop());
        }
        self.follow(&next.read_link()?)?;
        self.followed.push((next, self.at.clone()));
        Ok(())
    }

    fn end(self) -> Location {
        let aliases = self.followed.iter().filter_map(|(link, target)| {
            Some(link.iter().chain(self.at.strip_prefix(target).ok()?).collect())
        });
        Location { aliases: aliases.collect(), real: self.at }
    }
}
