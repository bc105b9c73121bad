//! `recado gc` with real git: what it removes, and what it must keep.

use std::fs;
use std::path::{Path, PathBuf};

use recado_testkit::{Agent, JsonExt, Team, assert_has, is_alive, stdout_of, until};
use serde_json::{Value, json};

/// A delegation, with its delegate's worktree and branch.
struct Job {
    id: String,
    worker: Agent,
    folder: PathBuf,
    branch: String,
}

impl Job {
    /// Makes `asker` delegate, and the delegate run a shell line.
    fn begin(team: &Team, asker: &Agent, line: &str) -> Self {
        let brief = format!("Job {}.", team.rows(&["delegations"]).len());
        let job = asker.call("delegate", json!({"title": "Job", "brief": brief}));
        let worker = team.next_agent();
        worker.run(&["sh", "-ec", line]);
        let (id, branch) = (job.text("delegation_id").into(), job.text("branch").into());
        Self { id, worker, folder: job.text("folder").into(), branch }
    }

    /// Like `begin`, and then cancels the delegation, which archives the delegate.
    fn archived(team: &Team, asker: &Agent, line: &str) -> Self {
        let job = Self::begin(team, asker, line);
        job.end(team);
        job
    }

    fn end(&self, team: &Team) {
        team.recado(&["cancel", &self.id]);
        await_vacated(team, &self.folder);
    }

    #[track_caller]
    fn assert_removed(&self, team: &Team, result: &Value) {
        let row = row(result, "removed", &self.worker);
        assert_has!(row, {"folder": self.folder, "branch": self.branch, "machine": "local"});
        assert!(!self.folder.exists());
        assert_eq!(team.git(team.path("lead"), &["branch", "--list", &self.branch]), "");
        let listed = team.git(team.path("lead"), &["worktree", "list"]);
        assert!(!listed.contains(&self.worker.id), "{listed}");
    }

    #[track_caller]
    fn assert_kept(&self, team: &Team, result: &Value, reason: &str) {
        let row = row(result, "kept", &self.worker);
        assert!(row.text("reason").contains(reason), "not for {reason:?}: {row}");
        team.git(team.path("lead"), &["rev-parse", "--verify", &self.branch]);
    }
}

const COMMIT: &str = "pwd >$(basename $PWD); git add .; git commit -qm Work";

const WRITE_CACHE_TAG: &str = "echo Signature: 8a477f597d28d172789f06886806bc55 >";

fn project() -> (Team, PathBuf, Agent) {
    let team = Team::new();
    let repository = team.repository("lead");
    let lead = team.start("lead");
    (team, repository, lead)
}

/// Waits until no process of the team has its working directory in `folder`.
fn await_vacated(team: &Team, folder: &Path) {
    let is_there =
        |pid| recado_sys::process::working_folder_of(pid).is_ok_and(|it| it.starts_with(folder));
    until("the folder to be left", || !team.processes().into_iter().any(is_there));
}

#[track_caller]
fn row(result: &Value, list: &str, agent: &Agent) -> Value {
    let found = result.list(list).iter().find(|row| row["session_id"] == agent.id);
    let Some(row) = found else { panic!("{} is not {list}: {result:#}", agent.id) };
    row.clone()
}

#[test]
fn clean_and_merged_worktrees_are_removed_with_their_branches() {
    let (team, repository, lead) = project();
    fs::write(repository.join(".git/info/exclude"), "target\n").unwrap();
    let idle = Job::archived(
        &team,
        &lead,
        &format!("mkdir target; touch target/built; {WRITE_CACHE_TAG} target/CACHEDIR.TAG"),
    );
    let [forward, merged, upstream] = [(); 3].map(|()| Job::archived(&team, &lead, COMMIT));
    team.git(&repository, &["merge", "--ff-only", &forward.branch]);
    team.git(&repository, &["merge", "--no-ff", "--no-edit", &merged.branch]);
    team.git(&repository, &["update-ref", "refs/remotes/origin/main", &upstream.branch]);
    // `recado gc` must start the host, and wait for its guest.
    team.recado(&["stop"]);

    let result = team.recado(&["gc"]);
    [idle, forward, merged, upstream].iter().for_each(|job| job.assert_removed(&team, &result));
    assert_has!(result, {"kept": [], "skipped": [], "pruned": {"rows": 0}});
    assert_has!(team.recado(&["gc"]), {"removed": [], "kept": []});
    assert_eq!(team.git(&repository, &["status", "--porcelain"]), "");
}

