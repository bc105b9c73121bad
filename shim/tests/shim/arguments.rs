//! How a tool's arguments become a call on the wire.

use recado_core::limits::{FRAME_BYTES, TEXT_BYTES};
use recado_core::{Access, Call, Delegation, Files, Span, Verdict};
use serde_json::{Value, json};

use crate::fixture::Fixture;

fn files(paths: &[&'static str]) -> Files<'static> {
    paths.iter().copied().collect()
}

#[track_caller]
fn assert_calls<'a>(cases: impl IntoIterator<Item = (&'a str, Value, Call<'a>)>) {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    for (tool, arguments, call) in cases {
        agent.call(tool, arguments.clone());
        assert_eq!(link.serve("{}"), call, "{tool} {arguments}");
        assert_eq!(agent.result(), "{}");
    }
}

#[test]
fn every_argument_of_every_tool_reaches_its_field() {
    let (to, text, exchange, timeout) = ("api", " a\r\n\0é ", Some("d"), Span::seconds(7));
    let f = || files(&["f"]);
    assert_calls([
        ("list_peers", json!({"query": "q"}), Call::ListPeers { query: Some("q"), missing: None }),
        (
            "send_message",
            json!({"to": to, "text": text, "files": ["f"], "notify_when_idle": true}),
            Call::SendMessage { to, text, files: f(), notify_when_idle: true, urgent: false },
        ),
        (
            "request",
            json!({"to": to, "text": text, "files": ["f"], "timeout_seconds": 7}),
            Call::Request { to, text, files: f(), timeout },
        ),
        (
            "delegate",
            json!({
                "title": "t", "brief": "b", "contract": "c", "scope": ["s", "z"], "tool": "codex",
                "worktree": false, "workspace": "lab", "folder": "/w", "access": "Read-Only", "files": ["f"],
                "nickname": "n", "base": "main", "uncommitted": true, "model": "m", "effort": "e", "after": "d",
            }),
            Call::Delegate(Delegation {
                title: "t",
                brief: "b",
                contract: Some("c"),
                scope: ["s", "z"].into(),
                agent: Some("codex"),
                worktree: Some(false),
                machine: Some("lab"),
                folder: Some("/w"),
                access: Some(Access::ReadOnly),
                context: Default::default(),
                files: f(),
                nickname: Some("n"),
                base: Some("main"),
                uncommitted: true,
                model: Some("m"),
                effort: Some("e"),
                after: ["d"].into(),
            }),
        ),
        (
            "read_inbox",
            json!({"delegation_id": "d", "history": true}),
            Call::ReadInbox { exchange, history: true },
        ),
        (
            "wait",
            json!({"delegation_id": "d", "timeout_seconds": 7}),
            Call::Wait { exchange, timeout },
        ),
        ("list_delegations", json!({}), Call::ListDelegations),
        (
            "ask",
            json!({"question": text, "delegation_id": "d", "timeout_seconds": 7}),
            Call::Ask { question: text, exchange, timeout },
        ),
        ("report", json!({"text": text, "delegation_id": "d"}), Call::Report { text, exchange }),
        (
            "deliver",
            json!({"summary": text, "files": ["f"], "delegation_id": "d", "commit": "c"}),
            Call::Deliver {
                summary: text,
                files: f(),
                exchange,
                checkout: None,
                commit: Some("c"),
            },
        ),
        (
            "review",
            json!({"delegation_id": "d", "paths": ["f"]}),
            Call::Review { exchange, paths: ["f"].into() },
        ),
        (
            "merge",
            json!({"delegation_id": "d", "into": "main", "squash": true, "message": "m"}),
            Call::Merge { exchange, into: Some("main"), squash: true, message: Some("m") },
        ),
        ("answer", json!({"ask_id": "a", "text": text}), Call::Answer { ask: "a", text }),
        (
            "steer",
            json!({"delegation_id": "d", "text": text, "files": ["f"]}),
            Call::Steer { exchange: "d", text, files: f() },
        ),
        (
            "close_delegation",
            json!({"delegation_id": "d", "verdict": "rejected", "note": "n"}),
            Call::Close { exchange: "d", verdict: Verdict::Rejected, note: Some("n") },
        ),
        (
            "cancel",
            json!({"delegation_id": "d", "reason": "r"}),
            Call::Cancel { exchange: "d", reason: Some("r") },
        ),
    ]);
}

