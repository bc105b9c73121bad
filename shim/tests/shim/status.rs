//! The `status` command.

use std::fs;

use recado_core::Call;
use recado_core::wire::GuestToShim;
use serde_json::json;

use crate::fixture::{Fixture, Process};

#[test]
fn it_shows_the_hosts_answer_to_programs_and_to_people() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let status = json!({
        "session_id": "abcdef012345", "name": "web", "machine": "local", "live": true,
        "version": "1.2.3",
        "settings": {
            "inbound": {"value": null, "source": "default"},
            "hold_expiry": {"value": "5m", "source": "user"},
        },
        "scanner": "built-in only",
        "problems": ["line 3: \u{1b}[2J"],
    });
    let run = |args| {
        let command = fixture.spawn(args);
        assert_eq!(guest.welcome().serve(&status.to_string()), Call::Status);
        command.finish()
    };
    assert_eq!(run(&["status", "--json"]).json(), status);
    let shown = "\
messaging  live
you        @web (session abcdef012345)
machine    local
version    1.2.3
scanner    built-in only
problem    line 3: \\u{1b}[2J

SETTING      VALUE  SOURCE
inbound      unset  default
hold_expiry  5m     user
";
    assert_eq!(run(&["status"]).stdout, shown);
}

#[test]
fn it_says_why_messaging_is_not_live() {
    let fixture = Fixture::new();
    let status = || fixture.spawn(&["status", "--json"]);
    let assert_cause = |status: Process, cause| {
        let finished = status.finish();
        assert_eq!((finished.code, &finished.json()["live"]), (0, &json!(false)));
        assert!(finished.json()["problems"][0].as_str().unwrap().contains(cause), "{finished:?}");
    };
    assert_cause(status(), "no guest listens");

    let guest = fixture.guest();
    let rejected = status();
    guest.accept().send(&GuestToShim::Rejected { code: "no_identity", message: "who?" });
    assert_cause(rejected, "no_identity: who?");
    let hostless = status();
    let link = guest.accept();
    link.send(&GuestToShim::NoHost);
    assert_cause(hostless, "the guest has no host;");
    assert_cause(status(), "the guest has not answered");
    fs::write(fixture.path("stopped"), "").unwrap();
    assert_cause(status(), "was stopped");
}
