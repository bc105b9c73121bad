//! Loads the settings files. While a file is invalid, a saved copy of its last good version
//! applies.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use recado_core::Policy;
use recado_ipc::home::Home;
use recado_sys::fs::Contents;

use super::document::ConfigError;
use super::document::MAX_FILE_BYTES;
use super::messages::parse_managed;
use super::settings::Settings;
use super::user;

/// The organisation's file.
const MANAGED: &str = "/etc/recado/config.toml";
/// Names a file to use if [`MANAGED`] does not exist. It can therefore never loosen that file.
const FALLBACK_VARIABLE: &str = "RECADO_MANAGED_CONFIG";

/// Reads a file, or enough of it to tell that it is too large. Returns `None` if it is absent.
pub fn read(path: &Path) -> Contents {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => {
            let mut bytes = Vec::new();
            fs::File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Ok(Some(bytes))
        }
        Ok(_) => Err(io::Error::other("it is not a plain file")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Err(_) if path.is_symlink() => Err(io::Error::other("it is a link to nothing")),
        Err(_) => Ok(None),
    }
}

/// One settings file, and its last good version.
struct Source<T> {
    path: PathBuf,
    last_good_path: PathBuf,
    parse: fn(&[u8]) -> Result<T, ConfigError>,
    last_good: Option<T>,
    /// The file's current error, if it has one.
    problem: Option<String>,
}

impl<T> Source<T> {
    fn new(
        path: PathBuf,
        last_good_path: PathBuf,
        parse: fn(&[u8]) -> Result<T, ConfigError>,
    ) -> Self {
        Self { path, last_good_path, parse, last_good: None, problem: None }
    }

    fn update(&mut self, contents: Contents) {
        self.problem = self.accept(contents).err();
        if self.problem.is_some() && self.last_good.is_none() {
            self.last_good =
                fs::read(&self.last_good_path).ok().and_then(|bytes| (self.parse)(&bytes).ok());
        }
    }

    fn accept(&mut self, contents: Contents) -> Result<(), String> {
        let path = self.path.display();
        let bytes = contents.map_err(|error| format!("{path} cannot be read: {error}"))?;
        let parsed = bytes.as_deref().map(self.parse).transpose();
        self.last_good = parsed.map_err(|error| format!("{path}, {error}"))?;
        if let Err(error) = self.save_last_good(bytes) {
            tracing::warn!("cannot keep a copy of {path}: {error}");
        }
        Ok(())
    }

    fn save_last_good(&self, bytes: Option<Vec<u8>>) -> io::Result<()> {
        if fs::read(&self.last_good_path).ok() == bytes {
            return Ok(());
        }
        let (Some(bytes), Some(folder)) = (bytes, self.last_good_path.parent()) else {
            return fs::remove_file(&self.last_good_path);
        };
        if !folder.exists() {
            fs::create_dir(folder).and_then(|()| recado_ipc::home::make_private(folder))?;
        }
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&bytes)?;
        file.as_file().sync_data()?;
        file.persist(&self.last_good_path)?;
        Ok(())
    }

    /// Describes the file's error, and which settings apply meanwhile.
    fn report(&self, otherwise: &str) -> Option<String> {
        let in_force =
            if self.last_good.is_some() { "its last good settings apply" } else { otherwise };
        Some(format!("{} (until it is fixed, {in_force})", self.problem.as_ref()?))
    }
}

/// All the settings files of one host.
pub struct Sources {
    user: Source<Settings>,
    /// The candidates for the managed file. The first that exists applies.
    managed: Vec<Source<Policy>>,
}

impl Sources {
    /// Locates this host's files, without reading them.
    pub fn new(home: &Home) -> Self {
        let fallback = env::var_os(FALLBACK_VARIABLE).and_then(|it| std::path::absolute(it).ok());
        Self::with_managed(home, [PathBuf::from(MANAGED)].into_iter().chain(fallback))
    }

    pub fn with_managed(home: &Home, managed: impl IntoIterator<Item = PathBuf>) -> Self {
        let copies = home.last_good_settings();
        let managed = managed.into_iter().zip(["managed.toml", "stand-in.toml"]);
        Self {
            user: Source::new(home.config(), copies.join("user.toml"), user::parse),
            managed: managed
                .map(|(path, last_good_path)| {
                    Source::new(path, copies.join(last_good_path), parse_managed)
                })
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

    /// Records new contents for the file at `path`.
    pub fn update(&mut self, path: &Path, contents: Contents) {
        match self.managed.iter_mut().find(|source| source.path == path) {
            Some(managed) => managed.update(contents),
            None => self.user.update(contents),
        }
    }

    /// Combines the files into the settings in force.
    pub fn settings(&self) -> Settings {
        let mut settings = self.user.last_good.clone().unwrap_or_default();
        settings.problems.extend(self.user.report("the defaults apply"));
        let exists =
            |source: &&Source<Policy>| source.last_good.is_some() || source.problem.is_some();
        if let Some(managed) = self.managed.iter().find(exists) {
            settings.config.managed = managed.last_good.unwrap_or(Policy::UNREADABLE);
            settings.problems.extend(managed.report("messages are held for the operator"));
        }
        settings
    }
}

impl Settings {
    /// Reads the files once. An invalid file adds to `problems`, and its last good version applies.
    pub fn load(home: &Home) -> Self {
        Sources::new(home).load()
    }
}
