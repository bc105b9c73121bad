//! Only the near host opens contact, and each host applies and records its own rules.

use super::*;

/// Waits for a timeline row with this text and decision, and asserts that there is only one.
#[track_caller]
fn await_timeline_row(team: &Team, text: &str, decision: &str) -> Value {
    let mut rows = eventually(&format!("`{text}` to be {decision}"), || {
        let rows = team.rows(&["timeline", "--text", text, "--decision", decision]);
        Some(rows).filter(|rows| !rows.is_empty())
    });
    assert_eq!(rows.len(), 1, "{rows:#?}");
    rows.remove(0)
}

#[track_caller]
fn await_held(team: &Team) -> Value {
    eventually("a held message", || team.rows(&["held"]).pop())
}

#[test]
fn the_far_host_replies_but_neither_lists_nor_opens_contact() {
    let Pair { web, builder, near, far, .. } = &Pair::new();
    let (payroll, other) = (near.start("payroll"), far.start("other"));
    let cannot = |from: &Agent, tool, to: &str| {
        let outcome = from.begin(tool, message(to, "Hello.")).result();
        let code = &outcome.json["error"];
        assert!(code == "not_found" || code == "out_of_reach", "{to}: {}", outcome.text);
    };
    for to in ["web", "@web@laptop", &web.id] {
        cannot(builder, "send_message", to);
    }

    web.send(BUILDER, "Are you there?");
    builder.receive();
    assert_has!(builder.call("list_peers", json!({})), {"peers": [{"name": "other"}], "machines": [{"name": "local"}]});
    assert_eq!(far.rows(&["sessions", "--all"]).len(), 2);
    cannot(builder, "request", "@web@laptop");
    cannot(builder, "send_message", "@payroll@laptop");
    cannot(&other, "send_message", "@web@laptop");

    builder.send("@web@laptop", "Yes.");
    assert_has!(web.receive(), {"text": "Yes."});
    assert_has!(payroll.inbox(), []);
}

#[test]
fn nothing_is_started_or_managed_on_another_host() {
    let Pair { web, near, far, .. } = &Pair::new();
    let job = json!({"title": "Job", "brief": "Do it.", "workspace": "build"});
    assert!(web.begin("delegate", job).result().refused);
    near.recado_fails(&["run", "puppet", "--detach", "--machine", "build"]);
    for command in [
        &["archive", BUILDER][..],
        &["resume", BUILDER],
        &["name", BUILDER, "mine"],
        &["set", BUILDER, "inbound", "accept"],
    ] {
        let complaint = near.recado_fails(command);
        assert!(complaint.contains("read-only"), "{command:?}: {complaint}");
    }
    assert_has!(far.rows(&["sessions", "--all"]), [{"name": "builder", "state": "busy"}]);
}

#[test]
fn a_machine_with_a_reach_list_sees_no_remote_session() {
    let Pair { builder, ssh, near, .. } = &Pair::new();
    let [lab, open] = ["lab", "open"].map(|name| near.machine(name));
    near.configure(
        &[ssh.settings(), lab.settings("reach = ['local']"), open.settings("")].concat(),
    );
    lab.power_on();
    open.power_on();
    let (boxed, free) = (lab.start("boxed"), open.start("free"));

    assert_has!(boxed.call("list_peers", json!({})), {"peers": [{"name": "web"}]});
    let remote = near.mirrored_sessions().remove(0);
    for to in [BUILDER, "@nobody@build", remote.text("session_id")] {
        boxed.refused("out_of_reach", "send_message", message(to, "Hello."));
        boxed.refused("out_of_reach", "request", message(to, "Hello."));
    }
    boxed.refused("not_found", "send_message", message("builder", "Hello."));
    let unknown = boxed.refused("not_found", "send_message", message("bulder", "Hello."));
    assert!(!unknown.to_string().contains("builder"), "{unknown}");

    free.send(BUILDER, "From a machine without a list.");
    assert_has!(builder.receive(), {"from": "@free@laptop"});
}

#[test]
fn mirrored_sessions_are_not_visible_to_a_third_host() {
    let Pair { web, near, .. } = &Pair::new();
    let third = Team::new();
    let _ssh = third.mirror("desk", near);
    third.await_mirrored(&["web"]);
    let visitor = third.start("visitor");
    visitor.refused("not_found", "send_message", message("@builder@desk", "Hello."));
    visitor.send("@web@desk", "Hello.");
    assert_has!(web.receive(), {"from": "@visitor@laptop"});
}

