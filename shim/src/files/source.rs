//! Where a sender's path leads, and whether that is somewhere secret or hidden.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use recado_core::parcel::{Fault, Secret, Sources};
use rustix::io::Errno;

use crate::home::Home;
use crate::secrets::{is_credential_file, is_credential_folder};

/// Links that one path may lead through, as in Linux.
const LINKS: u32 = 40;

/// Whether the sender's own agent settings forbid it to read what is at an absolute path.
pub type Denied<'a> = &'a dyn Fn(&Path) -> bool;

/// The places that a sender's paths are read against.
pub struct Ground<'a> {
    folder: Option<PathBuf>,
    /// The sender's own inbox folder, if it is a session.
    inbox: Option<PathBuf>,
    recado: PathBuf,
    work: PathBuf,
    denied: Denied<'a>,
}

/// One of a sender's paths, with every link in it followed.
pub struct Source {
    pub location: Location,
    /// Whether it ends outside the sender's folder and inbox, and came there by a hidden name.
    pub hidden: bool,
    /// Whether a hidden name inside it counts as such too. Only a session has a folder to leave.
    pub strayed: bool,
}

/// Where an entry is.
#[derive(Default)]
pub struct Location {
    pub real: PathBuf,
    /// Its path through each link on the way: `~/.aws` may be a link to a folder with a plain name.
    aliases: Vec<PathBuf>,
}

impl<'a> Ground<'a> {
    pub fn new(sources: &Sources<'_>, home: &Home, denied: Denied<'a>) -> Self {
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
        let mut trail = Trail::default();
        trail.follow(&path).map_err(super::pack::unreadable)?;
        let outside = !self.folder.iter().chain(&self.inbox).any(|it| trail.at.starts_with(it));
        // A delegate's folder is itself under `.recado`. Only what is beyond the way there counts,
        // unless the path ends under such a name too.
        let on_the_way = |at: &PathBuf| self.folder.as_ref().is_some_and(|it| it.starts_with(at));
        let counts = |at: &PathBuf| trail.at.starts_with(at) || !on_the_way(at);
        let hidden = outside && trail.hidden.iter().any(counts);
        Ok(Source { location: trail.end(), hidden, strayed: outside && self.folder.is_some() })
    }

    /// Why a file or folder is a secret, if its place alone makes it one.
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
    /// Moves to an entry of the current folder.
    pub fn push(&mut self, name: &OsStr) {
        self.aliases.iter_mut().chain([&mut self.real]).for_each(|path| path.push(name));
    }

    /// Moves back to the folder.
    pub fn pop(&mut self) {
        self.aliases.iter_mut().chain([&mut self.real]).for_each(|path| _ = path.pop());
    }
}

pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// Like `realpath`, but it sees each name on the way: `~/.ssh` may be a link to a plain one.
#[derive(Default)]
struct Trail {
    at: PathBuf,
    hidden: Vec<PathBuf>,
    links: u32,
    /// Each link that was followed, and where it led.
    followed: Vec<(PathBuf, PathBuf)>,
}

impl Trail {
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
        if self.links > LINKS {
            return Err(Errno::LOOP.into());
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
