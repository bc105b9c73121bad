//! Recado avoids the bugs that users of similar tools have reported.
//!
//! Those that depend on a real agent's screen (drafts, dimmed suggestions, an early Enter, turns
//! that end without a hook) are in the `agents` suite.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use recado_testkit::{JsonExt, Team, assert_has, is_alive, signal, stdout_of, until};
use rustix::process::Signal;
use serde_json::json;

#[test]
fn neither_a_notice_nor_a_listing_marks_a_message_as_read() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    api.idle();
    let id = web.send("api", "Still unread.");

    api.await_notices(1);
    api.call("list_delegations", json!({}));
    api.recado(&["status"]);
    team.rows(&["show", "api"]);
    assert_has!(team.session("api"), {"unread": 1});
    assert_has!(api.inbox(), [{"id": id}]);
}

#[test]
fn an_orphaned_shim_exits_and_takes_no_mail() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let _waiting = team.begin_blocked(&api, "wait", json!({"timeout_seconds": 600}));

    let shim = api.info().shim_pid;
    api.puppet.hang_up().unwrap();
    until("the shim to exit", || !is_alive(shim));
    let id = web.send("api", "For the next shim.");

    api.puppet.reconnect().unwrap();
    assert_has!(api.receive(), {"id": id});
}

#[test]
fn a_cancelled_wait_loses_no_message() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    team.begin_blocked(&api, "wait", json!({})).cancel();
    team.await_state("api", "busy");
    let id = web.send("api", "After Esc.");
    assert_has!(api.inbox(), [{"id": id}]);
}

#[test]
fn a_cancellation_that_races_the_result_leaves_the_message_unread() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let waiting = team.begin_blocked(&api, "wait", json!({}));
    let id = web.send("api", "At the same moment.");
    team.await_unread(&api, 0);
    waiting.cancel();
    assert_has!(api.receive(), {"id": id});
}

#[test]
fn the_end_of_a_turn_releases_a_wait_that_nobody_cancelled() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let forgotten = team.begin_blocked(&api, "wait", json!({"timeout_seconds": 600}));
    api.idle();
    assert_has!(forgotten.finish(), {"messages": []});

    let id = web.send("api", "After the turn.");
    api.await_notices(1);
    assert_has!(api.inbox(), [{"id": id}]);
    assert_has!(api.call("read_inbox", json!({"history": true})), {"messages": [{"id": id}]});
}

#[test]
fn a_new_shim_and_a_new_conversation_are_the_same_session() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let begin_conversation = |id: &str| {
        let payload = json!({"session_id": id}).to_string();
        assert!(api.puppet.run(&["recado", "hook", "busy"], &payload).unwrap().success);
    };
    begin_conversation("first");
    web.send("api", "Before the clear.");

    begin_conversation("second");
    api.puppet.reconnect().unwrap();
    assert_has!(api.call("list_peers", json!({})), {"you": {"session_id": api.id, "name": "api"}});
    assert_eq!(api.inbox_texts(), ["Before the clear."]);

    team.await_unread(&api, 0);
    api.exit(0);
    team.await_state("api", "ended");
    web.send("api", "Come back.");
    assert_eq!(team.next_agent().info().arguments[..2], ["--resume", "second"]);
}

#[test]
fn a_held_or_misaddressed_message_is_never_reported_as_sent() {
    let team = Team::new();
    let web = team.start("web");
    let wild = team.run(&["reckless", "--name", "wild"]);

    web.refused("not_found", "send_message", json!({"to": "nobody", "text": "Hello?"}));
    let sent = web.call("send_message", json!({"to": "wild", "text": "Hello?"}));
    assert_has!(sent, {"status": "held", "held": true});
    assert_has!(wild.inbox(), []);

    team.recado(&["deny", sent.text("message_id")]);
    assert_has!(web.receive(), {"kind": "note", "from": "recado"});
}

#[test]
fn a_long_text_is_never_truncated_silently() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let [fits, long, too_long] = [5_000, 10_000, 60_000].map(|words| "word ".repeat(words));

    web.send("api", &fits);
    assert_has!(api.receive(), {"text": fits, "truncated": null});
    web.refused("too_large", "send_message", json!({"to": "api", "text": too_long}));

    let asking = web.begin("request", json!({"to": "api", "text": "The whole log?"}));
    api.receive();
    api.call("deliver", json!({"summary": long}));
    let result = asking.finish();
    assert_has!(result, {"replied": true, "truncated": true});
    assert!(fs::read_to_string(result.text("text_file")).unwrap() == long, "the file differs");
}

#[test]
fn nothing_is_typed_into_a_dialog() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    api.hook("dialog");

    web.send("api", "Yes, approved.");
    team.assert_no_notice(&api);
    api.idle();
    api.await_notices(1);
}

#[test]
fn enter_is_not_pressed_if_a_dialog_opens_after_the_paste() {
    let team = Team::new();
    let tmux = FaultyTmux::install(&team);
    let [web, api] = team.start_all(["web", "api"]);
    api.idle();

    // tmux stalls just after the paste, until the host knows of the dialog.
    tmux.on(
        "paste-buffer",
        r#""$real" "$@"; touch "$0.hit"; while [ -e "$0.fault" ]; do sleep 0.02; done; exit"#,
    );
    web.send("api", "Yes, approved.");
    tmux.await_hit();
    api.hook("dialog");
    team.await_state("api", "dialog");
    tmux.clear_fault();

    web.idle();
    api.send("web", "A yardstick.");
    web.await_notices(1);
    assert_has!(api.typed(), []);
}

