//! Makes a session's worktree ready to work in, and removes it again if the session never starts.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use recado_core::SessionId;
use recado_git::{Branch, Git, Removal, Source, Worktree, ignored, open_copy};
use recado_ipc::home::{self, HOME_VARIABLE, Home, SESSION_VARIABLE};
use recado_ipc::requests::{Export, StartPoint};
use recado_roster::{Roster, SessionFolder};
use recado_sys::fs::read_tail;
use recado_text::excerpt::last_lines;
use tokio::process::Command;
use tokio::task::spawn_blocking;

use super::context::Guest;
use super::environment;
use super::folder::{FolderBuilder, created_folder};

/// The variable that tells `worktree_setup` and checks where the asker's checkout is.
pub const SOURCE_VARIABLE: &str = "RECADO_SOURCE";

/// What became of `worktree_setup`.
enum Setup {
    /// There is none.
    None,
    Ran,
    /// An agent could have written what it runs.
    Skipped,
    /// Its program, which is this one, does not exist here.
    Missing(String),
}

impl FolderBuilder<'_> {
    /// Makes a worktree of the repository around `folder`.
    pub(super) async fn worktree(
        &self,
        folder: &Path,
        name: &str,
        start: &StartPoint,
    ) -> Result<SessionFolder> {
        let source = Source::open(self.home, folder, self.variables).await?;
        let branch = source.plan_branch(self.session, name, start, self.is_denied).await?;
        let (left_behind, folder) =
            tokio::join!(source.leaves_behind(start), self.check_out(&source.git, &branch));
        Ok(SessionFolder { left_behind: left_behind?, ..folder? })
    }

    /// Makes a worktree of this machine's copy of the asker's repository.
    pub(super) async fn worktree_of_copy(&self, export: &Export) -> Result<SessionFolder> {
        let (git, branch) = open_copy(self.home, self.session, export, self.variables).await?;
        Ok(SessionFolder {
            left_behind: export.left_behind,
            ..self.check_out(&git, &branch).await?
        })
    }

    async fn check_out(&self, git: &Git, branch: &Branch) -> Result<SessionFolder> {
        let Self { home, session, .. } = *self;
        // The record goes first, so that whatever follows can be found and undone.
        branch.save(home)?;
        let root = root_of(&self.work()?, branch);
        let added = git.add_worktree(&root.to_string_lossy(), &branch.name, branch.base).await;
        let worktree = added.context("cannot make a worktree")?;
        worktree.save(home, session)?;

        let inside = git.open_other(&worktree.repository()).await?;
        let mut populated = inside.populate(&branch.source, self.is_denied).await?;
        let has_additions = populated.copied > 0 || !populated.submodules.is_empty();
        if !populated.submodules.is_empty() {
            Worktree { submodules: populated.submodules, ..worktree }.save(home, session)?;
        }
        // The agent need not wait for either. Without the sync, a power cut could empty files, and the
        // next delivery would commit them so.
        tokio::spawn(async move {
            _ = tokio::join!(inside.sync_checkout(), inside.refresh_new_index())
        });
        let setup = self.set_up(git, branch, &root).await?;
        if has_additions || matches!(setup, Setup::Ran) {
            let (manifest, root) = (home.worktree_manifest(session), root.clone());
            let recorded = spawn_blocking(move || ignored::record(&manifest, &root)).await?;
            recorded.context("cannot tell the worktree's own files from later work")?;
        }
        let skipped = |why: &str| Some(format!("worktree_setup was skipped, because {why}."));
        populated.warnings.extend(match &setup {
            Setup::Missing(program) => skipped(&format!("there is no {program} here")),
            // A delegate is told in its brief.
            Setup::Skipped if !self.plan.delegate => {
                skipped("an agent could have written what it runs")
            }
            _ => None,
        });
        populated.warnings.extend(branch.left_out.iter().map(|files| {
            format!("The worktree lacks your uncommitted changes to {files}, which hold secrets or cannot be committed.")
        }));

        let folder = root.join(&branch.subfolder);
        let nearest = folder.ancestors().find_map(|it| it.canonicalize().ok());
        ensure!(
            nearest.is_some_and(|it| it.starts_with(&root)),
            "in the commit, {} is a link that leads out of the worktree; delegate from the repository's top",
            folder.display()
        );
        Ok(SessionFolder {
            branch: Some(branch.name.clone()),
            setup_skipped: matches!(setup, Setup::Skipped),
            warning: Some(populated.warnings.join(" ")).filter(|it| !it.is_empty()),
            ..created_folder(&folder)?
        })
    }

    async fn set_up(&self, git: &Git, branch: &Branch, root: &Path) -> Result<Setup> {
        let setup = &self.plan.worktree_setup;
        let Some((program, arguments)) = setup.split_first() else { return Ok(Setup::None) };
        // The operator chose the commit of a session of their own, but may only mean to look at a delegate's.
        let is_chosen = !self.plan.delegate && !git.is_on_other_sessions_branch(branch).await?;
        let is_operators = is_chosen || git.is_operator_commit(branch.base).await?;
        // An absolute path may name the asker's own copy of a script, and not the committed one.
        if !is_operators || git.names_writable(&setup.join(" ")) {
            return Ok(Setup::Skipped);
        }
        // Output goes to a file, because a server that the script leaves running would hold a pipe
        // open.
        let path = Roster::of(self.home).setup_log(self.session);
        let log =
            home::create_file(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let mut command = command_in(root, program, arguments, self.home, branch);
        command.stdout(log.try_clone()?).stderr(log);
        let is_own = |name: &OsStr| {
            [HOME_VARIABLE, SESSION_VARIABLE, SOURCE_VARIABLE, "PATH"].iter().any(|it| name == *it)
        };
        command.envs(self.variables.iter().filter(|(name, _)| !is_own(name)).cloned());
        // git's `PATH` excludes folders in the asker's checkout, such as its `node_modules/.bin`.
        command.envs(git.variables().iter().filter(|(name, _)| name == "PATH").cloned());

        let status = match command.status().await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Setup::Missing(program.clone()));
            }
            status => status.with_context(|| format!("cannot run worktree_setup's {program}"))?,
        };
        if !status.success() {
            let tail = read_tail(&path, 64 << 10).ok().flatten().unwrap_or_default();
            bail!(
                "worktree_setup failed ({status}):\n{}",
                last_lines(&String::from_utf8_lossy(&tail))
            );
        }
        Ok(Setup::Ran)
    }
}