#[test]
fn unmerged_commits_keep_a_worktree() {
    let (team, _, lead) = project();
    let lines = [
        COMMIT.to_owned(),
        format!("git switch -q --detach; {COMMIT}"),
        format!("{COMMIT}; git switch -q --detach HEAD~"),
        format!("git switch -qc mine; {COMMIT}; git update-ref refs/remotes/origin/mine HEAD"),
        format!("{COMMIT}; git update-ref refs/remotes/origin/$(git branch --show-current) HEAD"),
    ];
    let jobs = lines.map(|line| Job::archived(&team, &lead, &line));

    let result = team.recado(&["gc"]);
    for job in jobs {
        job.assert_kept(&team, &result, "1 commit not merged");
        assert!(job.folder.join("README").exists());
    }
}

#[test]
fn uncommitted_or_unfinished_work_keeps_a_worktree() {
    let (team, repository, lead) = project();
    team.repository("library");
    team.git(&repository, &["config", "status.showUntrackedFiles", "no"]);
    fs::write(repository.join(".git/info/exclude"), "vendor\n").unwrap();
    let library = team.path("library");
    let submodule = format!(
        "git -c protocol.file.allow=always submodule -q add {} library; git commit -qm Library",
        library.display()
    );
    let cases = [
        ("echo more >>README", "uncommitted changes"),
        ("touch new; git add new", "uncommitted changes"),
        ("touch notes", "untracked files"),
        ("git update-index --assume-unchanged README; echo more >>README", "overlook"),
        ("git update-index --skip-worktree README; echo more >>README", "overlook"),
        ("git bisect start", "bisect"),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", "rebase"),
        ("git worktree lock .", "locked"),
        ("git init -q vendor/clone", "another repository, vendor/clone"),
        ("rm .git", "no longer the worktree that was made"),
        (&submodule, "another repository, library"),
    ];
    let jobs = cases.map(|(line, reason)| (Job::archived(&team, &lead, line), reason));
    team.git(&repository, &["branch", "release", &jobs[jobs.len() - 1].0.branch]);

    let result = team.recado(&["gc"]);
    for (job, reason) in jobs {
        job.assert_kept(&team, &result, reason);
        assert!(job.folder.join("README").exists());
    }
}

#[test]
fn ignored_files_keep_a_worktree_unless_they_can_be_regenerated() {
    let setup = "mkdir gen; echo 1 >gen/code; echo A=1 >.env";
    let team = Team::with(&format!("worktree_setup = ['sh', '-ec', '{setup}']"));
    let repository = team.repository("lead");
    fs::write(repository.join(".git/info/exclude"), "*\n").unwrap();
    let lead = team.start("lead");
    let disposable = format!(
        "rm .env; mkdir -p node_modules/a src/__pycache__ .venv/lib target empty; mkfifo pipe
         touch node_modules/a/b src/__pycache__/c .venv/pyvenv.cfg .venv/lib/d target/e f.pyc
         {WRITE_CACHE_TAG} target/CACHEDIR.TAG"
    );
    let removable = ["true", &disposable].map(|line| Job::archived(&team, &lead, line));
    let cases = [
        ("mkdir data; echo 1 >data/results.csv", "only there: data/results.csv"),
        ("cp -p .env was; echo A=2 >.env; touch -r was .env; rm was", "only there: .env"),
        ("touch gen/by-hand", "only there: gen/by-hand"),
        (
            "for it in build dist target .venv; do mkdir $it; touch $it/a; done",
            ".venv/a, build/a, dist/a, target/a",
        ),
        ("mkdir out; touch out/CACHEDIR.TAG", "out/CACHEDIR.TAG"),
        (
            "mkdir -p env/bin; touch env/pyvenv.cfg env/bin/python env/notes",
            "only there: env/notes",
        ),
        ("mkdir runs; cd runs; touch $(seq 50) ../z", "only there: runs/ (50 files), z"),
        ("touch \"$(printf 'a\\033[2J\\377')\"", "only there: a\u{1b}[2J"),
    ];
    let kept_jobs = cases.map(|(line, reason)| (Job::archived(&team, &lead, line), reason));

    let printed = stdout_of(team.command("recado").args(["gc", "--dry-run"]));
    assert!(
        printed.contains(&format!("Would remove {}", removable[0].folder.display())),
        "{printed}"
    );
    assert!(printed.contains("Would keep") && !printed.contains('\u{1b}'), "{printed}");
    let preview = team.recado(&["gc", "--dry-run"]);
    assert!(removable.iter().all(|job| job.folder.join("gen/code").exists()));

    let result = team.recado(&["gc"]);
    assert_eq!((&preview["removed"], &preview["kept"]), (&result["removed"], &result["kept"]));
    removable.iter().for_each(|job| job.assert_removed(&team, &result));
    kept_jobs.iter().for_each(|(job, reason)| job.assert_kept(&team, &result, reason));
    fs::remove_file(kept_jobs[0].0.folder.join("data/results.csv")).unwrap();
    kept_jobs[0].0.assert_removed(&team, &team.recado(&["gc"]));
}

