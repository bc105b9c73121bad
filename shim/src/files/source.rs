//! Where a sender's path leads, and whether by a hidden name.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use recado_core::parcel::Fault;
use rustix::io::Errno;

/// Links that one path may lead through, as in Linux.
const LINKS: u32 = 40;

/// The places that a sender's paths are read against.
pub struct Ground {
    folder: Option<PathBuf>,
    inbox: PathBuf,
}

/// One of a sender's paths, with every link in it followed.
pub struct Source {
    pub path: PathBuf,
    /// Whether it ends outside the sender's folder and inbox, and came there by a hidden name.
    pub hidden: bool,
    /// Whether a hidden name inside it counts as such too. Only a session has a folder to leave.
    pub strayed: bool,
}

impl Ground {
    pub fn new(folder: Option<&str>, inbox: &Path) -> Self {
        let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Self { folder: folder.map(|folder| real(folder.as_ref())), inbox: real(inbox) }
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
        let outside = !self.folder.iter().chain([&self.inbox]).any(|it| trail.at.starts_with(it));
        // A delegate's folder is itself under `.recado`. Only what is beyond the way there counts,
        // unless the path ends under such a name too.
        let on_the_way = |at: &PathBuf| self.folder.as_ref().is_some_and(|it| it.starts_with(at));
        let counts = |at: &PathBuf| trail.at.starts_with(at) || !on_the_way(at);
        let hidden = outside && trail.hidden.iter().any(counts);
        Ok(Source { path: trail.at, hidden, strayed: outside && self.folder.is_some() })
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
        if self.links > LINKS { Err(Errno::LOOP.into()) } else { self.follow(&next.read_link()?) }
    }
}
