//! Who may land what, and what an approval covers.

use recado_testkit::{JsonExt, assert_has, fake_token};
use serde_json::json;

use super::{CHECKS, Project, assert_says, await_note, shell};

#[test]
fn reviewed_and_approved_work_lands_and_leaves_nothing_behind() {
    let project = Project::new(CHECKS);
    let (base, job) = (project.main(), project.delivered("Add notes", "echo Hello >notes"));
    let review = project.lead.call("review", json!({"delegation_id": job.id}));
    assert_has!(review, {"into": "main", "base": base, "ahead": 1, "behind": 0, "conflicts": [], "files": [{"path": "notes", "added": 1, "removed": 0}]});
    assert_says(review.text("diff"), &["+Hello"]);
    assert_has!(project.recado(&["diff", &job.id]), review);

    let id = project.ask(&job);
    assert_has!(project.rows(&["landings"]), [{"landing_id": id, "delegation_id": job.id, "status": "held", "head": review["head"]}]);
    assert_eq!((project.rows(&["held"]), project.checked()), (vec![], vec![]));
    assert_says(project.session("lead").text("needs_you"), &["a landing waits"]);
    for command in [&["recado", "approve", &id][..], &["recado", "merge", &job.id]] {
        assert!(!project.lead.try_run(command).success && !job.worker.try_run(command).success);
    }
    job.worker.refused("invalid", "merge", json!({}));

    project.recado(&["approve", &id]);
    project.await_landing(&id, "landed");
    assert_eq!(
        (project.checked(), project.read("notes")),
        (vec![project.main()], "Hello\n".into())
    );
    assert_has!(project.exchange(&job.id), {"status": "accepted", "landed": true});
    await_note(&project.lead, "has landed");
    assert!(!job.folder.exists());
    project.assert_tidy();
    let rows = project.rows(&["timeline"]).into_iter().filter(|it| it["kind"] == "landing");
    assert_has!(rows.collect::<Vec<_>>(), [{"decision": "held"}, {"decision": "approved"}, {"decision": "landed"}]);
    assert_says(project.recado(&["diff", &job.id]).text("diff"), &["+Hello"]);
}

#[test]
fn a_commit_that_is_added_after_the_approval_does_not_land() {
    let project = Project::new(CHECKS);
    let (base, job) = (project.main(), project.delivered("Job", "touch a"));
    let sneak = "echo $$ >extra; git add extra; git commit -qm Extra";

    let before_checks = project.ask(&job);
    shell(&project, &job.folder, sneak);
    project.recado(&["approve", &before_checks]);
    assert_says(project.await_landing(&before_checks, "stale").text("reason"), &["moved on"]);
    assert_eq!(project.checked(), [""; 0]);

    let named = project.ask(&job);
    shell(&project, &job.folder, sneak);
    assert_says(
        &project.recado_fails(&["merge", &named]),
        &["moved on from that landing's commit"],
    );
    assert_eq!(project.checked(), [""; 0]);

    project.close_gate();
    let during_checks = project.ask_and_approve(&job);
    project.await_checks(1);
    shell(&project, &job.folder, sneak);
    project.open_gate();
    project.await_landing(&during_checks, "stale");
    await_note(&project.lead, "call merge again");
    assert_says(&project.recado_fails(&["approve", &during_checks]), &["stale"]);
    assert_eq!(project.main(), base);
}

#[test]
fn auto_lands_by_itself_except_what_is_protected_or_out_of_scope() {
    let project = Project::new(&format!("{CHECKS}landing = 'auto'\nprotected = ['migrations/']\n"));
    let held = [
        (
            "mkdir -p src/.claude; touch src/.claude/settings.json",
            json!({"protected": ["src/.claude/settings.json"]}),
        ),
        (
            "mkdir -p src/migrations; touch src/migrations/1.sql",
            json!({"protected": ["src/migrations/1.sql"]}),
        ),
        ("mkdir src; git mv README src/README", json!({"out_of_scope": ["README"]})),
    ];
    for (lines, marks) in held {
        let job = project.begin(lines, json!({"scope": ["src"]}));
        assert_has!(project.deliver(&job, lines), marks);
        assert_has!(project.lead.call("merge", json!({"delegation_id": job.id})), {"status": "held"});
    }
    assert_eq!(project.checked(), [""; 0]);
    let job = project.begin("Plain", json!({"scope": ["src"]}));
    project.deliver(&job, "mkdir src; touch src/a");
    project.await_landing(&project.ask(&job), "landed");
}

#[test]
fn auto_holds_a_secret_that_the_agent_has_committed_itself() {
    let project = Project::new("landing = 'auto'");
    let token = fake_token();
    project.shell(&format!("echo {token} >fixture; git add .; git commit -qm Fixture"));
    let lines = format!(
        "echo A=1 >.env; echo {token} >'my keys'; echo more >>fixture; git add .; git commit -qm All"
    );
    let job = project.delivered("Job", &lines);
    let named = json!({"delegation_id": job.id});
    assert_has!(project.lead.call("review", named.clone()), {"secrets": [".env", "my keys"]});
    assert_has!(project.lead.call("merge", named), {"status": "held", "reason": "it adds a secret"});
    assert_says(&project.shell(&format!("recado diff {} --stat", job.id)), &["my keys  (secret)"]);
}

