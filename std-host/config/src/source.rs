//! The settings files, each with its last good version.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use recado_core::Policy;
use recado_ipc::home::Home;
use recado_sys::fs::Contents;

use super::document::BYTES;
use super::{Mistake, Settings, parse_project, user};

/// The organisation's file.
const MANAGED: &str = "/etc/recado/config.toml";
/// Names a file that stands in for [`MANAGED`] where there is none, so it loosens nothing.
const STAND_IN_VARIABLE: &str = "RECADO_MANAGED_CONFIG";

/// Reads a file that need not exist, or enough of it to tell that it is too large.
pub fn read(path: &Path) -> Contents {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => {
            let mut bytes = Vec::new();
            fs::File::open(path)?.take(BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Ok(Some(bytes))
        }
        Ok(_) => Err(io::Error::other("it is not a plain file")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Err(_) if path.is_symlink() => Err(io::Error::other("it is a link to nothing")),
        Err(_) => Ok(None),
    }
}

/// One file.
struct Source<T> {
    path: PathBuf,
    copy: PathBuf,
    parse: fn(&[u8]) -> Result<T, Mistake>,
    good: Option<T>,
    /// What is wrong with it now.
    problem: Option<String>,
}

impl<T> Source<T> {
    fn new(path: PathBuf, copy: PathBuf, parse: fn(&[u8]) -> Result<T, Mistake>) -> Self {
        Self { path, copy, parse, good: None, problem: None }
    }

    fn update(&mut self, contents: Contents) {
        self.problem = self.accept(contents).err();
        if self.problem.is_some() && self.good.is_none() {
            self.good = fs::read(&self.copy).ok().and_then(|bytes| (self.parse)(&bytes).ok());
        }
    }

    fn accept(&mut self, contents: Contents) -> Result<(), String> {
        let path = self.path.display();
        let bytes = contents.map_err(|error| format!("{path} cannot be read: {error}"))?;
        let parsed = bytes.as_deref().map(self.parse).transpose();
        self.good = parsed.map_err(|mistake| format!("{path}, {mistake}"))?;
        if let Err(error) = self.remember(bytes) {
            tracing::warn!("cannot keep a copy of {path}: {error}");
        }
        Ok(())
    }

    fn remember(&self, bytes: Option<Vec<u8>>) -> io::Result<()> {
        if fs::read(&self.copy).ok() == bytes {
            return Ok(());
        }
        let (Some(bytes), Some(folder)) = (bytes, self.copy.parent()) else {
            return fs::remove_file(&self.copy);
        };
        if !folder.exists() {
            fs::create_dir(folder).and_then(|()| recado_ipc::home::make_private(folder))?;
        }
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&bytes)?;
        file.as_file().sync_data()?;
        file.persist(&self.copy)?;
        Ok(())
    }

    /// The problem, and what holds because of it.
    fn report(&self, otherwise: &str) -> Option<String> {
        let meanwhile =
            if self.good.is_some() { "its last good settings apply" } else { otherwise };
        Some(format!("{} (until it is mended, {meanwhile})", self.problem.as_ref()?))
    }
}

/// All the files of one host.
pub struct Sources {
    user: Source<Settings>,
    /// The first that exists applies.
    managed: Vec<Source<Policy>>,
}

impl Sources {
    /// The files of this host, not yet read.
    pub fn new(home: &Home) -> Self {
        let stand_in = env::var_os(STAND_IN_VARIABLE).and_then(|it| std::path::absolute(it).ok());
        Self::with_managed(home, [PathBuf::from(MANAGED)].into_iter().chain(stand_in))
    }

    pub fn with_managed(home: &Home, managed: impl IntoIterator<Item = PathBuf>) -> Self {
        let copies = home.last_good_settings();
        let managed = managed.into_iter().zip(["managed.toml", "stand-in.toml"]);
        Self {
            user: Source::new(home.config(), copies.join("user.toml"), user::parse),
            managed: managed
                .map(|(path, copy)| Source::new(path, copies.join(copy), parse_project))
                .collect(),
        }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        let managed = self.managed.iter().map(|source| &source.path);
        managed.chain([&self.user.path]).cloned().collect()
    }

    /// Reads every file.
    pub fn load(&mut self) -> Settings {
        for path in self.paths() {
            self.update(&path, read(&path));
        }
        self.settings()
    }

    /// Takes what the file at `path` now holds.
    pub fn update(&mut self, path: &Path, contents: Contents) {
        match self.managed.iter_mut().find(|source| source.path == path) {
            Some(managed) => managed.update(contents),
            None => self.user.update(contents),
        }
    }

    /// What is in force.
    pub fn settings(&self) -> Settings {
        let mut settings = self.user.good.clone().unwrap_or_default();
        settings.problems.extend(self.user.report("the defaults apply"));
        let exists = |source: &&Source<Policy>| source.good.is_some() || source.problem.is_some();
        if let Some(managed) = self.managed.iter().find(exists) {
            settings.config.managed = managed.good.unwrap_or(Policy::UNREADABLE);
            settings.problems.extend(managed.report("messages are held for the operator"));
        }
        settings
    }
}
