//! The `inbound` setting, and its default, which depends on permission class.

use super::*;

#[test]
fn by_default_messages_are_held_between_classes_and_pass_within_one() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let (wild, rash) = (start_reckless(&team, "wild"), start_reckless(&team, "rash"));
    web.send("api", "Both prompt.");
    wild.send("rash", "Neither does.");
    send_held(&team, &web, "wild", "Upwards.", "permission_class");
    send_held(&team, &wild, "web", "Downwards.", "permission_class");
    assert_held(&team, &web.call("request", request("wild", "Upwards?")), "permission_class");

    assert_eq!([api.inbox_texts(), rash.inbox_texts()], [["Both prompt."], ["Neither does."]]);
    assert_has!([web.inbox(), wild.inbox()], [[], []]);
}

#[test]
fn a_script_has_the_permission_class_prompts() {
    let team = Team::new();
    let (_web, _wild) = (team.start("web"), start_reckless(&team, "wild"));
    assert_has!(team.recado(&["send", "web", "Built."]), {"status": "queued"});
    assert_held(&team, &team.recado(&["send", "wild", "Built."]), "permission_class");
    assert_has!(team.rows(&["held"]), [{"from": "script", "to": "@wild", "preview": "Built."}]);
}

#[test]
fn a_change_of_class_is_recorded_and_counts_from_then_on() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    for (class, status) in [("bypass", "held"), ("prompts", "queued")] {
        api.run(&["recado", "hook", "busy", "--class", class]);
        until("the class to change", || team.session("api")["class"] == class);
        assert_has!(web.call("send_message", message("api", class)), {"status": status});
    }
    assert_has!(team.rows(&["timeline", "--kind", "class"]), [
        {"from": "@api", "text": "its permission class changed from prompts to bypass"},
        {"from": "@api", "text": "its permission class changed from bypass to prompts"},
    ]);
}

#[test]
fn an_explicit_inbound_setting_overrides_the_classes() {
    let team = Team::new();
    let (web, api, wild) = (team.start("web"), team.start("api"), start_reckless(&team, "wild"));
    team.recado(&["set", "api", "inbound", "accept"]);
    wild.send("api", "Accepted.");
    team.recado(&["set", "api", "inbound", "hold"]);
    send_held(&team, &web, "api", "Held.", "inbound");

    team.recado(&["set", "wild", "inbound", "refuse"]);
    web.refused("refused", "send_message", message("wild", "Refused."));
    web.refused("refused", "request", request("wild", "Refused?"));
    assert!(team.recado_fails(&["send", "wild", "Refused."]).contains("takes no messages"));
    assert_eq!(refusals(&team), ["refused"; 3]);
    assert_eq!(api.inbox_texts(), ["Accepted."]);
    assert_has!([wild.inbox(), team.rows(&["delegations"])], [[], []]);
}

#[test]
fn the_operator_the_session_itself_and_replies_always_pass() {
    let team = Team::with("[messages]\ninbound = 'accept'");
    let (web, wild) = (team.start("web"), start_reckless(&team, "wild"));
    team.request(&wild, &web, "Which port?");
    for inbound in ["hold", "refuse"] {
        team.recado(&["set", "wild", "inbound", inbound]);
        // `cat` keeps the pane open, so that the tmux server does not exit.
        team.user_tmux(&["new-session", "-d", &format!("recado send wild {inbound}; exec cat")]);
        assert_has!(wild.receive(), {"from": "operator", "text": inbound});
        wild.send("wild", inbound);
        assert_has!(wild.receive(), {"from": "@wild"});
        web.call("deliver", json!({"summary": inbound}));
        assert_has!(wild.receive(), {"kind": "deliver"});
    }
}

#[test]
fn a_delegate_with_wider_permissions_starts_only_once_it_is_approved() {
    // `inbound` does not affect this hold.
    let team = Team::with("[messages]\ninbound = 'accept'");
    let lead = team.start("lead");
    let job =
        |brief| lead.call("delegate", json!({"title": "Job", "brief": brief, "tool": "reckless"}));

    let denied = job("First.");
    assert_has!(denied, {"status": "held", "child_session": null});
    let id = assert_held(&team, &denied, "wider_permissions");
    assert_has!(team.session("lead"), {"needs_you": "a message is held"});
    team.recado(&["deny", &id]);
    assert_told(&lead, &id, "denied");
    team.await_status(denied.text("delegation_id"), "failed");

    team.recado(&[
        "approve",
        "--always",
        &assert_held(&team, &job("Second."), "wider_permissions"),
    ]);
    let worker = team.next_agent();
    assert_has!(worker.receive(), {"kind": "brief", "text": "Second."});
    assert_held(&team, &job("Third."), "wider_permissions");

    // A delegation to narrower permissions is not held.
    let job = json!({"title": "Job", "brief": "Fourth.", "tool": "puppet"});
    assert_has!(worker.call("delegate", job), {"held": null});
    assert_has!(team.next_agent().receive(), {"text": "Fourth."});
}