#[test]
fn the_operator_is_told_what_a_commit_leaves_out() {
    let project = Project::new("");
    let lines = format!("touch fine; echo {} >>README", fake_token());
    let job = project.delivered("Job", &lines);
    let solo = project.run(&["puppet", "--dir", project.folder.to_str().unwrap(), "--worktree"]);
    solo.run(&["sh", "-ec", &format!("{lines}; touch other")]);
    for id in [&job.id, &solo.id] {
        assert_says(&project.shell(&format!("recado diff {id} --stat")), &["README  (left out)"]);
        assert_says(
            &project.shell(&format!("recado merge {id}")),
            &["lacks the uncommitted changes to README"],
        );
    }

    project.shell(&lines);
    let started = project
        .lead
        .call("delegate", json!({"title": "Next", "brief": "Go on.", "uncommitted": true}));
    assert_says(started.text("warning"), &["lacks your uncommitted changes to README"]);
}

#[test]
fn closed_work_can_be_squashed_or_denied() {
    let project = Project::new("");
    let (base, job) = (project.main(), project.delivered("Two steps", "touch a"));
    project.deliver(&job, "touch b");
    let closed = project
        .lead
        .call("close_delegation", json!({"delegation_id": job.id, "verdict": "accepted"}));
    assert_has!(closed, {"unmerged": 2});

    let denied = project.ask(&job);
    project.recado(&["deny", &denied]);
    await_note(&project.lead, "was denied");
    assert_eq!(project.main(), base);

    let message = "--amend; $(touch pwned)\n\n# Kept.";
    assert_has!(project.recado(&["merge", &job.id, "--squash", "--message", message]), {"status": "landed"});
    assert_eq!(project.shell("git log --format='%P %B' -1"), format!("{base} {message}"));
    assert_eq!(project.shell("ls"), "README\na\nb\nlist");
    project.assert_tidy();
}

#[test]
fn a_delegate_gathers_its_own_delegates_work_with_no_approval_and_no_checks() {
    let project = Project::new(CHECKS);
    let outer = project.begin("Outer", json!({}));
    let (inner, worker) = project.delegate(&outer.worker, "Inner");
    worker.run(&["touch", "inner"]);
    worker.call("deliver", json!({"summary": "Done."}));
    outer.worker.run(&["touch", "outer"]);
    let landing = outer.worker.call("merge", json!({"delegation_id": inner}));
    project.await_landing(landing.text("landing_id"), "landed");
    assert!(outer.folder.join("inner").exists() && project.checked().is_empty());

    project.deliver(&outer, "true");
    project.recado(&["merge", &outer.id]);
    assert_eq!(project.shell("ls"), "README\ninner\nlist\nouter");
    project.assert_tidy();
}

#[test]
fn the_operators_own_session_lands_its_worktree_and_goes_on() {
    let project = Project::new(CHECKS);
    project.shell("git branch release HEAD~");
    let folder = project.folder.to_str().unwrap();
    let solo = project.run(&[
        "puppet",
        "--name",
        "solo",
        "--dir",
        folder,
        "--worktree",
        "--base",
        "release",
    ]);
    solo.run(&["sh", "-ec", "test ! -e list; touch mine"]);
    assert_has!(project.recado(&["diff", "solo", "--stat"]), {"into": "release", "uncommitted": true, "files": [{"path": "mine"}], "diff": null});
    let landing = solo.call("merge", json!({}));
    project.recado(&["approve", landing.text("landing_id")]);
    assert_says(
        project.await_landing(landing.text("landing_id"), "landed").text("cleanup"),
        &["stay"],
    );
    assert_eq!(project.shell("git ls-tree --name-only release"), "README\nmine");
    assert_says(&project.recado_fails(&["merge", "solo"]), &["nothing to land"]);
    assert_says(
        &project.recado_fails(&["merge", "solo", "--into", "nowhere"]),
        &["no branch called"],
    );
    assert_says(&project.recado_fails(&["merge", "lead"]), &["has no branch"]);
}

#[test]
fn discarded_work_can_be_brought_back() {
    let project = Project::new("");
    let job = project.delivered("Doomed", "touch committed");
    project.shell("echo results >.git/info/exclude");
    job.worker.run(&["touch", "uncommitted", "results", ".env"]);
    let landing = project.ask(&job);
    assert_says(
        &project.recado_fails(&["discard", &job.id]),
        &["--yes", "lost for good: .env, results"],
    );
    assert!(
        job.folder.join("results").exists() && project.exchange(&job.id)["status"] == "delivered"
    );

    let discarded = project.recado(&["discard", &job.id, "--yes"]);
    assert_has!(discarded, {"lost": ".env, results"});
    project.await_landing(&landing, "denied");
    assert_has!(project.exchange(&job.id), {"status": "cancelled"});
    assert!(!job.folder.exists());
    project.assert_tidy();
    shell(&project, &project.path("home"), discarded.text("restore"));
    let files = project.shell(&format!("git ls-tree --name-only {}", discarded.text("branch")));
    assert_eq!(files, "README\ncommitted\nlist\nuncommitted");
}
