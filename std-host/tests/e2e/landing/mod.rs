//! From a delegate's worktree to the main branch, with real git.

mod approval;
mod checks;
mod coming_conflicts;
mod conflicts;
mod crashes;
mod deliveries;
mod dependencies;
mod other_machine;
mod repositories;
mod target;

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use recado_testkit::{Agent, JsonExt, NO_BRAKES, Team, assert_says, eventually, until};
use serde_json::{Value, json};

use crate::git::{Job, shell, write_script};

/// Settings under which the program `check` has to pass.
pub const CHECKS: &str = "checks = [['check']]\n";

/// A team with a repository, and a lead that works in it.
///
/// The repository has `README` and `list`. The program `check` logs the commit that it runs on, waits
/// while the gate is closed, and fails if the files `left` and `right` both exist.
pub struct Project {
    pub team: Team,
    pub folder: PathBuf,
    pub lead: Agent,
}

impl Deref for Project {
    type Target = Team;

    fn deref(&self) -> &Team {
        &self.team
    }
}

impl Project {
    pub fn new(settings: &str) -> Self {
        Self::of(Team::new(), settings)
    }

    fn of(team: Team, settings: &str) -> Self {
        team.configure(&format!("{settings}{NO_BRAKES}"));
        let folder = team.repository("lead");
        shell(&team, &folder, "seq 20 >list; git add list; git commit -qm List");
        let [log, gate] = ["checked", "gate"].map(|it| team.path(it).display().to_string());
        let check = format!(
            "echo Checking; git rev-parse HEAD >>{log}; while [ -e {gate} ]; do sleep 0.02; done
            if [ -e left ] && [ -e right ]; then echo 'left and right clash' >&2; exit 3; fi"
        );
        write_script(&team, &team.path("bin/check"), &check);
        Self { lead: team.start("lead"), folder, team }
    }

    /// Runs shell lines in the person's own checkout.
    #[track_caller]
    pub fn shell(&self, lines: &str) -> String {
        shell(self, &self.folder, lines)
    }

    pub fn main(&self) -> String {
        self.shell("git rev-parse main")
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    /// Starts a delegate with these arguments besides its title and brief.
    #[track_caller]
    pub fn begin(&self, title: &str, mut arguments: Value) -> Job {
        (arguments["title"], arguments["brief"]) = (title.into(), "Do it.".into());
        let id = self.lead.call("delegate", arguments).text("delegation_id").to_owned();
        let worker = self.next_agent();
        worker.inbox();
        self.await_status(&id, "working");
        Job { id, folder: worker.info().folder, worker }
    }

    /// Has a new delegate run shell lines in its worktree, and deliver.
    #[track_caller]
    pub fn delivered(&self, title: &str, lines: &str) -> Job {
        let job = self.begin(title, json!({}));
        self.deliver(&job, lines);
        job
    }

    /// Has a delegate run shell lines and deliver. Returns the delivery as the lead reads it.
    #[track_caller]
    pub fn deliver(&self, job: &Job, lines: &str) -> Value {
        job.worker.run(&["sh", "-ec", lines]);
        job.worker.inbox();
        job.worker.call("deliver", json!({"summary": "Done.\n\nIn detail."}));
        eventually("the delivery", || {
            self.lead.inbox().into_iter().find(|it| it["kind"] == "deliver")
        })
    }

    /// Has the lead ask to merge. Returns the landing's id.
    #[track_caller]
    pub fn ask(&self, job: &Job) -> String {
        self.lead.call("merge", json!({"delegation_id": job.id})).text("landing_id").to_owned()
    }

    #[track_caller]
    fn ask_and_approve(&self, job: &Job) -> String {
        let id = self.ask(job);
        self.recado(&["approve", &id]);
        id
    }

    /// Waits until a landing has this status, and returns its row. It has to be cleaned up too.
    #[track_caller]
    pub fn await_landing(&self, id: &str, status: &str) -> Value {
        eventually(&format!("{id} to be {status}"), || {
            let row = self.rows(&["landings"]).into_iter().find(|it| it["landing_id"] == id)?;
            let is_over = !["held", "queued", "checking", "blocked"].contains(&row.text("status"));
            assert!(!is_over || row["status"] == status, "{row:#}");
            (row["status"] == status && (status != "landed" || row["cleanup"].is_string()))
                .then_some(row)
        })
    }

    /// The commits that the check has begun to run on.
    pub fn checked(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("checked")).unwrap_or_default();
        log.lines().map(String::from).collect()
    }

    /// Makes the check wait, until [`open_gate`](Self::open_gate).
    pub fn close_gate(&self) {
        self.write("gate", "");
    }

    pub fn open_gate(&self) {
        fs::remove_file(self.path("gate")).unwrap();
    }

    #[track_caller]
    fn await_checks(&self, count: usize) {
        until(&format!("check {count} to begin"), || self.checked().len() >= count);
    }

    /// Asserts that the repository is sound, and has only `main` and its own clean checkout.
    #[track_caller]
    pub fn assert_tidy(&self) {
        let state = "git fsck --no-dangling 2>&1; git status --porcelain; git branch --format='%(refname:short)'; git worktree list | wc -l";
        assert_eq!(self.shell(state), "main\n1");
        assert!(is_empty(&self.home.checks()));
    }
}

pub fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().next().is_none()
}

/// Waits for a note that contains `text`, and returns all of it.
#[track_caller]
pub fn await_note(agent: &Agent, text: &str) -> String {
    let mut read = Vec::new();
    let found = recado_testkit::poll_for(std::time::Duration::from_secs(40), || {
        read.extend(agent.inbox_texts());
        read.iter().find(|it| it.contains(text)).cloned()
    });
    found.unwrap_or_else(|| panic!("{} has no note with {text:?}, only {read:#?}", agent.name))
}
