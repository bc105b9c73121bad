//! The whole job: a lead splits a feature among three delegates, and all of it reaches `main`.

use std::fs;
use std::path::Path;

use recado_core::Notice;
use recado_testkit::{JsonExt, assert_has, stdout_of, until};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::fixture::Fixture;
use crate::model_api::{Program, Reply};

/// The project's tests need an ignored file and an installed dependency, as `npm test` would.
const PROJECT: &str = r#"seq 9 >routes; printf '.env\ndeps/\n' >.gitignore; echo .env >.worktreeinclude
echo 'set -e; test -e .env; test -e deps/lib; ! grep ==== routes; echo Tests pass' >test.sh
printf 'worktree_setup = ["sh", "-c", "mkdir deps; touch deps/lib"]\nchecks = [["sh", "test.sh"]]\n' >.recado.toml
git add .; git commit -qm Project; echo PORT=1 >.env"#;

/// Each delegate's name, program and edit. The first two conflict.
const PARTS: [(&str, Program, &str); 3] = [
    ("login", Program::Claude, "sed -i s/^5$/login/ routes"),
    ("logout", Program::Codex, "sed -i s/^5$/logout/ routes"),
    ("manual", Program::Codex, "echo Sessions >manual"),
];

pub fn three_delegates(fixture: &Fixture) {
    let sandbox = &fixture.sandbox;
    let repository = sandbox.repository("web");
    stdout_of(sandbox.command("sh").args(["-ec", PROJECT]).current_dir(&repository));
    sandbox.recado(&["trust", "--yes", repository.to_str().unwrap()]);
    fixture.set(
        Program::Claude,
        json!({"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash"]}}),
    );
    let mut lead = fixture.run(Program::Claude, "web");

    lead.prompt("add sessions, with three helpers");
    let jobs = PARTS.map(|(name, program, _)| {
        let job = json!({"title": name, "brief": format!("Add {name}."), "nickname": name, "tool": program.name()});
        lead.call("delegate", job)
    });
    lead.end_turn("Delegated.");
    let mut workers = jobs.each_ref().map(|job| Agent::new(fixture, job.text("child_session")));
    for (worker, (.., edit)) in workers.iter_mut().zip(PARTS) {
        worker.expect_text(Notice::BRIEFING);
        worker.call("read_inbox", json!({}));
        let said = worker.use_tool(Reply::Sandboxed(&format!("{edit} && sh test.sh")));
        assert!(said.contains("Tests pass"), "{said}");
    }
    let [login, logout, manual] = &mut workers;
    let said = logout.use_tool(Reply::Sandboxed("touch \"$(sed 's/gitdir: //' .git)/index.lock\""));
    assert!(said.contains("Read-only file system"), "Codex could commit by itself: {said}");

    // They are warned while they work, and that wakes nobody.
    manual.call("report", json!({"text": "Begun."}));
    for (worker, other) in [(&mut *login, "@logout"), (&mut *logout, "@login")] {
        let warning = worker.call("wait", json!({})).to_string();
        assert!(warning.contains(other) && warning.contains("routes"), "{warning}");
    }
    lead.await_state("idle");

    lead.prompt("land it when they are done");
    for worker in &mut workers {
        worker.call("deliver", json!({"summary": format!("Add {}", worker.name)}));
        worker.end_turn("Delivered.");
    }
    let mail = lead.call("read_inbox", json!({}));
    assert_eq!(
        mail.list("messages").iter().filter(|it| it["changed"]["files"] == 1).count(),
        3,
        "{mail:#}"
    );
    let landings = jobs.each_ref().map(|job| review_and_merge(&mut lead, job));
    assert!(sandbox.session("web").text("needs_you").contains("a landing waits"));
    for landing in &landings {
        sandbox.recado(&["approve", landing]);
        fixture.crash_point();
    }

    let [_, logout, _] = &mut workers;
    let note = logout.read_after_notice();
    assert!(note.text("text").contains("conflicts with main in routes"), "{note}");
    logout.use_tool(Reply::Sandboxed(r"sed -i '/^[<=>]\{7\}/d' routes"));
    logout.call("deliver", json!({"summary": "Keep both routes"}));
    logout.end_turn("Resolved.");
    while !lead.call("wait", json!({})).to_string().contains("Keep both routes") {}
    sandbox.recado(&["approve", &review_and_merge(&mut lead, &jobs[1])]);
    until("the last landing", || {
        sandbox.rows(&["landings"]).iter().filter(|it| it["cleanup"].is_string()).count() == 3
    });
    lead.call("read_inbox", json!({}));
    lead.end_turn("It is all on main.");

    assert_has!(sandbox.rows(&["landings"]), [{"status": "landed"}, {"status": "conflict"}, {"status": "landed"}, {"status": "landed"}]);
    let read = |file| fs::read_to_string(repository.join(file)).unwrap();
    assert_eq!(
        [read("routes"), read("manual")],
        ["1\n2\n3\n4\nlogout\nlogin\n6\n7\n8\n9\n", "Sessions\n"]
    );
    assert_eq!(sandbox.git(&repository, &["branch"]), "* main");
    assert!(workers.iter().all(|it| !Path::new(&it.folder).exists()));
    assert_eq!(sandbox.git(&repository, &["worktree", "list"]).lines().count(), 1);
    fs::remove_file(repository.join(".env")).unwrap();
}

/// Returns the id of the landing, which is held.
fn review_and_merge(lead: &mut Agent, job: &Value) -> String {
    let id = json!({"delegation_id": job["delegation_id"]});
    assert_has!(lead.call("review", id.clone()), {"into": "main", "changed": {"files": 1}, "conflicts": []});
    let landing = lead.call("merge", id);
    assert_has!(landing, {"status": "held"});
    landing.text("landing_id").to_owned()
}
