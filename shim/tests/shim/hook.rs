//! The `hook` command reports to the guest, and never blocks or breaks the agent.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use recado_core::Class;
use recado_core::wire::{self, GuestToShim, ShimToGuest};
use serde_json::{Value, json};

use crate::fixture::{FakeGuest, Finished, Fixture, Process};

/// Serves the hook, and returns its payload.
fn payload(guest: &FakeGuest, hook: Process) -> &'static str {
    let link = guest.accept();
    link.send(&GuestToShim::HookDone(""));
    assert_eq!(hook.finish(), Finished::default());
    let ShimToGuest::Hook { payload, .. } = link.first else { panic!("not a hook") };
    payload
}

#[test]
fn it_forwards_the_event_and_prints_the_guests_answer() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let payload = r#"{"session_id":"abc","stop_hook_active":false}"#;
    let hook = fixture.feed(&["hook", "Stop", "--class", "bypass"], payload);
    let link = guest.accept();
    let (version, class) = (wire::VERSION, Some(Class::Bypass));
    assert_eq!(
        link.first,
        ShimToGuest::Hook { version, event: "Stop", class, payload, whole: true }
    );
    link.send(&GuestToShim::HookDone(r#"{"decision":"block"}"#));
    let stdout = "{\"decision\":\"block\"}\n".into();
    assert_eq!(hook.finish(), Finished { stdout, ..Finished::default() });
}

#[test]
fn large_values_are_trimmed_and_the_fields_after_them_are_kept() {
    let fixture = Fixture::new();
    let bulk = "é".repeat(1 << 20);
    let input = json!({"tool_response": {"stdout": bulk, "deep": {"a": 1}, "c": [1], "d": 4, "e": 5}, "prompt": bulk, "session_id": "abc"});
    let guest = fixture.guest();
    let hook = fixture.feed(&["hook", "PostToolUse"], input.to_string());
    let kept: Value = serde_json::from_str(payload(&guest, hook)).unwrap();
    assert_eq!(
        kept,
        json!({"tool_response": {"stdout": bulk[..4096], "deep": {}, "c": [], "d": 4}, "prompt": bulk[..4096], "session_id": "abc"})
    );
}

#[test]
fn broken_input_keeps_what_came_before_the_break() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    for (input, kept) in [(&b"\xffnot json"[..], ""), (br#"{"a":"b","c":"\ud83d"#, r#"{"a":"b"}"#)]
    {
        assert_eq!(payload(&guest, fixture.feed(&["hook", "idle"], input)), kept);
    }
}

#[test]
fn an_input_that_stays_open_does_not_hang_it() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    for input in ["", r#"{"a":"b"}"#] {
        let (stdin, mut open) = std::io::pipe().unwrap();
        open.write_all(input.as_bytes()).unwrap();
        let hook = Process::spawn(fixture.command(&["hook", "idle"]).stdin(Stdio::from(stdin)));
        assert_eq!(payload(&guest, hook), input);
    }
}

#[test]
fn it_retries_when_the_guest_dies() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let hook = fixture.feed(&["hook", "busy"], r#"{"a":1}"#);
    let link = guest.accept();
    drop((guest, link));
    assert_eq!(payload(&fixture.guest(), hook), r#"{"a":1}"#);
}

#[test]
fn it_waits_for_a_dead_guest_once_and_for_a_stopped_one_never() {
    let fixture = Fixture::new();
    let waited = || {
        let mark = || fs::metadata(fixture.path("guest.missed")).and_then(|it| it.modified()).ok();
        let before = mark();
        assert_eq!(fixture.spawn(&["hook", "idle"]).finish(), Finished::default());
        mark() != before
    };
    assert!(!waited(), "Recado never ran");
    drop(fixture.guest());
    fs::write(fixture.path("stopped"), "").unwrap();
    assert!(!waited(), "it was stopped");
    fs::remove_file(fixture.path("stopped")).unwrap();
    assert!(waited(), "its guest may be restarting");
    assert!(!waited(), "it was not");
}

#[test]
fn a_guest_that_never_answers_does_not_hang_it() {
    let fixture = Fixture::new();
    let _guest = fixture.guest();
    assert_eq!(fixture.spawn(&["hook", "idle"]).finish(), Finished::default());
}

#[test]
fn a_mistake_in_its_command_line_is_not_an_order_to_block() {
    let fixture = Fixture::new();
    for args in [&["hook"][..], &["hook", "idle", "--class", "root"], &["--json", "hook", "-x"]] {
        let finished = fixture.spawn(args).finish();
        assert!(finished.code == 1 && finished.stderr.contains("error"), "{finished:?}");
    }
}
