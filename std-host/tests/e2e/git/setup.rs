//! `worktree_setup` runs only on the operator's commits.

use std::path::PathBuf;

use recado_testkit::{Agent, NO_BRAKES, Team};
use serde_json::json;

use super::{Job, shell, take_markers, team_per_git, write_script};

const CHANGE: &str = "echo 'marker changed' >>setup; git commit -qam Change";

/// Returns a team and its folder `lead`, which has the setup script but is not yet a repository.
fn project() -> (Team, PathBuf) {
    let team = team_per_git().next().unwrap();
    team.configure(&format!("worktree_setup = ['./setup']\n{NO_BRAKES}"));
    write_script(&team, &team.path("lead/setup"), "marker setup");
    let folder = team.path("lead");
    (team, folder)
}

/// Makes `asker` delegate, and returns whether the setup script ran.
#[track_caller]
fn is_set_up(team: &Team, asker: &Agent) -> bool {
    take_markers(team);
    asker.call("delegate", json!({"title": "Job", "brief": "Do it."}));
    let worker = team.next_agent();
    let brief = worker.receive();
    worker.call("deliver", json!({"summary": "Done."}));
    asker.receive();
    let has_run = !take_markers(team).is_empty();
    assert_eq!(
        brief["setup"].is_null(),
        has_run,
        "the delegate is told to run it otherwise: {brief}"
    );
    has_run
}

#[test]
fn setup_does_not_run_on_a_delegates_commit_whatever_refs_point_to_it() {
    let (team, folder) = project();
    team.repository("lead");
    let lead = team.start("lead");
    let job = Job::begin(&team, &lead);
    assert!(is_set_up(&team, &job.worker), "its commit is still the operator's");

    for line in [
        CHANGE,
        "git branch release; git tag main; git tag refs/heads/main; git update-ref refs/remotes/origin/main HEAD",
        "git switch -q release",
        "git switch -q --detach; git worktree add -q $TMPDIR/own release",
        "git replace --graft $(git -C $HOME/../lead rev-parse HEAD) HEAD",
    ] {
        shell(&team, &job.folder, line);
        assert!(!is_set_up(&team, &job.worker), "after {line}");
    }

    shell(&team, &folder, "git replace -d $(git rev-parse HEAD); git merge -q --ff-only release");
    assert!(is_set_up(&team, &job.worker), "the operator has merged it");
}

#[test]
fn setup_runs_on_the_operators_new_branch_but_not_on_a_delegates_branch() {
    let (team, folder) = project();
    team.repository("lead");
    let lead = team.start("lead");
    shell(&team, &folder, &format!("git switch -qc feature; {CHANGE}"));
    assert!(is_set_up(&team, &lead));
    shell(&team, &folder, &format!("git switch -qc recado/theirs; {CHANGE}"));
    assert!(!is_set_up(&team, &lead));
}

#[test]
fn setup_does_not_run_on_a_branch_that_a_delegate_made_in_the_operators_checkout() {
    let (team, _) = project();
    team.repository("lead");
    let lead = team.start("lead");
    lead.call("delegate", json!({"title": "Job", "brief": "Do it.", "worktree": false}));
    let worker = team.next_agent();
    worker.receive();
    assert!(is_set_up(&team, &worker));
    worker.run(&["sh", "-ec", &format!("git switch -qc mine; {CHANGE}")]);
    assert!(!is_set_up(&team, &worker));
}

#[test]
fn setup_does_not_run_in_a_repository_that_an_agent_made() {
    let (team, _) = project();
    let lead = team.start("lead");
    lead.run(&["sh", "-ec", "git init -q -b main; git add .; git commit -qm Begin"]);
    assert!(!is_set_up(&team, &lead));
}

#[test]
fn setup_does_not_run_a_script_from_the_askers_own_checkout() {
    for line in ["'FOLDER/setup'", "'sh', 'FOLDER/setup'", "'sh', '-c', 'true; FOLDER/setup'"] {
        let (team, folder) = project();
        let line = line.replace("FOLDER", folder.to_str().unwrap());
        team.configure(&format!("worktree_setup = [{line}]"));
        team.repository("lead");
        assert!(!is_set_up(&team, &team.start("lead")), "{line}");
    }
}

#[test]
fn the_operators_own_worktree_is_set_up_unless_it_starts_from_a_delegates_commit() {
    let (team, folder) = project();
    team.repository("lead");
    let job = Job::begin(&team, &team.start("lead"));
    let theirs = shell(&team, &job.folder, &format!("{CHANGE}; git branch --show-current"));
    shell(&team, &folder, "git branch mine $(git commit-tree -p HEAD -m Mine HEAD^{tree})");
    for (base, runs) in [("main", true), ("mine", true), (&theirs, false)] {
        take_markers(&team);
        let run = ["run", "puppet", "--detach", "--worktree", "--base", base, "--dir"];
        let started = team.recado(&[&run[..], &[folder.to_str().unwrap()]].concat());
        assert_eq!(!take_markers(&team).is_empty(), runs, "{base}");
        assert_eq!(started["warning"].to_string().contains("was skipped"), !runs, "{started}");
    }
}