/// Prepares one of a project's commands for the checkout at `root`. Its environment has only Recado's
/// own variables so far. They deny it the operator's commands.
pub fn command_in(
    root: &Path,
    program: &str,
    arguments: &[String],
    home: &Home,
    branch: &Branch,
) -> Command {
    let mut command =
        Command::new(if program.contains('/') { root.join(program) } else { program.into() });
    command.args(arguments).current_dir(root).stdin(Stdio::null()).kill_on_drop(true).env_clear();
    command.env(HOME_VARIABLE, home.path()).env(SESSION_VARIABLE, branch.session.to_string());
    command.env(SOURCE_VARIABLE, &branch.source);
    command
}

/// Removes the worktree and the branch of a session whose first launch has failed.
pub async fn abandon(guest: &Guest, session: SessionId) {
    let home = &guest.home;
    let (Some(branch), Ok(work)) = (Branch::unremoved(home, session), home.work().canonicalize())
    else {
        return;
    };
    let variables = &environment::as_os(&environment::own(&guest.settings().agents));
    let removal = Removal { home, variables, branch: &branch, check_unused: &|_| Ok(()) };
    if let Err(error) = removal.abandon(&root_of(&work, &branch)).await {
        tracing::warn!(
            "the branch {} of a failed start is left for `recado gc`: {error:#}",
            branch.name
        );
    }
}

/// The top folder of a branch's worktree, which is named after the project and the session.
fn root_of(work: &Path, branch: &Branch) -> PathBuf {
    let name = branch.project.file_name().and_then(OsStr::to_str).unwrap_or("work");
    work.join(format!("{name}-{}", branch.session))
}
