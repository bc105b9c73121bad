//! Git filters run only if the operator configured them and agents cannot modify their programs.

use std::fs;
use std::path::Path;

use recado_testkit::{Agent, Team, assert_has};

use super::{
    Job, assert_only_plain_git_runs, delegation_failure, shell, team_per_git, write_script,
};

/// Commits the file `a`, whose stored contents are `frperg`, the ROT13 of `secret`.
const INIT: &str = "git init -q -b main; echo frperg >a; echo 'a filter=rot' >.gitattributes
    git add .; git commit -qm Begin";

/// Returns shell lines that configure a ROT13 filter in this scope, and check `a` out through it.
fn rot13(scope: &str) -> String {
    format!(
        "for part in clean smudge; do git config {scope} filter.rot.$part 'tr a-z n-za-m'; done
        git config {scope} filter.rot.required true; rm a; git checkout -q a"
    )
}

#[track_caller]
fn assert_filtered(team: &Team, asker: &Agent) {
    let job = Job::begin(team, asker);
    assert_eq!(job.read("a"), "secret\n");
    shell(team, &job.folder, "touch -d yesterday a");
    assert_has!(job.deliver(asker), {"dirty": false});
    assert_eq!(Job::begin(team, &job.worker).read("a"), "secret\n");
    assert_eq!(job.cancel_and_gc(team, asker), None);
}

fn set_up(team: &Team, folder: &Path) {
    shell(team, folder, &format!("{INIT}; {}", rot13("--local")));
}

#[test]
fn the_filter_of_the_operators_repository_works_also_after_a_restart() {
    for team in team_per_git() {
        set_up(&team, &team.folder("lead"));
        let lead = team.start("lead");
        team.kill_guest();
        assert_filtered(&team, &lead);
    }
}

#[test]
fn an_agent_opened_by_hand_makes_its_repository_the_operators() {
    let team = team_per_git().next().unwrap();
    let folder = team.folder("lead");
    set_up(&team, &folder);
    team.recado(&["sessions"]);
    team.user_tmux(
        &[&["new-session", "-d", "-c", folder.to_str().unwrap()][..], &team.puppet_command()]
            .concat(),
    );
    assert_filtered(&team, &team.next_agent());
}

#[test]
fn the_users_global_filter_works_in_any_repository() {
    for team in team_per_git() {
        let lead = team.start("lead");
        lead.run(&["sh", "-ec", &format!("{INIT}; {}", rot13("--global"))]);
        lead.run(&["git", "config", "filter.rot.smudge", "marker override"]);
        assert_filtered(&team, &lead);
        assert_only_plain_git_runs(
            &team,
            &team.path("lead"),
            "rm a; git checkout a",
            &["override"],
        );
    }
}

#[test]
fn an_agent_cannot_make_its_repository_the_operators() {
    let team = team_per_git().next().unwrap();
    let (lead, folder) = (team.start("lead"), team.path("lead"));
    set_up(&team, &folder);

    // Being resumed in the repository does not make it trusted.
    lead.exit(0);
    team.await_state("lead", "ended");
    team.recado(&["resume", "lead"]);
    let lead = team.next_agent();
    assert_eq!(Job::begin(&team, &lead).read("a"), "frperg\n");

    // Neither does starting another agent there in the background.
    let open = r#"setsid -f "$@" </dev/null >/dev/null 2>&1"#;
    lead.run(&[&["sh", "-c", open, "sh"][..], &team.puppet_command()].concat());
    team.next_agent();
    assert_eq!(Job::begin(&team, &lead).read("a"), "frperg\n");

    // The operator's `recado run` does, but not for a repository that later replaces it.
    team.run(&["puppet", "--dir", folder.to_str().unwrap()]);
    assert_eq!(Job::begin(&team, &lead).read("a"), "secret\n");
    fs::rename(folder.join(".git"), team.path("old.git")).unwrap();
    set_up(&team, &folder);
    assert_eq!(Job::begin(&team, &lead).read("a"), "frperg\n");
}

#[test]
fn a_filter_whose_program_lies_in_the_tree_does_not_run() {
    for team in team_per_git() {
        let folder = team.folder("lead");
        write_script(&team, &folder.join("tools/filter"), "marker filter; cat");
        shell(&team, &folder, &format!("{INIT}; ln -s $PWD/tools/filter ../bin/linked"));
        let lead = team.start("lead");
        let by_path = format!("'{}/tools/filter'", folder.display());
        let commands = [
            "tools/filter",
            "sh -c '. ./tools/filter'",
            &by_path,
            "~/../lead/tools/filter",
            "linked",
            r#""$(git rev-parse --show-toplevel)"/tools/filter"#,
        ];
        for command in commands {
            team.git(&folder, &["config", "filter.rot.smudge", command]);
            assert_eq!(Job::begin(&team, &lead).read("a"), "frperg\n", "{command}");
            assert_only_plain_git_runs(&team, &folder, "rm a; git checkout a", &["filter"]);
        }

        shell(
            &team,
            &folder,
            "git config filter.rot.required true; git config filter.rot.clean cat",
        );
        assert!(delegation_failure(&team, &lead).contains("lies in the checkout"));
    }
}

#[test]
fn a_file_whose_filter_does_not_run_is_not_committed_without_it() {
    let team = team_per_git().next().unwrap();
    let (lead, folder) = (team.start("lead"), team.path("lead"));
    // The repository is newer than the operator's session, so its filter is not trusted.
    set_up(&team, &folder);
    let job = Job::begin(&team, &lead);
    shell(&team, &job.folder, "echo plain text >a; touch b");
    assert_has!(job.deliver(&lead), {"left_out": ["a"], "dirty": true, "changed": {"files": 1}});
}
