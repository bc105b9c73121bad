//! A project's checks: what they run on, how they end, and whose commands they are.

use std::fs;

use recado_testkit::{JsonExt, assert_has, eventually, is_alive, until};
use serde_json::json;

use super::{CHECKS, Project, assert_says, await_note, is_empty, write_script};

#[test]
fn two_branches_that_pass_alone_and_fail_together() {
    let project = Project::new(CHECKS);
    let [left, right] = ["left", "right"].map(|it| project.delivered(it, &format!("touch {it}")));
    project.close_gate();
    let [first, second] = [&left, &right].map(|it| project.ask_and_approve(it));
    project.await_checks(1);
    assert_has!(project.rows(&["landings"]), [{"status": "checking"}, {"status": "queued"}]);
    project.open_gate();

    let landed = project.await_landing(&first, "landed");
    assert_says(project.await_landing(&second, "failed").text("reason"), &["`check` failed", "3"]);
    assert_eq!(project.main(), landed.text("commit"));
    assert_says(&await_note(&right.worker, "did not land"), &["> left and right clash", "deliver"]);
    assert_has!(project.exchange(&right.id), {"status": "working"});

    project.deliver(&right, "mv right middle");
    let merged = project.command("recado").args(["merge", &right.id]).output().unwrap();
    assert_says(&String::from_utf8_lossy(&merged.stdout), &["has landed", "are removed"]);
    assert_eq!(project.checked().last(), Some(&project.main()));
    project.assert_tidy();
}

#[test]
fn a_check_that_hangs_or_never_stops_printing_fails_and_no_child_outlives_a_check() {
    let project = Project::new(&format!("{CHECKS}check_timeout = '2s'\n"));
    let (base, job) = (project.main(), project.delivered("Job", "touch a"));
    let pids = project.path("pids");
    let children = format!(
        "sleep 999 & echo $! >>{0}; setsid sleep 999 & echo $! >>{0}; echo $$ >>{0}",
        pids.display()
    );
    let assert_all_ended = || {
        let pids = fs::read_to_string(&pids).unwrap();
        until("the check's processes to end", || {
            !pids.lines().any(|it| is_alive(it.parse().unwrap()))
        });
        assert!(is_empty(&project.home.checks()));
    };
    for (ending, cause) in
        [("trap '' TERM; echo Stuck; sleep 999", "check_timeout"), ("yes Stuck", "was stopped")]
    {
        write_script(&project, &project.path("bin/check"), &format!("{children}; {ending}"));
        assert_says(&project.recado_fails(&["merge", &job.id]), &[cause, "main is untouched"]);
        assert!(await_note(&job.worker, "> Stuck").len() < 20_000);
        assert_all_ended();
        assert_eq!(project.main(), base);
    }
    write_script(&project, &project.path("bin/check"), &format!("{children}; cat"));
    project.recado(&["merge", &job.id]);
    assert_all_ended();
}

#[test]
fn denying_a_landing_stops_its_checks() {
    let project = Project::new(CHECKS);
    let (base, job) = (project.main(), project.delivered("Job", "touch a"));
    project.close_gate();
    let id = project.ask_and_approve(&job);
    project.await_checks(1);
    project.recado(&["deny", &id]);
    until("the checkout to go", || is_empty(&project.home.checks()));
    assert_eq!(project.main(), base);
}

#[test]
fn checks_get_a_ready_checkout_and_cannot_act_as_the_operator() {
    let settings = "worktree_setup = ['sh', '-c', 'cp $RECADO_SOURCE/.git/HEAD installed']\n";
    let project = Project::new(&format!("{CHECKS}{settings}"));
    project.shell("printf '.env\ninstalled\n' >.gitignore; echo .env >.worktreeinclude; git add .; git commit -qm Ignore; touch .env");
    let job = project.delivered("Job", "touch a");
    let check =
        "set -e; test -e .env; test -e installed; test -e a; touch litter; ! recado landings";
    write_script(&project, &project.path("bin/check"), check);
    project.recado(&["merge", &job.id]);
    project.assert_tidy();
}

#[test]
fn a_missing_check_program_is_not_blamed_on_the_author() {
    let project = Project::new("checks = [['no-such-program']]\n");
    let job = project.delivered("Job", "touch a");
    assert_says(
        &project.recado_fails(&["merge", &job.id]),
        &["no-such-program", "correct `checks`"],
    );
    assert_has!(project.exchange(&job.id), {"status": "delivered"});
}

#[test]
fn a_projects_commands_run_only_while_they_are_the_trusted_ones() {
    let project = Project::new("");
    let write = |text: &str| project.write("lead/.recado.toml", text);
    write(&format!("{CHECKS}worktree_setup = ['touch', 'ready']\n"));
    let first = project.delivered("First", "test ! -e ready; touch a");
    assert_says(project.session(&first.worker.id).text("needs_you"), &["recado trust"]);
    assert_says(&project.recado_fails(&["merge", &first.id]), &["blocked", "recado trust"]);
    assert_eq!(project.checked(), [""; 0]);

    let folder = project.folder.to_str().unwrap();
    assert!(!project.lead.try_run(&["recado", "trust", "--yes"]).success);
    assert_says(&project.recado_fails(&["trust", folder]), &["--yes"]);
    assert_has!(project.recado(&["trust", folder, "--yes"]), [{"checks": [["check"]], "trusted": true}]);
    let landing = project.rows(&["landings"]).remove(0);
    project.await_landing(landing.text("landing_id"), "landed");
    assert_eq!(project.checked(), [project.main()]);

    // The worker's own copy of the file never counts.
    let second =
        project.delivered("Second", "rm ready; touch left right; echo 'checks = []' >.recado.toml");
    assert_says(&project.recado_fails(&["merge", &second.id]), &["`check` failed"]);
    for changed in ["checks = [['true']]\n", ""] {
        write(changed);
        assert_says(&project.recado_fails(&["merge", &second.id]), &["blocked", "recado trust"]);
    }
    write("landing = 'auto'\n");
    let refusal = eventually("a refusal", || {
        Some(project.lead.begin("merge", json!({"delegation_id": second.id})).result())
            .filter(|it| it.refused)
    });
    assert_says(&refusal.text, &["line 1", "config.toml"]);
}