#[test]
fn a_worktree_is_removed_only_if_its_delegate_is_archived_and_it_is_unused() {
    let (team, _, lead) = project();
    let (live, ended) = (Job::begin(&team, &lead, "true"), Job::begin(&team, &lead, "true"));
    ended.worker.receive();
    ended.worker.call("deliver", json!({"summary": "Nothing to do."}));
    ended.worker.exit(0);
    team.await_state(&ended.worker.id, "ended");
    let [shared, visited] = [(); 2].map(|()| Job::archived(&team, &lead, "true"));
    let occupant =
        team.run(&["puppet", "--name", "lodger", "--dir", shared.folder.to_str().unwrap()]);
    occupant.exit(0);
    await_vacated(&team, &shared.folder);
    let mut shell = team.command("sleep").arg("600").current_dir(&visited.folder).spawn().unwrap();

    let result = team.recado(&["gc"]);
    shared.assert_kept(&team, &result, "@lodger works in it");
    visited.assert_kept(&team, &result, &format!("process {} (sleep)", shell.id()));
    assert_eq!((result.list("removed").len(), result.list("kept").len()), (0, 2));

    shell.kill().and_then(|()| shell.wait()).unwrap();
    team.recado(&["archive", "lodger"]);
    let result = team.recado(&["gc"]);
    [shared, visited].iter().for_each(|job| job.assert_removed(&team, &result));
    assert!(is_alive(live.worker.pid) && live.folder.exists() && ended.folder.exists());
}

#[test]
fn nested_work_counts_as_merged_only_outside_the_delegates_branches() {
    let (team, repository, lead) = project();
    let parent = Job::begin(&team, &lead, COMMIT);
    let [idle, taken, left] =
        ["true", COMMIT, COMMIT].map(|it| Job::archived(&team, &parent.worker, it));
    parent.worker.run(&["git", "merge", "--ff-only", &taken.branch]);
    parent.end(&team);

    let result = team.recado(&["gc"]);
    idle.assert_removed(&team, &result);
    [&parent, &taken, &left].iter().for_each(|job| job.assert_kept(&team, &result, "not merged"));

    team.git(&repository, &["merge", "--ff-only", &parent.branch]);
    let result = team.recado(&["gc"]);
    [parent, taken].iter().for_each(|job| job.assert_removed(&team, &result));
    left.assert_kept(&team, &result, "1 commit not merged");
    assert_eq!(team.git(&left.folder, &["status", "--porcelain"]), "");

    team.git(&repository, &["merge", "--no-edit", &left.branch]);
    left.assert_removed(&team, &team.recado(&["gc"]));
}

#[test]
fn the_last_branch_that_holds_an_askers_commit_is_kept() {
    let (team, repository, lead) = project();
    team.git(&repository, &["switch", "--detach"]);
    team.git(&repository, &["commit", "--allow-empty", "--message=Adrift"]);
    Job::archived(&team, &lead, "true").assert_removed(&team, &team.recado(&["gc"]));

    let job = Job::archived(&team, &lead, "true");
    team.git(&repository, &["switch", "main"]);
    job.assert_kept(&team, &team.recado(&["gc"]), "nothing else holds");
}

#[test]
fn a_worktree_that_was_deleted_by_hand_is_judged_by_its_commits() {
    let (team, repository, lead) = project();
    let detach = format!("git switch -q --detach; {COMMIT}");
    let jobs = ["true", "true", COMMIT, &detach, "true"].map(|it| Job::archived(&team, &lead, it));
    jobs.iter().for_each(|job| fs::remove_dir_all(&job.folder).unwrap());
    let [deleted, removed, unmerged, detached, taken] = jobs;
    for job in [&removed, &taken] {
        team.git(&repository, &["worktree", "remove", job.folder.to_str().unwrap()]);
    }
    team.git(&repository, &["switch", &taken.branch]);

    let result = team.recado(&["gc"]);
    [deleted, removed].iter().for_each(|job| job.assert_removed(&team, &result));
    [unmerged, detached].iter().for_each(|job| job.assert_kept(&team, &result, "not merged"));
    taken.assert_kept(&team, &result, "its branch is checked out");
}

