//! `recado send` from scripts: idempotency keys, and the notes that a sender can ask for.

use recado_testkit::{JsonExt, NO_BRAKES, Team, assert_has, stdout_of};
use serde_json::{Value, json};

#[test]
fn a_job_with_no_terminal_and_no_environment_starts_the_host_and_is_a_script() {
    let team = Team::new();
    let api = team.start("api");
    team.recado(&["stop"]);

    let mut job = team.command(env!("CARGO_BIN_EXE_recado"));
    job.env_clear().env("HOME", team.path("home")).env("RECADO_HOME", team.home.path());
    let sent = stdout_of(job.args(["send", "api", "Build 7 failed.", "--json"]));
    let sent: Value = serde_json::from_str(&sent).unwrap();
    assert_has!(api.receive(), {"id": sent.text("message_id"), "from": "script"});
}

#[test]
fn an_idempotency_key_is_per_recipient_and_is_refused_with_another_text() {
    let team = Team::with(NO_BRAKES);
    let [web, api] = team.start_all(["web", "api"]);
    let send = |to| team.recado(&["send", to, "Build 7 failed.", "--key", "build-7"]);

    let first = send("api");
    assert_eq!(send("@API")["message_id"], first.text("message_id"));
    assert_ne!(send("web")["message_id"], first.text("message_id"));
    let refusal = team.recado_fails(&["send", "api", "Build 7 passed.", "--key", "build-7"]);
    assert!(refusal.contains(first.text("message_id")) && refusal.contains("new key"), "{refusal}");

    assert_eq!(api.inbox_texts(), ["Build 7 failed."]);
    assert_eq!(web.inbox_texts(), ["Build 7 failed."]);
    team.await_unread(&api, 0);
    assert_has!(send("api"), {"message_id": first.text("message_id"), "status": "queued"});
    assert_has!(api.inbox(), []);
}

#[test]
fn a_retry_of_a_denied_message_is_not_reported_as_queued() {
    let team = Team::with("[messages]\ninbound = \"hold\"");
    let api = team.start("api");
    let send = ["send", "api", "Deploy.", "--key", "deploy"];
    let first = team.recado(&send);
    assert_has!(team.recado(&send), {"message_id": first.text("message_id"), "status": "held"});

    team.recado(&["deny", first.text("message_id")]);
    team.recado_fails(&send);
    assert_has!(team.rows(&["held"]), []);
    assert_has!(api.inbox(), []);
}

#[test]
fn notify_when_idle_sends_one_note_when_the_recipient_has_read_and_exits() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    web.recado(&["send", "api", "Migrate.", "--notify-when-idle"]);
    api.receive();
    team.await_unread(&api, 0);
    api.exit(0);
    assert_has!(web.receive(), {"kind": "note", "from": "recado"});

    team.recado(&["resume", "api"]);
    team.next_agent().idle();
    team.await_state("api", "idle");
    assert_has!(web.call("read_inbox", json!({})), {"messages": []});
}
