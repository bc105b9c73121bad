//! A session's project settings files, which the guest reads and the host parses.

use std::path::{Path, PathBuf};

use recado_core::limits::PROJECT_FILES;
use recado_core::wire::ProjectFile;
use recado_ipc::home::Home;
use recado_sys::fs::{Contents, read_regular};

use recado_git::Repository;

pub const NAME: &str = ".recado.toml";
/// The size limit. It is far more than the few keys need, yet small enough to send for every
/// session at once.
pub const MAX_BYTES: usize = 16 * 1024;

/// The contents of a project file when it was last read.
#[derive(Clone, PartialEq)]
pub struct ProjectContents(Result<Option<Vec<u8>>, String>);

/// The project files that can apply to one folder, outermost first.
pub struct ProjectFiles(Vec<(PathBuf, ProjectContents)>);

impl ProjectFiles {
    /// Reads the files in `folder` and above it, and for a worktree those of the main checkout.
    pub fn of(home: &Home, folder: &Path) -> Self {
        let repository = Repository::find(home, folder);
        let top = repository.as_ref().map_or(folder, |it| &it.top);
        let main = repository.as_ref().and_then(Repository::main_checkout).unwrap_or(top.into());
        let in_main = main.join(folder.strip_prefix(top).unwrap_or(Path::new("")));
        let mut files: Vec<(PathBuf, ProjectContents)> = Vec::new();
        for (top, folder) in [(top, folder), (&main, &in_main)] {
            for above in folder.ancestors() {
                let (path, is_inside) = (above.join(NAME), above.starts_with(top));
                let project = ProjectContents::new(read(&path));
                // Above the project, only files that already exist are watched.
                if (is_inside || project.exists()) && files.iter().all(|it| it.0 != path) {
                    files.push((path, project));
                }
            }
        }
        files.sort_by_key(|(path, _)| path.components().count());
        Self(files)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.iter().map(|(path, _)| path.clone()).collect()
    }

    /// Updates a file's contents. Returns `true` if it is one of these files and has changed.
    pub fn replace(&mut self, path: &Path, project: &ProjectContents) -> bool {
        let changed = self.0.iter_mut().find(|(own, before)| own == path && before != project);
        changed.map(|(_, own)| own.clone_from(project)).is_some()
    }

    /// The outermost existing files, so that a file in a subfolder cannot displace one above it.
    pub fn on_wire(&self) -> [ProjectFile<'_>; PROJECT_FILES] {
        let mut existing = self.0.iter().map(|(_, project)| project).filter(|it| it.exists());
        std::array::from_fn(|_| {
            existing.next().map_or(ProjectFile::Absent, ProjectContents::on_wire)
        })
    }
}

impl ProjectContents {
    fn exists(&self) -> bool {
        self.0 != Ok(None)
    }

    pub fn new(contents: Contents) -> Self {
        Self(contents.map_err(|error| error.to_string()))
    }

    fn on_wire(&self) -> ProjectFile<'_> {
        match &self.0 {
            Ok(None) => ProjectFile::Absent,
            Ok(Some(bytes)) => ProjectFile::Present(bytes),
            Err(cause) => ProjectFile::Unreadable(cause),
        }
    }
}

/// Reads a project file, up to its size limit.
pub fn read(path: &Path) -> Contents {
    read_regular(path, MAX_BYTES)
}