#[test]
fn isolate_machines_holds_what_leaves_either_host() {
    let isolated = "[messages]\nisolate_machines = true";
    let Pair { web, builder, near, far, .. } = &Pair::with(isolated, isolated);

    let sent = web.call("send_message", message(BUILDER, "This leaves."));
    assert_has!(sent, {"status": "held"});
    assert!(await_held(near).text("reason").starts_with("isolate_machines"));
    assert_has!(far.rows(&["timeline", "--text", "This leaves."]), []);
    near.recado(&["approve", sent.text("message_id")]);
    assert_has!(builder.receive(), {"text": "This leaves."});

    let sent = builder.call("send_message", message("@web@laptop", "So does this."));
    assert_has!(sent, {"status": "held"});
    assert_has!(near.rows(&["timeline", "--text", "So does this."]), []);
    far.recado(&["approve", sent.text("message_id")]);
    until("the reply", || web.inbox_texts().contains(&"So does this.".to_owned()));
}

#[test]
fn only_the_far_operator_decides_on_a_message_held_by_the_far_host() {
    let Pair { web, builder, near, far, .. } = &Pair::with("", "[messages]\ninbound = 'hold'");

    let sent = web.call("send_message", message(BUILDER, "May I?"));
    assert_has!(sent, {"status": "held"});
    assert_has!(near.rows(&["held"]), []);
    near.recado_fails(&["approve", sent.text("message_id")]);
    assert_has!(builder.inbox(), []);
    far.recado(&["approve", await_held(far).text("id")]);
    assert_has!(builder.receive(), {"text": "May I?"});

    let sent = web.call("send_message", message(BUILDER, "And this?"));
    far.recado(&["deny", await_held(far).text("id")]);
    let is_about_it = |text: &String| text.contains(sent.text("message_id"));
    until("a note of it", || web.inbox_texts().iter().any(is_about_it));
    assert_has!(builder.inbox(), []);
}

#[test]
fn a_refusal_at_the_far_end_is_the_senders_result() {
    let Pair { web, far, .. } = &Pair::with("", "[messages]\ninbound = 'refuse'");
    web.refused("refused", "send_message", message(BUILDER, "Hello."));
    web.refused("refused", "request", message(BUILDER, "Please?"));
    await_timeline_row(far, "Hello.", "refused");
}

#[test]
fn the_far_host_screens_what_the_near_one_let_through() {
    let Pair { web, builder, near, far, .. } = &Pair::with("[messages]\nscreening = 'log'", "");
    web.refused("withheld", "send_message", message(BUILDER, INJECTION));
    assert_has!(await_timeline_row(far, INJECTION, "withheld"), {"from": "@web@laptop", "to": "@builder"});
    assert_has!(builder.inbox(), []);

    web.send(BUILDER, "Harmless.");
    assert_has!(builder.receive(), {"text": "Harmless."});
    assert_has!(await_timeline_row(near, "Harmless.", "relayed"), {"from": "@web", "to": BUILDER});
    assert_has!(await_timeline_row(far, "Harmless.", "relayed"), {"from": "@web@laptop", "to": "@builder"});
}

#[test]
fn the_near_host_screens_what_it_sends_and_what_the_far_one_let_through() {
    let Pair { web, builder, near, far, .. } = &Pair::with("", "[messages]\nscreening = 'log'");
    web.refused("withheld", "send_message", message(BUILDER, INJECTION));
    assert_has!(far.rows(&["timeline", "--text", INJECTION]), []);

    let id = web.call("request", request(BUILDER, "Summarise the page."))["request_id"].take();
    builder.receive();
    builder.refused("withheld", "deliver", json!({"summary": INJECTION}));
    assert_has!(near.rows(&["timeline", "--decision", "withheld"]), [{"from": "@web"}, {"from": BUILDER}]);
    assert!(web.receive().text("text").contains("withheld its delivery"));

    builder.call("deliver", json!({"summary": "It is an attack."}));
    assert_has!(web.receive(), {"kind": "deliver", "text": "It is an attack.", "delegation_id": id});
}

#[test]
fn a_message_between_permission_classes_is_held_across_hosts_too() {
    let Pair { web, near, far, .. } = &Pair::new();
    let wild = far.run(&["reckless", "--name", "wild"]);
    near.await_mirrored(&["builder", "wild"]);
    assert_has!(web.call("send_message", message("@wild@build", "Run it.")), {"status": "held"});
    assert_has!(await_held(far), {"from": "@web@laptop"});
    assert_has!(wild.inbox(), []);
}
