//! The `send` command.

use recado_core::Call;
use recado_core::wire::{Answer, GuestToShim, Role};

use crate::fixture::Fixture;

const QUEUED: &str = r#"{"message_id":"abc","status":"queued"}"#;

#[test]
fn it_sends_text_that_begins_with_a_dash_and_files_by_absolute_path() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let file = fixture.path("a b");
    for text in ["- item", "--force it", "-5"] {
        let send = fixture.spawn(&[
            "send",
            "@api",
            "--file",
            "a b",
            text,
            "--file=~/c",
            "--notify-when-idle",
        ]);
        let link = guest.welcome();
        assert_eq!(link.hello().0, Role::Command { terminal: false });
        let files = [file.to_str().unwrap(), "~/c"].into();
        let call =
            Call::SendMessage { to: "@api", text, files, notify_when_idle: true, urgent: false };
        assert_eq!(link.serve(QUEUED), call);
        let finished = send.finish();
        assert_eq!((finished.code, &*finished.stdout), (0, "Message abc is queued for @api.\n"));
    }
}

#[test]
fn a_dash_reads_standard_input_byte_for_byte() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let send = fixture.feed(&["send", "api", "-", "--json"], " two\r\nlines\n");
    let call = guest.welcome().serve(QUEUED);
    assert!(matches!(call, Call::SendMessage { text: " two\r\nlines\n", .. }), "{call:?}");
    assert_eq!(send.finish().stdout.trim_end(), QUEUED);
}

#[test]
fn input_that_cannot_be_sent_is_refused_with_its_cause() {
    let fixture = Fixture::new();
    for (input, cause) in
        [(b"caf\xe9".to_vec(), "not UTF-8 at byte 3"), (vec![b'x'; 2 << 20], "too_large")]
    {
        let finished = fixture.feed(&["send", "api", "-"], input).finish();
        assert!(finished.code == 1 && finished.stderr.contains(cause), "{finished:?}");
    }
    let args = [&["send", "--json", "api", "hi"][..], &["--file=x"; 21]].concat();
    assert_eq!(fixture.spawn(&args).finish().json()["error"], "too_large");
}

#[test]
fn a_key_gives_every_try_the_same_call_id() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let call_id = |key: &[&str]| {
        let _send = fixture.spawn(&[&["send", "api", "hi"], key].concat());
        let link = guest.welcome();
        let request = link.request();
        (link.hello().1, request.number, request.again)
    };
    // The id is the start of the SHA-256 of key and address. It must not change, so that a retry is
    // safe across an upgrade.
    assert_eq!(call_id(&["--key", "abc"]), (0x8eba_465c_3c4e_fb33, 0, true));
    assert_ne!(call_id(&["--key", "abd"]), call_id(&["--key", "abc"]));
    assert!(!call_id(&[]).2);
}

#[test]
fn a_held_message_is_not_reported_as_sent() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let send = fixture.spawn(&["send", "api", "hi"]);
    guest.welcome().serve(r#"{"message_id":"abc","status":"held","held":true}"#);
    assert!(send.finish().stdout.contains("held until the operator approves"));
}

#[test]
fn a_refusal_fails_with_its_cause_made_safe_for_the_terminal() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let send = fixture.spawn(&["send", "api", "hi"]);
    let json = r#"{"error":"not_found","message":"no \u001b[2J here"}"#;
    guest.welcome().serve_with(Answer { json, refused: true, ..Answer::default() });
    let finished = send.finish();
    assert_eq!((finished.code, &*finished.stdout), (1, ""));
    assert_eq!(finished.stderr, "recado-shim: not_found: no \\u{1b}[2J here\n");

    let send = fixture.spawn(&["--json", "send", "api", "hi"]);
    guest.accept().send(&GuestToShim::Rejected { code: "no_identity", message: "who?" });
    let finished = send.finish();
    assert_eq!((finished.code, &finished.json()["error"]), (1, &"no_identity".into()));
}
