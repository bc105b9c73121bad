//! Recado's git commands run no program that an agent could have written. Most tests run once for
//! each git on the `PATH`.

mod filters;
mod planted_programs;
mod setup;
mod user_settings;

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use recado_testkit::{Agent, JsonExt, NO_BRAKES, Team, stdout_of, until};
use serde_json::{Value, json};

/// Yields a team for each git on the `PATH`. Each has a program `marker`, which logs its first
/// argument.
fn team_per_git() -> impl Iterator<Item = Team> {
    let path = env::var_os("PATH").unwrap();
    let gits = env::split_paths(&path).filter_map(|it| it.join("git").canonicalize().ok());
    let gits: BTreeSet<_> = gits.collect();
    assert!(!gits.is_empty(), "git is not on the PATH");
    gits.into_iter().map(|git| {
        println!("with {}", git.display());
        let team = Team::with(&format!("checks = [['true']]\n{NO_BRAKES}"));
        symlink(git, team.path("bin/git")).unwrap();
        write_script(
            &team,
            &team.path("bin/marker"),
            &format!("echo \"$1\" >>{}", team.path("ran").display()),
        );
        team
    })
}

/// Runs shell lines in a folder.
#[track_caller]
pub fn shell(team: &Team, folder: &Path, lines: &str) -> String {
    stdout_of(team.command("sh").current_dir(folder).args(["-ec", lines]))
}

/// Writes an executable script from a child process. If this process wrote it, a concurrent fork
/// could hold it open, and running it would fail with ETXTBSY.
pub fn write_script(team: &Team, file: &Path, lines: &str) {
    let write = r#"mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1""#;
    stdout_of(team.command("sh").args(["-ec", write, "sh"]).arg(file).arg(lines));
}

/// Returns and clears the log of markers that have run.
fn take_markers(team: &Team) -> BTreeSet<String> {
    let ran = fs::read_to_string(team.path("ran")).unwrap_or_default();
    let _ = fs::remove_file(team.path("ran"));
    ran.lines().map(String::from).collect()
}

/// Asserts that no marker has run so far. As a control, it then asserts that plain git, run by
/// `lines`, does trigger the `expected` markers.
#[track_caller]
fn assert_only_plain_git_runs(team: &Team, folder: &Path, lines: &str, expected: &[&str]) {
    assert_eq!(take_markers(team), BTreeSet::new(), "Recado ran these");
    team.command("sh").current_dir(folder).args(["-c", lines]).output().unwrap();
    let ran = take_markers(team);
    assert!(
        expected.iter().all(|&it| ran.contains(it)),
        "plain git ran only {ran:?}, of {expected:?}"
    );
}

/// A delegate in a worktree.
pub struct Job {
    pub id: String,
    pub worker: Agent,
    pub folder: PathBuf,
}

impl Job {
    #[track_caller]
    pub fn begin(team: &Team, asker: &Agent) -> Self {
        let (id, worker) = team.delegate(asker, "the job");
        let folder = worker.info().folder;
        assert!(folder.starts_with(team.home.work()), "it works in {}", folder.display());
        Self { id, worker, folder }
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    /// Makes the delegate deliver, and returns the message that the asker gets.
    #[track_caller]
    pub fn deliver(&self, asker: &Agent) -> Value {
        self.worker.call("deliver", json!({"summary": "Done."}));
        asker.receive()
    }

    /// Cancels the delegation and runs `recado gc`. Returns the reason if the worktree is kept.
    #[track_caller]
    pub fn cancel_and_gc(&self, team: &Team, asker: &Agent) -> Option<String> {
        asker.call("cancel", json!({"delegation_id": self.id}));
        until("the folder to be left", || {
            recado_sys::process::find_working_in(&self.folder).is_none()
        });
        let result = team.recado(&["gc"]);
        let kept = result.list("kept").iter().find(|row| row["session_id"] == self.worker.id);
        assert_eq!(self.folder.exists(), kept.is_some(), "{result}");
        kept.map(|row| row.text("reason").to_owned())
    }
}

/// Makes `asker` delegate, and returns the note that says why the delegate did not start.
#[track_caller]
fn delegation_failure(team: &Team, asker: &Agent) -> String {
    let job = asker.call("delegate", json!({"title": "Job", "brief": "Do it."}));
    team.await_status(job.text("delegation_id"), "failed");
    asker.receive().text("text").to_owned()
}
