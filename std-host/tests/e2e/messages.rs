//! Sending, reading and waiting.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use recado_testkit::{JsonExt, NO_BRAKES, Team, assert_has, until};
use serde_json::json;

#[test]
fn a_message_is_read_once_and_its_sender_is_a_reply_address() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let id = web.send("@api", "The schema changed.");
    assert_has!(team.session("api"), {"unread": 1});
    let message = api.receive();
    assert_has!(message, {"id": id, "kind": "message", "from": "@web", "text": "The schema changed."});
    humantime::parse_rfc3339(message.text("time")).unwrap();
    assert_has!(api.inbox(), []);

    api.send(message.text("from"), "Which table?");
    assert_has!(web.inbox(), [{"from": "@api", "text": "Which table?"}]);
}

#[test]
fn text_arrives_byte_for_byte_and_in_order() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let texts = [
        "  spaces around, and a line's end \r\n",
        "tabs\tand \"quotes\" and \\backslashes\\n",
        "'); DROP TABLE messages; --",
        "$(touch pwned) `id` #{pane_id} {prompt} %s",
        "/compact",
        "e\u{301} is not \u{e9}; ﬁ 日本語 🦀",
    ];

    for text in texts {
        web.send("api", text);
    }
    assert_eq!(api.inbox_texts(), texts);
}

#[test]
fn a_blocked_wait_gets_the_message_and_no_notice_is_typed() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let waiting = team.begin_blocked(&api, "wait", json!({}));
    web.send("api", "Now.");
    assert_has!(waiting.finish(), {"messages": [{"text": "Now."}]});
    team.await_unread(&api, 0);
    api.idle();
    team.assert_no_notice(&api);
}

#[test]
fn of_two_blocked_waits_only_one_gets_the_message() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let waits = [(); 2].map(|()| team.begin_blocked(&api, "wait", json!({"timeout_seconds": 2})));
    web.send("api", "Only once.");
    let received: usize = waits.map(|wait| wait.finish().list("messages").len()).iter().sum();
    assert_eq!(received + api.inbox().len(), 1);
}

#[test]
fn the_longest_text_arrives_truncated_with_the_whole_in_a_file() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let line = "línea \"entre\" comillas 🦀\tok\n";
    let mut text = line.repeat(256 * 1024 / line.len());
    text.push_str(&".".repeat(256 * 1024 - text.len()));

    web.send("api", &text);
    let message = api.receive();
    assert_has!(message, {"truncated": true});
    assert!(message.text("text").len() > 1_000 && text.starts_with(message.text("text")));
    let file = Path::new(message.text("text_file"));
    assert!(file.parent() == Some(&team.home.inbox().join(&api.id)), "{file:?}");
    assert!(fs::read_to_string(file).unwrap() == text, "the file differs");
}

#[test]
fn what_does_not_fit_in_one_result_waits_for_the_next() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let texts = ["a ", "b ", "c "].map(|word| word.repeat(6_000));
    for text in &texts {
        web.send("api", text);
    }

    let first = api.call("read_inbox", json!({}));
    assert_has!(first, {"messages": [{"text": texts[0]}, {"text": texts[1]}], "more": true});
    assert_has!(api.call("read_inbox", json!({})), {"messages": [{"text": texts[2]}], "more": null});
}

#[test]
fn history_shows_the_latest_messages_whether_read_or_not() {
    let team = Team::with(NO_BRAKES);
    let [web, api] = team.start_all(["web", "api"]);
    let read = web.send("api", "Read.");
    api.inbox();
    let unread = web.send("api", "Unread.");

    let history = api.call("read_inbox", json!({"history": true}));
    assert_has!(history, {"messages": [{"id": read}, {"id": unread}]});

    for number in 0..4 {
        web.send("api", &format!("{number} ").repeat(6_000));
    }
    let last = web.send("api", "The latest.");
    let history = api.call("read_inbox", json!({"history": true}));
    assert_has!(history.list("messages").last(), {"id": last});
}

#[test]
fn notify_when_idle_sends_one_note_when_the_recipient_has_read_and_is_idle() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    web.call("send_message", json!({"to": "api", "text": "Migrate.", "notify_when_idle": true}));

    api.idle();
    api.await_notices(1);
    assert_has!(web.inbox(), []);
    api.inbox();
    team.await_unread(&api, 0);
    api.idle();
    assert_has!(web.receive(), {"kind": "note", "from": "recado"});

    api.hook("busy");
    team.await_state("api", "busy");
    api.idle();
    team.await_state("api", "idle");
    assert_has!(web.inbox(), []);
}

#[test]
fn send_speaks_as_the_session_the_script_or_the_operator_that_runs_it() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    web.recado(&["send", "api", "From a hook."]);
    assert_has!(api.receive(), {"from": "@web", "text": "From a hook."});
    web.recado(&["send", ".", "To myself."]);
    assert_has!(web.receive(), {"from": "@web", "text": "To myself."});

    let mut pipe = team.command("recado");
    let mut pipe = pipe.args(["send", "api", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    pipe.stdin.take().unwrap().write_all(b"From\na pipe.").unwrap();
    assert!(pipe.wait().unwrap().success());
    assert_has!(api.receive(), {"from": "script", "text": "From\na pipe."});

    team.user_tmux(&["new-session", "-d", "recado", "send", "api", "From me."]);
    assert_has!(api.receive(), {"from": "operator", "text": "From me."});
}

#[test]
fn a_send_with_a_key_is_safe_to_repeat() {
    let team = Team::with(NO_BRAKES);
    let api = team.start("api");
    let send = || team.recado(&["send", "api", "Build 7 failed.", "--key", "build-7"]);

    let first = send();
    let host = team.host_pid();
    team.kill_host();
    until("another host", || team.host_pid() != host);
    assert_eq!(send()["message_id"], first.text("message_id"));
    assert_eq!(api.inbox_texts(), ["Build 7 failed."]);
}

#[test]
fn a_result_is_limited_in_bytes_for_non_ascii_text() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let texts = ["語".repeat(1400), "😀".repeat(1400), "é".repeat(20_000)];
    let texts: Vec<_> = (0..9).map(|number| format!("{number}{}", texts[number % 3])).collect();
    texts.iter().for_each(|text| _ = web.send("api", text));

    let mut seen = Vec::new();
    while seen.len() < texts.len() {
        let result = api.call("read_inbox", json!({}));
        assert!(result.to_string().len() <= 32_000, "{} bytes", result.to_string().len());
        seen.extend(result.list("messages").iter().map(|it| match it["text_file"].as_str() {
            Some(path) => std::fs::read_to_string(path).unwrap(),
            None => it.text("text").to_owned(),
        }));
    }
    assert_eq!(seen, texts);
    assert!(api.call("read_inbox", json!({"history": true})).to_string().len() <= 32_000);
}
