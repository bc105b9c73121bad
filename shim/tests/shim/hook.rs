//! `hook` tells the guest, and never gets in the agent's way.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use recado_core::Class;
use recado_core::wire::{self, GuestToShim, ShimToGuest};
use serde_json::{Value, json};

use crate::stage::{Finished, Guest, Process, Stage};

/// Serves the hook, and returns its payload.
fn payload(guest: &Guest, hook: Process) -> &'static str {
    let link = guest.accept();
    link.send(&GuestToShim::HookDone(""));
    assert_eq!(hook.finish(), Finished::default());
    let ShimToGuest::Hook { payload, .. } = link.first else { panic!("not a hook") };
    payload
}

#[test]
fn it_passes_the_event_on_and_prints_the_guests_word() {
    let stage = Stage::new();
    let guest = stage.guest();
    let payload = r#"{"session_id":"abc","stop_hook_active":false}"#;
    let hook = stage.feed(&["hook", "Stop", "--class", "bypass"], payload);
    let link = guest.accept();
    let (version, class) = (wire::VERSION, Some(Class::Bypass));
    assert_eq!(link.first, ShimToGuest::Hook { version, event: "Stop", class, payload });
    link.send(&GuestToShim::HookDone(r#"{"decision":"block"}"#));
    let stdout = "{\"decision\":\"block\"}\n".into();
    assert_eq!(hook.finish(), Finished { stdout, ..Finished::default() });
}

#[test]
fn bulk_is_dropped_and_the_fields_after_it_are_kept() {
    let stage = Stage::new();
    let bulk = "é".repeat(1 << 20);
    let input = json!({"tool_response": {"stdout": bulk, "deep": {"a": 1}, "c": [1], "d": 4, "e": 5}, "prompt": bulk, "session_id": "abc"});
    let guest = stage.guest();
    let hook = stage.feed(&["hook", "PostToolUse"], input.to_string());
    let kept: Value = serde_json::from_str(payload(&guest, hook)).unwrap();
    assert_eq!(
        kept,
        json!({"tool_response": {"stdout": bulk[..4096], "deep": {}, "c": [], "d": 4}, "prompt": bulk[..4096], "session_id": "abc"})
    );
}

#[test]
fn broken_input_keeps_what_came_before_the_break() {
    let stage = Stage::new();
    let guest = stage.guest();
    for (input, kept) in [(&b"\xffnot json"[..], ""), (br#"{"a":"b","c":"\ud83d"#, r#"{"a":"b"}"#)]
    {
        assert_eq!(payload(&guest, stage.feed(&["hook", "idle"], input)), kept);
    }
}

#[test]
fn an_input_that_stays_open_does_not_hang_it() {
    let stage = Stage::new();
    let guest = stage.guest();
    for input in ["", r#"{"a":"b"}"#] {
        let (stdin, mut open) = std::io::pipe().unwrap();
        open.write_all(input.as_bytes()).unwrap();
        let hook = Process::spawn(stage.command(&["hook", "idle"]).stdin(Stdio::from(stdin)));
        assert_eq!(payload(&guest, hook), input);
    }
}

#[test]
fn it_tries_again_when_the_guest_dies_under_it() {
    let stage = Stage::new();
    let guest = stage.guest();
    let hook = stage.feed(&["hook", "busy"], r#"{"a":1}"#);
    let link = guest.accept();
    drop((guest, link));
    assert_eq!(payload(&stage.guest(), hook), r#"{"a":1}"#);
}

#[test]
fn it_waits_for_a_dead_guest_once_and_for_a_stopped_one_never() {
    let stage = Stage::new();
    let waited = || {
        let mark = || fs::metadata(stage.path("guest.missed")).and_then(|it| it.modified()).ok();
        let before = mark();
        assert_eq!(stage.spawn(&["hook", "idle"]).finish(), Finished::default());
        mark() != before
    };
    assert!(!waited(), "Recado never ran");
    drop(stage.guest());
    fs::write(stage.path("stopped"), "").unwrap();
    assert!(!waited(), "it was stopped");
    fs::remove_file(stage.path("stopped")).unwrap();
    assert!(waited(), "its guest may be restarting");
    assert!(!waited(), "it was not");
}

#[test]
fn a_guest_that_never_answers_does_not_hang_it() {
    let stage = Stage::new();
    let _guest = stage.guest();
    assert_eq!(stage.spawn(&["hook", "idle"]).finish(), Finished::default());
}

#[test]
fn a_mistake_in_its_command_line_is_not_an_order_to_block() {
    let stage = Stage::new();
    for args in [&["hook"][..], &["hook", "idle", "--class", "root"], &["--json", "hook", "-x"]] {
        let finished = stage.spawn(args).finish();
        assert!(finished.code == 1 && finished.stderr.contains("error"), "{finished:?}");
    }
}