#[test]
fn timeouts_default_and_clamp() {
    let cases = [
        (json!(null), 50_000),
        (json!(""), 50_000),
        (json!(" 30 "), 30_000),
        (json!(30.0), 30_000),
        (json!("0.25"), 250),
        (json!(-5), 0),
        (json!(601), 600_000),
        (json!(1e300), 600_000),
    ];
    assert_calls(cases.map(|(given, millis)| {
        let call = Call::Wait { exchange: None, timeout: Span::millis(millis) };
        ("wait", json!({"timeout_seconds": given, "delegation_id": ""}), call)
    }));
}

#[test]
fn sloppy_arguments_work() {
    let send = |given: Value, flag: Value, paths, notify_when_idle| {
        let arguments = json!({"to": "a", "text": "b", "files": given, "notify_when_idle": flag});
        let call = Call::SendMessage {
            to: "a",
            text: "b",
            files: files(paths),
            notify_when_idle,
            urgent: false,
        };
        ("send_message", arguments, call)
    };
    assert_calls([
        send(json!(null), json!(null), &[], false),
        send(json!("[id].ts"), json!("true"), &["[id].ts"], true),
        send(json!(r#"["a", "b"]"#), json!("False"), &["a", "b"], false),
        (
            "close_delegation",
            json!({"delegation_id": "d", "verdict": " Accepted"}),
            Call::Close { exchange: "d", verdict: Verdict::Accepted, note: None },
        ),
    ]);
}

#[test]
fn wrong_arguments_are_refused_by_name_and_nothing_is_sent() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    let many = |count| vec!["x"; count];
    for (tool, arguments, code, cause) in [
        ("send_message", json!({"to": "a"}), "invalid", "`text` is missing"),
        ("send_message", json!({"to": null, "text": "b"}), "invalid", "`to` is missing"),
        (
            "send_message",
            json!({"to": "a", "text": 5}),
            "invalid",
            "`text` must be a string, not 5",
        ),
        ("send_message", json!({"to": "a", "message": "b"}), "invalid", "Did you mean `text`?"),
        ("deliver", json!({"text": "b"}), "invalid", "Did you mean `summary`?"),
        ("wait", json!({"timeout": 5}), "invalid", "Did you mean `timeout_seconds`?"),
        ("wait", json!({"request_id": "d"}), "invalid", "Did you mean `delegation_id`?"),
        ("wait", json!({"timeout_seconds": "NaN"}), "invalid", "a number of seconds"),
        ("list_delegations", json!({"from": "x"}), "invalid", "The arguments are: none"),
        ("read_inbox", json!({"history": "maybe"}), "invalid", "true or false"),
        ("deliver", json!({"summary": "s", "files": [1]}), "invalid", "a list of strings"),
        (
            "close_delegation",
            json!({"delegation_id": "d", "verdict": "fine"}),
            "invalid",
            "accepted or rejected",
        ),
        ("deliver", json!({"summary": "s", "files": many(21)}), "too_large", "takes 20"),
        (
            "delegate",
            json!({"title": "t", "brief": "b", "scope": many(65)}),
            "too_large",
            "takes 64",
        ),
        ("report", json!({"text": "x".repeat(FRAME_BYTES - 20)}), "too_large", "256 KiB"),
        ("report", json!({"text": ["é".repeat(99_999)]}), "invalid", "é…"),
    ] {
        agent.call(tool, arguments);
        let (error, message) = agent.refusal();
        assert!(error == code && message.contains(cause), "{cause}: {error}: {message}");
        assert!(message.len() < 300);
    }
    agent.call("list_delegations", json!({}));
    assert_eq!(link.serve("{}"), Call::ListDelegations);
}

#[test]
fn a_text_over_the_limit_goes_to_the_host_to_be_refused_on_the_record() {
    let text = &"\u{1}".repeat(TEXT_BYTES + 1);
    assert_calls([("report", json!({"text": text}), Call::Report { text, exchange: None })]);
}
