//! Finds the project that a folder or a branch belongs to, and reads its settings files.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use recado_git::{Branch, Repository, Source};
use recado_ipc::requests::{Project, ProjectFile, ReadProject};

use crate::guest::sessions::context::Guest;
use crate::guest::sessions::folder::from_home;
use crate::guest::sessions::{environment, project};

/// The most settings files that may apply to one folder, so that they fit in a frame.
const MAX_FILES: usize = 8;

pub async fn read(guest: &Guest, request: ReadProject) -> Result<Project> {
    let home = &guest.home;
    let (common_dir, top, subfolder) = match request {
        ReadProject::Work(session) => {
            let branch = Branch::require(home, session)?;
            (branch.common_dir, branch.project, branch.subfolder)
        }
        ReadProject::Folder(folder) => {
            let folder = from_home(&folder).canonicalize().unwrap_or_default();
            let Some(mut repository) = Repository::find(home, &folder) else {
                return Ok(Project::default());
            };
            let mut subfolder =
                folder.strip_prefix(&repository.top).unwrap_or(Path::new("")).to_owned();
            if repository.is_bare() {
                let variables = environment::as_os(&environment::own(&guest.settings().agents));
                let source = Source::open(home, &folder, &variables).await;
                repository = source.map_or(repository, |it| it.git.repository().clone());
                subfolder.clear();
            }
            let top = Branch::checked_out_at(home, &repository.top)
                .map_or(repository.top, |it| it.project);
            (repository.common_dir, top, subfolder)
        }
    };

    let main = Repository::of_common_dir(home, &common_dir).top;
    let mut paths: Vec<PathBuf> = Vec::new();
    for folder in [&main, &top].map(|top| top.join(&subfolder)) {
        let outermost_first = folder.ancestors().collect::<Vec<_>>().into_iter().rev();
        for path in outermost_first.map(|it| it.join(project::NAME)) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    let read = |path: PathBuf| ProjectFile {
        contents: project::read(&path).map_err(|it| it.to_string()),
        path,
    };
    let files: Vec<_> = paths.into_iter().map(read).collect();
    let existing = files.iter().filter(|it| it.contents != Ok(None)).count();
    ensure!(
        existing <= MAX_FILES,
        "over {MAX_FILES} files called {} cover {}; remove some",
        project::NAME,
        top.display()
    );
    Ok(Project { folders: vec![top.join(&subfolder), main.join(&subfolder), common_dir], files })
}
