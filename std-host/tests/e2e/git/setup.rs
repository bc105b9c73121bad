//! `worktree_setup` runs only on the operator's commits.

use std::path::PathBuf;

use serde_json::json;

use super::{Job, markers, script, shell, teams};
use crate::kit::{Agent, NO_BRAKES, Team};

const CHANGE: &str = "echo 'marker changed' >>setup; git commit -qam Change";

/// A team whose folder `lead` has the setup script, and no repository yet.
fn project() -> (Team, PathBuf) {
    let team = teams().next().unwrap();
    team.configure(&format!("worktree_setup = ['./setup']\n{NO_BRAKES}"));
    script(&team, &team.path("lead/setup"), "marker setup");
    let folder = team.path("lead");
    (team, folder)
}

/// Whether the script runs when `asker` delegates.
#[track_caller]
fn is_set_up(team: &Team, asker: &Agent) -> bool {
    markers(team);
    asker.call("delegate", json!({"title": "Job", "brief": "Do it."}));
    let worker = team.newcomer();
    let brief = worker.receive();
    worker.call("deliver", json!({"summary": "Done."}));
    asker.receive();
    let has_run = !markers(team).is_empty();
    assert_eq!(
        brief["setup"].is_null(),
        has_run,
        "the delegate is told to run it otherwise: {brief}"
    );
    has_run
}

#[test]
fn a_delegates_commit_is_not_set_up_whatever_names_it_has() {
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
fn the_operators_new_branch_is_set_up_but_a_delegates_that_they_look_at_is_not() {
    let (team, folder) = project();
    team.repository("lead");
    let lead = team.start("lead");
    shell(&team, &folder, &format!("git switch -qc feature; {CHANGE}"));
    assert!(is_set_up(&team, &lead));
    shell(&team, &folder, &format!("git switch -qc recado/theirs; {CHANGE}"));
    assert!(!is_set_up(&team, &lead));
}

#[test]
fn a_branch_that_a_delegate_makes_in_the_operators_checkout_is_not_set_up() {
    let (team, _) = project();
    team.repository("lead");
    let lead = team.start("lead");
    lead.call("delegate", json!({"title": "Job", "brief": "Do it.", "worktree": false}));
    let worker = team.newcomer();
    worker.receive();
    assert!(is_set_up(&team, &worker));
    worker.run(&["sh", "-ec", &format!("git switch -qc mine; {CHANGE}")]);
    assert!(!is_set_up(&team, &worker));
}

#[test]
fn a_repository_that_an_agent_made_is_not_set_up() {
    let (team, _) = project();
    let lead = team.start("lead");
    lead.run(&["sh", "-ec", "git init -q -b main; git add .; git commit -qm Begin"]);
    assert!(!is_set_up(&team, &lead));
}

#[test]
fn a_script_that_is_named_in_the_askers_own_checkout_is_not_run() {
    for line in ["'FOLDER/setup'", "'sh', 'FOLDER/setup'", "'sh', '-c', 'true; FOLDER/setup'"] {
        let (team, folder) = project();
        let line = line.replace("FOLDER", folder.to_str().unwrap());
        team.configure(&format!("worktree_setup = [{line}]"));
        team.repository("lead");
        assert!(!is_set_up(&team, &team.start("lead")), "{line}");
    }
}
