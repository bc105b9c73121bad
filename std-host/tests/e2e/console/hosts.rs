//! How another host's sessions appear in the console and in the lists.

use recado_testkit::{Console, JsonExt, Team, assert_has, eventually, stdout_of};
use serde_json::json;

/// Runs a command, and returns the words of the first output line that contains `word`.
#[track_caller]
fn line_of(team: &Team, command: &str, word: &str) -> Vec<String> {
    let printed = stdout_of(team.command("recado").arg(command));
    let lines = printed.lines().map(|it| it.split_whitespace().map(str::to_owned).collect());
    let mut lines = lines.filter(|words: &Vec<_>| words.iter().any(|it| it == word));
    lines.next().unwrap_or_else(|| panic!("no {word:?} in\n{printed}"))
}

#[test]
fn a_mirrored_question_is_shown_and_cannot_be_answered() {
    let (near, far) = (Team::new(), Team::new());
    let _ssh = near.mirror("build", &far);
    near.start("web");
    let [lead, builder] = far.start_all(["lead", "builder"]);
    let job = far.request(&lead, &builder, "Cut the release.");
    let ask = builder.call("ask", json!({"question": "Which tag?", "timeout_seconds": 0}));
    let ask = ask.text("ask_id");
    near.await_mirrored(&["lead", "builder"]);
    let row = eventually("the question to be mirrored", || {
        near.rows(&["delegations"]).into_iter().find(|row| row["pending_ask"]["ask_id"] == ask)
    });
    assert_has!(row, {
        "delegation_id": job, "status": "asking", "host": "build", "read_only": true,
        "asker": "@lead@build", "worker": "@builder@build",
    });
    assert_has!(near.session("builder"), {"name": "builder", "host": "build", "address": "@builder@build"});
    assert!(near.session("web")["host"].is_null());
    assert_eq!(line_of(&near, "sessions", "NAME")[..3], ["NAME", "HOST", "AGENT"]);
    assert_eq!(line_of(&near, "sessions", "builder")[..3], ["builder", "build", "puppet"]);
    assert_eq!(line_of(&near, "sessions", "web")[..2], ["web", "puppet"]);
    assert!(line_of(&near, "delegations", &job).join(" ").contains("build (read-only)"));
    assert_eq!(
        line_of(&near, "delegations", "only").join(" "),
        "It can be answered only on build."
    );

    let commands: [&[&str]; 7] = [
        &["answer", ask, "v2"],
        &["cancel", &job],
        &["show", &job],
        &["name", "builder", "mine"],
        &["archive", "builder@build"],
        &["resume", "builder"],
        &["set", "builder", "inbound", "refuse"],
    ];
    for command in commands {
        let said = near.recado_fails(command);
        assert!(said.contains("read-only") && said.contains("on build"), "{command:?}: {said}");
    }
    let attach = near.command("recado").args(["attach", "builder"]).output().unwrap();
    assert!(String::from_utf8_lossy(&attach.stderr).contains("run `recado attach` on build"));

    let console = Console::open_sized(&near, 100, 30);
    console.select("builder@build");
    console.await_all(&[
        "build host",
        "Its terminal is on build.",
        "← @lead@build request asking read-only",
        "? Which tag?",
        "It can be answered only on build.",
        "enter read",
        "all quiet",
    ]);
    console.press(&["a"]);
    let screen = console.await_text("read-only here; it belongs to build");
    assert!(!screen.contains("Answer:"), "{screen}");
    assert_eq!(far.exchange(&job)["status"], "asking");

    lead.call("answer", json!({"ask_id": ask, "text": "v3"}));
    console.await_all(&["request working read-only", "v3"]);
    assert_eq!(builder.inbox_texts(), ["v3"]);
}

#[test]
fn the_operator_mentions_answers_and_writes_to_a_remote_session() {
    let (near, far) = (Team::new(), Team::new());
    let ssh = near.mirror("build", &far);
    let (web, builder) = (near.start("web"), far.start("builder"));
    near.await_mirrored(&["builder"]);
    let console = Console::open_sized(&near, 100, 30);
    console.select("web");
    console.type_text("mAsk @bui");
    console.await_text("Mention (1)");
    console.type_text("\tfor it.\r");
    assert_eq!(web.receive()["text"], "Ask @builder@build for it.");

    // A question to a local asker can be answered here, even if the worker is remote.
    let request = json!({"to": "@builder@build", "text": "Build it.", "timeout_seconds": 0});
    web.call("request", request);
    assert_eq!(builder.receive()["text"], "Build it.");
    builder.call("ask", json!({"question": "Which target?", "timeout_seconds": 0}));
    console.await_all(&["→ @builder@build request asking", "? Which target?", "Answer: press a"]);
    console.type_text("aarm64\r");
    assert_has!(builder.receive(), {"kind": "answer", "text": "arm64"});
    console.await_gone("Answer:");

    ssh.cut();
    console.await_text("build host off");
    assert_eq!(line_of(&near, "status", "host")[..2], ["host", "build:"]);
    console.select("builder@build");
    console.type_text("mStill there?\r");
    console.await_text("Queued for @builder@build");
    console.press(&["4"]);
    console.await_text("Other hosts (1)");
    ssh.restore();
    assert_eq!(builder.receive()["text"], "Still there?");
    assert_eq!(line_of(&near, "machines", "build")[..3], ["build", "mirrored", "connected"]);
}

#[test]
fn an_unreachable_host_is_listed_with_the_cause() {
    let near =
        Team::with("[hosts.build]\ncommand = [\"sh\", \"-c\", \"echo no road here >&2; exit 1\"]");
    let web = near.start("web");
    let console = Console::open(&near);
    console.await_text("build host off");
    console.press(&["4"]);
    console.await_all(&["Other hosts (1)", "no road"]);
    assert_eq!(line_of(&near, "machines", "road")[0], "build:");
    assert_eq!(line_of(&near, "status", "road")[..3], ["host", "build:", "off;"]);

    // The `command`'s output is not shown to agents.
    let hosts = json!([{"name": "build", "mirrored": true, "state": "off"}]);
    assert_eq!(web.recado(&["status"])["hosts"], hosts);
    let refusal =
        web.refused("not_found", "send_message", json!({"to": "api@build", "text": "Hi."}));
    assert!(refusal.text("message").contains("the link to build is down"), "{refusal}");
}

#[test]
fn every_remote_address_that_is_shown_resolves_to_its_session() {
    let (near, far) = (Team::new(), Team::new());
    let _ssh = near.mirror("build", &far);
    let (first, builder) = (near.start("web"), far.start("builder"));
    near.await_mirrored(&["builder"]);
    let typo = json!({"to": "bulider@build", "text": "Hi."});
    let refusal = first.refused("not_found", "send_message", typo);
    assert!(refusal.text("message").ends_with("did you mean @builder@build?"), "{refusal}");

    first.send("@builder@build", "From the first.");
    assert_eq!(builder.receive()["from"], "@web@laptop");
    // The far host is not told of the rename, so it sees two sessions with the same name.
    near.recado(&["name", &first.id, "old"]);
    let second = near.start("web");
    second.send("@builder@build", "From the second.");
    builder.send(builder.receive().text("from"), "To the second.");
    assert_eq!(second.receive()["text"], "To the second.");
    let history = builder.call("read_inbox", json!({"history": true}));
    builder.send(history["messages"][0].text("from"), "To the first.");
    assert_eq!(first.receive()["text"], "To the first.");
}
