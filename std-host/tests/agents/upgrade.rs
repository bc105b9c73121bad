//! An upgrade from the last release, under running agents, by the steps in the changelog.
//! `scripts/test-upgrade` builds that release, and runs this.

use std::path::Path;
use std::{env, fs};

use recado_testkit::{JsonExt, assert_has, assert_says, json_has, program, stdout_of};
use serde_json::json;

use crate::agent::Agent;
use crate::fixture::Fixture;

/// Replaces the sandbox's `recado` as a package manager would.
fn install(fixture: &Fixture, program: &str) {
    let script = r#"cp "$0" new && mv new recado"#;
    stdout_of(
        fixture
            .sandbox
            .command("sh")
            .args(["-c", script, program])
            .current_dir(fixture.sandbox.path("bin")),
    );
}

pub fn under_running_agents(fixture: &Fixture) {
    let sandbox = &fixture.sandbox;
    install(fixture, &env::var("RECADO_RELEASED_PROGRAM").expect("run scripts/test-upgrade"));
    fixture.is_released_build.set(true);
    let [mut web, mut payments] =
        [("claude", "web"), ("codex", "payments")].map(|(agent, name)| {
            let folder = sandbox.repository(name);
            let started = sandbox.recado(&[
                "run",
                agent,
                "--detach",
                "--name",
                name,
                "--dir",
                folder.to_str().unwrap(),
            ]);
            Agent::new(fixture, started.text("session_id"))
        });
    payments.prompt("remember the word heron");
    payments.end_turn("I will.");
    sandbox.recado(&["set", "payments", "inbound", "hold"]);
    web.prompt("have somebody add retries");
    let held =
        web.call("send_message", json!({"to": "payments", "text": "Held before the upgrade."}));
    let (mut worker, brief) = web.delegate(json!({}));
    fs::write(Path::new(&worker.folder).join("retries"), "Three.\n").unwrap();
    let question = worker.call("ask", json!({"question": "How often?", "timeout_seconds": 0}));
    worker.end_turn("I have asked.");
    web.read_after_notice();
    web.end_turn("I will think about it.");
    [&web, &payments, &worker].iter().for_each(|it| it.await_state("idle"));
    let timeline = sandbox.rows(&["timeline"]);

    install(fixture, program());
    fixture.is_released_build.set(false);
    let said = stdout_of(sandbox.command("recado").arg("restart"));
    assert_says(&said, &["@web", "@payments", &worker.name, "recado resume --outdated"]);
    assert_eq!(sandbox.rows(&["resume", "--outdated"]).len(), 3);
    let rows = sandbox.rows(&["timeline"]);
    assert!(
        timeline.len() >= 3
            && timeline.iter().zip(&rows).all(|(before, now)| json_has(now, before))
    );

    web.prompt("three times will do");
    assert!(web.history_contains("have somebody add retries"), "it is in another conversation");
    web.call("answer", json!({"ask_id": question["ask_id"], "text": "Three times."}));
    web.end_turn("Answered.");
    assert_has!(worker.read_after_notice(), {"kind": "answer", "text": "Three times."});
    worker.call("deliver", json!({"summary": "It retries."}));
    worker.end_turn("Delivered.");
    assert_has!(web.read_after_notice(), {"kind": "deliver", "changed": {"files": 1}});
    web.end_turn("It is ready.");
    web.await_state("idle");
    assert_has!(sandbox.recado(&["merge", brief.text("delegation_id"), "--into", "main"]), {"status": "landed"});
    assert_eq!(sandbox.git(&web.folder, &["show", "main:retries"]), "Three.");
    web.read_after_notice();
    web.end_turn("It has landed.");
    web.await_state("idle");

    sandbox.recado(&["approve", held.text("message_id")]);
    assert_has!(payments.read_after_notice(), {"text": "Held before the upgrade."});
    assert!(payments.history_contains("heron"), "it is in another conversation");
    payments.end_turn("Noted.");
}