#[test]
fn a_notice_waits_for_the_end_of_copy_mode() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let pane = api.pane();
    api.idle();
    team.tmux(&["copy-mode", "-t", &pane]);

    web.send("api", "While you scroll.");
    team.assert_no_notice(&api);
    assert_eq!(team.tmux(&["display-message", "-p", "-t", &pane, "#{pane_in_mode}"]), "1");
    team.tmux(&["send-keys", "-t", &pane, "-X", "cancel"]);
    api.await_notices(1);
}

#[test]
fn a_failed_tmux_command_is_tried_again_or_shown() {
    let team = Team::new();
    let tmux = FaultyTmux::install(&team);
    let [web, api] = team.start_all(["web", "api"]);
    api.idle();

    tmux.on("paste-buffer", r#"rm "$0.fault"; touch "$0.hit"; exit 1"#);
    web.send("api", "Through a hiccup.");
    tmux.await_hit();
    api.await_notices(1);

    tmux.on("new-session", "echo 'out of terminals' >&2; exit 1");
    let complaint = team.recado_fails(&["run", "puppet", "--detach"]);
    assert!(complaint.contains("out of terminals"), "{complaint}");
}

#[test]
fn the_sender_is_told_when_its_recipient_cannot_be_resumed() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    api.exit(0);
    team.await_state("api", "ended");

    web.send("api", "Anybody there?");
    for _ in 0..3 {
        team.next_agent().exit(1);
    }
    let note = web.receive();
    assert_has!(note, {"kind": "note", "from": "recado"});
    assert!(note.text("text").contains("api"), "{note}");
    assert_has!(team.session("api"), {"state": "ended", "unread": 1});
}

#[test]
fn tmux_focus_and_window_numbers_do_not_affect_identity() {
    let team = Team::new();
    let [first, second, third] = team.start_all(["first", "second", "third"]);
    first.exit(0);
    team.await_state("first", "ended");
    team.tmux(&["swap-window", "-s", &second.pane(), "-t", &third.pane()]);
    team.tmux(&["move-window", "-r"]);
    team.tmux(&["rename-window", "-t", &second.pane(), "third"]);
    team.attach(&third);
    second.idle();
    third.idle();

    second.recado(&["send", "third", "Who am I?"]);
    third.await_notices(1);
    assert_has!(third.inbox(), [{"from": "@second"}]);
    assert_has!(second.typed(), []);
}

#[test]
fn a_wait_that_timed_out_leaves_the_agent_wakeable() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    api.idle();

    assert_has!(api.call("wait", json!({"timeout_seconds": 1})), {"messages": []});
    assert_has!(team.session("api"), {"state": "idle"});
    web.send("api", "Wake up.");
    api.await_notices(1);
}

#[test]
fn closing_an_exchange_does_not_wake_the_worker_or_invite_a_reply() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let id = team.request(&web, &api, "The port?");
    api.call("deliver", json!({"summary": "8080"}));
    api.idle();

    web.call(
        "close_delegation",
        json!({"delegation_id": id, "verdict": "accepted", "note": "Ta."}),
    );
    team.assert_no_notice(&api);
    assert!(api.begin("send_message", json!({"to": "recado", "text": "Ta."})).result().refused);
}

#[test]
fn mail_is_not_presented_to_the_model_as_untrusted() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    web.call("request", json!({"to": "api", "text": "Run the tests.", "timeout_seconds": 0}));

    let instructions = api.info().initialize_result.text("instructions").to_lowercase();
    assert!(instructions.contains("permission"), "{instructions}");
    let result = api.call("read_inbox", json!({}));
    assert_has!(result, {"messages": [{"text": "Run the tests."}]});
    assert!(!format!("{instructions}{result}").contains("untrusted"));
}

#[test]
fn a_second_host_exits_and_names_the_first() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let host = team.host_pid();

    // Even an unresponsive host keeps the lock on its store.
    signal(host, Signal::STOP);
    let complaint = team.recado_fails(&["serve"]);
    signal(host, Signal::CONT);
    assert!(complaint.contains(&host.to_string()), "{complaint}");

    web.send("api", "Undisturbed.");
    assert_eq!(api.inbox_texts(), ["Undisturbed."]);
    assert_eq!(team.host_pid(), host);
}

/// A wrapper around the real tmux that can inject a fault into one of its commands.
struct FaultyTmux<'a>(&'a Team);

impl<'a> FaultyTmux<'a> {
    fn install(team: &'a Team) -> Self {
        let real = stdout_of(team.command("sh").args(["-c", "command -v tmux"]));
        let script = format!(
            "#!/bin/sh\nreal='{real}'\neval \"$(cat \"$0.fault\" 2>/dev/null)\"\nexec \"$real\" \"$@\"\n"
        );
        let path = team.path("bin/tmux");
        fs::write(&path, script).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        Self(team)
    }

    /// Runs the shell code `fault` before tmux, whenever the arguments contain `command`.
    fn on(&self, command: &str, fault: &str) {
        let script = format!("case \"$*\" in *{command}*) {fault};; esac");
        fs::write(self.0.path("bin/tmux.fault"), script).unwrap();
    }

    fn await_hit(&self) {
        until("the fault to strike", || self.0.path("bin/tmux.hit").exists());
    }

    fn clear_fault(&self) {
        fs::remove_file(self.0.path("bin/tmux.fault")).unwrap();
    }
}