#[test]
fn gc_prints_what_it_removed_and_a_later_resume_explains_its_failure() {
    let (team, _, lead) = project();
    let [gone, kept] = ["true", "touch notes"].map(|line| Job::archived(&team, &lead, line));
    let printed = String::from_utf8(team.command("recado").arg("gc").output().unwrap().stdout);
    let about = |job: &Job| {
        format!("{} (@{} on local, branch {})", job.folder.display(), job.worker.name, job.branch)
    };
    let lines =
        format!("Removed {}.\nKept {}: it has untracked files.\n", about(&gone), about(&kept));
    assert!(printed.as_ref().unwrap().starts_with(&lines), "{printed:?}");

    team.recado(&["restore", &gone.worker.id]);
    let error = team.recado_fails(&["resume", &gone.worker.id]);
    assert!(error.contains("has been removed, by `recado gc`"), "{error}");
    fs::create_dir(&gone.folder).unwrap();
    team.recado(&["resume", &gone.worker.id]);
    assert_eq!(team.next_agent().id, gone.worker.id);
}

#[test]
fn any_number_of_worktrees_are_removed() {
    let team =
        Team::with(&format!("{}[agents.quitter]\ncommand = ['false']", recado_testkit::NO_BRAKES));
    team.repository("lead");
    let lead = team.start("lead");
    // One more than a single cleanup round handles.
    for _ in 0..65 {
        let job =
            lead.call("delegate", json!({"title": "Job", "brief": "Do it.", "tool": "quitter"}));
        lead.begin("cancel", json!({"delegation_id": job["delegation_id"]})).result();
        lead.inbox();
    }
    assert_eq!(team.recado(&["gc"]).list("removed").len(), 65);
    assert_eq!(fs::read_dir(team.home.work()).unwrap().count(), 0);
}

#[test]
fn each_machine_cleans_its_own_folders_and_one_that_is_off_is_not_started() {
    let team = Team::new();
    let (lab, off) = (team.machine("lab"), team.machine("off"));
    team.configure(&(lab.settings("") + &off.settings(&off.start_script(r#"exec "$@""#))));
    lab.power_on();
    let (lead, repository) = (team.start("lead"), team.repository("m/lab/project"));
    lab.start("project");
    let job = |brief: &str, folder: Option<&Path>| {
        let job = json!({"title": "Job", "brief": brief, "workspace": "lab", "folder": folder, "worktree": folder.is_some()});
        let (job, worker) = (lead.call("delegate", job), team.next_agent());
        worker.run(&["sh", "-c", brief]);
        team.recado(&["cancel", job.text("delegation_id")]);
        let folder = PathBuf::from(job.text("folder"));
        await_vacated(&team, &folder);
        (worker, folder)
    };
    let (empty, used) = (job("true", None), job("touch notes", None));
    let worktree = job("git status", Some(&repository));

    let result = team.recado(&["gc"]);
    for (worker, folder) in [empty, worktree] {
        assert_has!(row(&result, "removed", &worker), {"machine": "lab", "folder": folder});
        assert!(folder.starts_with(lab.home.work()) && !folder.exists());
    }
    assert!(row(&result, "kept", &used.0).text("reason").contains("holds files"));
    assert!(used.1.join("notes").exists());
    assert_has!(result, {"skipped": [{"machine": "off", "reason": "it is not connected"}]});
    assert_has!(off.row(), {"state": "off"});
}

#[test]
fn read_messages_are_pruned_after_keep_and_unread_ones_are_not() {
    let team = Team::with("keep = '1s'");
    let [web, api] = team.start_all(["web", "api"]);
    web.send("api", &"A long line.\n".repeat(5000));
    let whole = PathBuf::from(api.receive().text("text_file"));
    assert!(whole.exists());
    web.send("api", "Still unread.");

    until("the message to be pruned", || team.recado(&["gc"])["pruned"]["messages"] == 1);
    until("its file to go", || !whole.exists());
    assert_has!(team.rows(&["timeline"]), [{"text": "Still unread."}]);
    assert_eq!(api.inbox_texts(), ["Still unread."]);
}
