//! Where a delegate works, with real git.

use std::fs;
use std::path::Path;

use recado_testkit::{JsonExt, Team, assert_has};
use serde_json::json;

#[test]
fn a_delegate_works_on_its_own_branch_and_its_work_outlives_it() {
    let team = Team::new();
    let repository = team.repository("lead");
    team.git(&repository, &["commit", "--allow-empty", "--message=The asker's latest"]);
    let base = team.git(&repository, &["rev-parse", "HEAD"]);
    let lead = team.start("lead");

    let title = "Fix it; $(touch pwned) ../ --force ~^:?";
    let job = lead.call("delegate", json!({"title": title, "brief": "Fix it."}));
    let (branch, folder) = (job.text("branch"), Path::new(job.text("folder")));
    let worker = team.next_agent();
    assert_eq!(worker.info().folder, folder);
    assert_ne!(folder, repository);
    assert_eq!(worker.run(&["git", "branch", "--show-current"]), branch);
    assert_eq!(worker.run(&["git", "rev-parse", "HEAD"]), base);

    worker.receive();
    worker.run(&["git", "commit", "--allow-empty", "--message=The fix"]);
    let head = worker.run(&["git", "rev-parse", "HEAD"]);
    worker.call("deliver", json!({"summary": "Committed."}));
    assert_has!(lead.receive(), {"branch": branch, "head": head, "dirty": false});
    worker.run(&["touch", "scratch"]);
    worker.call("deliver", json!({"summary": "And some notes."}));
    let delivery = lead.receive();
    assert_has!(delivery, {"dirty": false, "changed": {"files": 1}});
    let head = delivery.text("head");

    let verdict = json!({"delegation_id": job["delegation_id"], "verdict": "rejected"});
    lead.call("close_delegation", verdict);
    worker.await_exit();
    assert!(folder.join("scratch").exists());
    assert_eq!(team.git(&repository, &["rev-parse", branch]), head);
    assert_eq!(team.git(&repository, &["rev-parse", "HEAD"]), base);
    assert_eq!(team.git(&repository, &["status", "--porcelain"]), "");
}

#[test]
fn equal_titles_get_different_worktrees() {
    let team = Team::new();
    team.repository("lead");
    let lead = team.start("lead");

    let jobs = ["Do A.", "Do B."].map(|brief| json!({"title": "Same", "brief": brief}));
    let [one, two] = jobs.map(|job| lead.begin("delegate", job)).map(|call| call.finish());
    assert_ne!(one.text("branch"), two.text("branch"));
    assert_ne!(one.text("folder"), two.text("folder"));
}

#[test]
fn the_result_warns_of_uncommitted_changes_left_behind() {
    let team = Team::new();
    let repository = team.repository("lead");
    let lead = team.start("lead");
    let delegate = |brief| lead.call("delegate", json!({"title": "Job", "brief": brief}));

    assert!(!delegate("Clean.").to_string().contains("uncommitted"));
    fs::write(repository.join("README"), "Half an edit.\n").unwrap();
    let job = delegate("Dirty.");
    assert!(job.to_string().contains("uncommitted"), "{job}");
    let copy = Path::new(job.text("folder")).join("README");
    assert_eq!(fs::read_to_string(copy).unwrap(), "A project.\n");
}

#[test]
fn worktree_setup_runs_in_the_worktree_before_the_agent() {
    let team = Team::with(r#"worktree_setup = ["touch", "set up"]"#);
    let repository = team.repository("lead");
    let (_, worker) = team.delegate(&team.start("lead"), "the job");

    assert!(worker.info().folder.join("set up").exists());
    assert!(!repository.join("set up").exists());
}

#[test]
fn a_failed_worktree_setup_fails_the_delegation_with_its_output() {
    let team = Team::with(r#"worktree_setup = ["sh", "-c", "echo no compiler >&2; exit 4"]"#);
    team.repository("lead");
    let lead = team.start("lead");

    let job = lead.call("delegate", json!({"title": "Job", "brief": "Do it."}));
    team.await_status(job.text("delegation_id"), "failed");
    let note = lead.receive();
    assert!(note.text("text").contains("exit status: 4"), "{note}");
    assert!(note.text("text").contains("no compiler"), "{note}");
    assert_has!(team.rows(&["sessions"]), [{"name": "lead"}]);
}

#[test]
fn without_a_repository_or_on_request_a_delegate_shares_the_folder() {
    let team = Team::new();
    team.repository("versioned");
    let [plain, versioned] = team.start_all(["plain", "versioned"]);

    for (asker, worktree) in [(plain, None), (versioned, Some(false))] {
        let job = json!({"title": "Job", "brief": "Do it.", "worktree": worktree});
        assert_has!(asker.call("delegate", job), {"branch": null});
        assert_eq!(team.next_agent().info().folder, team.path(&asker.name));
    }
}

#[test]
fn a_delivery_carries_the_checkout_and_is_not_overtaken() {
    let team = Team::with(recado_testkit::NO_BRAKES);
    let (web, folder) = (team.start("web"), team.path("web"));
    let (id, worker) = team.delegate(&web, "the job");
    let deliver = || {
        web.call("steer", json!({"delegation_id": id, "text": "How far are you?"}));
        worker.receive();
        let delivery = worker.begin("deliver", json!({"summary": "Done."}));
        worker.send("web", "Afterwards.");
        delivery.finish();
        let mail = web.inbox();
        assert_has!(mail, [{"text": "Done."}, {"text": "Afterwards."}]);
        mail[0].clone()
    };

    assert_has!(deliver(), {"head": null, "dirty": null});
    team.git(&folder, &["init", "--quiet", "--initial-branch=topic"]);
    assert_has!(deliver(), {"head": null, "dirty": null});
    team.git(&folder, &["commit", "--quiet", "--allow-empty", "--message=First"]);
    let head = team.git(&folder, &["rev-parse", "HEAD"]);
    assert_has!(deliver(), {"branch": "topic", "head": head, "dirty": false});
    team.write("web/new", "");
    team.git(&folder, &["checkout", "--quiet", "--detach"]);
    assert_has!(deliver(), {"branch": null, "head": head, "dirty": true});
}
