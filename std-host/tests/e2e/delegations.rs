//! Delegating work to a new session.

use recado_testkit::{JsonExt, Team, assert_has, eventually};
use serde_json::json;

#[test]
fn a_delegation_runs_from_brief_to_acceptance() {
    let team = Team::new();
    let lead = team.start("lead");
    let job = lead.call(
        "delegate",
        json!({
            "title": "Retries", "brief": "Retry webhooks.", "contract": "Tests pass.",
            "scope": ["src/", "tests/"], "nickname": "helper",
        }),
    );
    let id = job.text("delegation_id");
    let status_is = |status| team.await_status(id, status);
    assert_has!(job, {"status": "starting"});

    let helper = team.next_agent();
    assert_eq!(helper.name, "helper");
    assert!([&helper.id, "helper", "@helper"].contains(&job.text("child_session")), "{job}");
    assert_has!(team.session("helper"), {"agent": "puppet", "title": "Retries"});
    assert!(team.session("helper")["parent"].is_string());
    let [prompt] = &helper.info().arguments[..] else { panic!("not one argument") };
    assert!(prompt.contains("read_inbox") && !prompt.contains("webhooks"), "{prompt}");

    assert_has!(helper.inbox(), [{
        "kind": "brief", "from": "@lead", "delegation_id": id, "text": "Retry webhooks.",
        "title": "Retries", "contract": "Tests pass.", "scope": ["src/", "tests/"],
    }]);
    status_is("working");

    let asking = helper.begin("ask", json!({"question": "How often?"}));
    let question = lead.receive();
    assert_has!(question, {"kind": "ask", "from": "@helper", "text": "How often?"});
    status_is("asking");
    let ask = question.text("ask_id");
    lead.call("answer", json!({"ask_id": &ask[..6], "text": "Five times."})).text("message_id");
    assert_has!(asking.finish(), {"ask_id": ask, "answered": true, "answer": "Five times."});
    status_is("working");

    let report = helper.call("report", json!({"text": "Halfway."}));
    let delivery = helper.call("deliver", json!({"summary": "Done."}));
    status_is("delivered");
    assert_has!(lead.inbox(), [
        {"id": report["message_id"], "kind": "report", "text": "Halfway."},
        {"id": delivery["message_id"], "kind": "deliver", "text": "Done."},
    ]);

    lead.call("steer", json!({"delegation_id": id, "text": "Add jitter."})).text("message_id");
    status_is("working");
    assert_has!(helper.receive(), {"kind": "steer", "text": "Add jitter."});
    helper.call("deliver", json!({"summary": "With jitter."}));

    let verdict = json!({"delegation_id": id, "verdict": "accepted", "note": "Thanks."});
    assert_has!(lead.call("close_delegation", verdict), {"status": "accepted"});
    helper.await_exit();
    assert_has!(team.session(&helper.id), {"state": "archived"});
    assert_eq!(lead.inbox_texts(), ["With jitter."]);
}

#[test]
fn both_ends_see_the_exchange_in_their_lists() {
    let team = Team::new();
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the index");
    let ask = worker.call("ask", json!({"question": "Unique?", "timeout_seconds": 0}));
    assert_has!(ask, {"answered": false, "answer": null});

    let listed = lead.call("list_delegations", json!({}));
    assert_has!(listed, {"as_delegate": [], "as_delegator": [{
        "delegation_id": id, "title": "the index", "request": false, "status": "asking",
        "other_state": "busy", "unread": 1, "machine": "local",
    }]});
    let row = &listed["as_delegator"][0];
    assert!(row.text("other").contains(&worker.name) && !row["last"].is_null(), "{row}");
    assert!(row["pending_ask"].to_string().contains(ask.text("ask_id")), "{row}");

    assert_has!(worker.call("list_delegations", json!({})), {
        "as_delegator": [], "as_delegate": [{"delegation_id": id, "unread": 0}],
    });
}

#[test]
fn a_filtered_read_leaves_the_rest_unread() {
    let team = Team::new();
    let lead = team.start("lead");
    let (_, one) = team.delegate(&lead, "one");
    let (second, two) = team.delegate(&lead, "two");
    one.call("report", json!({"text": "From one."}));
    two.call("report", json!({"text": "From two."}));

    let result = lead.call("read_inbox", json!({"delegation_id": second}));
    assert_has!(result, {"messages": [{"text": "From two."}]});
    assert_eq!(lead.inbox_texts(), ["From one."]);
}

#[test]
fn steps_out_of_turn_are_refused_and_change_nothing() {
    let team = Team::new();
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the cache");
    let accept = json!({"delegation_id": id, "verdict": "accepted"});

    lead.refused("wrong_state", "close_delegation", accept.clone());
    lead.call("steer", json!({"delegation_id": id, "text": "Use an LRU."}));
    worker.refused("wrong_state", "deliver", json!({"summary": "A plain map."}));
    assert_has!(team.exchange(&id), {"status": "working"});
    worker.inbox();
    worker.call("deliver", json!({"summary": "An LRU."}));
    assert!(worker.begin("close_delegation", accept.clone()).result().refused);
    assert_eq!(lead.inbox_texts(), ["An LRU."]);

    let reject = json!({"delegation_id": id, "verdict": "rejected"});
    assert_has!(lead.call("close_delegation", reject), {"status": "rejected"});
    lead.refused("wrong_state", "close_delegation", accept);
    lead.refused("wrong_state", "steer", json!({"delegation_id": id, "text": "Once more."}));
    lead.refused("wrong_state", "cancel", json!({"delegation_id": id}));
    assert_has!(team.exchange(&id), {"status": "rejected"});
}

#[test]
fn a_question_is_answered_once_and_lapses_with_a_delivery() {
    let team = Team::new();
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the port");
    let ask = |question| worker.call("ask", json!({"question": question, "timeout_seconds": 0}));
    let [first, second] = ["TCP?", "Which number?"].map(|question| ask(question)["ask_id"].take());

    lead.call("answer", json!({"ask_id": first, "text": "Yes."}));
    lead.refused("wrong_state", "answer", json!({"ask_id": first, "text": "No."}));
    assert_has!(team.exchange(&id), {"status": "asking"});
    assert_has!(worker.inbox(), [{"kind": "answer", "ask_id": first, "text": "Yes."}]);

    worker.call("deliver", json!({"summary": "I took 8080."}));
    lead.refused("wrong_state", "answer", json!({"ask_id": second, "text": "443."}));
    assert_has!(team.exchange(&id), {"status": "delivered", "pending_ask": null});
}

#[test]
fn a_steer_unblocks_a_pending_ask() {
    let team = Team::new();
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the theme");

    let asking = team.begin_blocked(&worker, "ask", json!({"question": "Dark or light?"}));
    lead.call("steer", json!({"delegation_id": id, "text": "Drop the theme."}));
    assert_has!(asking.finish(), {"answered": false, "messages": [{"kind": "steer"}]});
}

#[test]
fn cancelling_ends_the_delegate_and_all_that_it_had_delegated() {
    let team = Team::new();
    let lead = team.start("lead");
    let (outer, child) = team.delegate(&lead, "level one");
    let (middle, grandchild) = team.delegate(&child, "level two");
    let (inner, deepest) = team.delegate(&grandchild, "level three");
    deepest.refused("limit", "delegate", json!({"title": "level four", "brief": "Too deep."}));

    assert_has!(lead.call("cancel", json!({"delegation_id": outer})), {"status": "cancelled"});
    for (id, worker) in [(outer, child), (middle, grandchild), (inner, deepest)] {
        worker.await_exit();
        assert_has!(team.exchange(&id), {"status": "cancelled"});
        assert_has!(team.session(&worker.id), {"state": "archived"});
    }
}

#[test]
fn an_exchange_is_cancelled_if_its_asker_is_archived_and_fails_if_its_worker_is() {
    let team = Team::new();
    let lead = team.start("lead");
    let (failed, one) = team.delegate(&lead, "one");
    let (cancelled, two) = team.delegate(&lead, "two");

    team.recado(&["archive", &one.id]);
    assert_has!(lead.receive(), {"kind": "note", "delegation_id": failed});
    assert_has!(team.exchange(&failed), {"status": "failed"});

    team.recado(&["archive", "lead"]);
    two.await_exit();
    assert_has!(team.exchange(&cancelled), {"status": "cancelled"});
}

#[test]
fn a_worker_that_exits_fails_only_if_it_owes_a_delivery() {
    let team = Team::new();
    let lead = team.start("lead");
    let (owed, quitter) = team.delegate(&lead, "one");
    let (done, finisher) = team.delegate(&lead, "two");

    quitter.exit(3);
    assert_has!(lead.receive(), {"kind": "note", "from": "recado", "delegation_id": owed});
    assert_has!(team.exchange(&owed), {"status": "failed"});

    finisher.call("deliver", json!({"summary": "Done."}));
    finisher.exit(0);
    team.await_state(&finisher.id, "ended");
    assert_has!(team.exchange(&done), {"status": "delivered"});
}

#[test]
fn a_delegate_that_cannot_start_fails_with_the_cause() {
    let team = Team::with("[agents.broken]\ncommand = [\"no-such-program\", \"{prompt}\"]");
    let lead = team.start("lead");

    let job = lead.call("delegate", json!({"title": "Try", "brief": "Try it.", "tool": "broken"}));
    let note = lead.receive();
    assert_has!(note, {"kind": "note", "delegation_id": job["delegation_id"]});
    assert!(note.text("text").contains("no-such-program"), "{note}");
    assert_has!(team.exchange(job.text("delegation_id")), {"status": "failed"});
}

#[test]
fn a_delegation_with_bad_arguments_starts_nothing() {
    let team = Team::with("[limits]\nmax_delegates = 1");
    let lead = team.start("lead");
    let job = |key: &str, value: &str| json!({"title": "Job", "brief": "Do it.", key: value});

    lead.refused("too_large", "delegate", job("title", &"é".repeat(201)));
    lead.refused("invalid", "delegate", job("nickname", "LEAD"));
    let refusal = lead.refused("not_found", "delegate", job("tool", "no-such-agent"));
    assert!(refusal.text("message").contains("puppet"), "{refusal}");
    assert_has!(team.rows(&["delegations"]), []);

    let (id, _worker) = team.delegate(&lead, "the only one");
    lead.refused("limit", "delegate", job("nickname", "second"));
    assert_eq!(team.rows(&["sessions", "--all"]).len(), 2);
    lead.call("cancel", json!({"delegation_id": id}));
    lead.call("delegate", job("title", &"é".repeat(200)));
}

#[test]
fn delegating_to_wider_permissions_waits_for_the_operator() {
    let team = Team::new();
    let lead = team.start("lead");

    let job = lead.call("delegate", json!({"title": "Free", "brief": "Go.", "tool": "reckless"}));
    assert_has!(job, {"status": "held", "held": true});
    assert_has!(team.rows(&["sessions", "--all"]), [{"name": "lead"}]);
    let id = job.text("delegation_id");
    lead.refused("wrong_state", "steer", json!({"delegation_id": id, "text": "Faster."}));

    team.recado(&["approve", team.rows(&["held"])[0].text("id")]);
    assert_has!(team.next_agent().receive(), {"kind": "brief", "delegation_id": id});
}

#[test]
fn a_stalled_worker_is_reminded_once_and_then_its_asker_is_told() {
    let team = Team::with("[messages]\nrenotify_after = \"1s\"");
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the chore");

    worker.idle();
    worker.await_notices(1);
    assert_has!(worker.inbox(), [{"kind": "note", "from": "recado", "delegation_id": id}]);
    team.await_unread(&worker, 0);
    worker.idle();

    assert_has!(lead.receive(), {"kind": "note", "from": "recado", "delegation_id": id});
    eventually("needs you", || team.session(&worker.id)["needs_you"].as_str().map(drop));
    assert_has!(team.exchange(&id), {"status": "working"});
    assert_eq!(worker.typed().len(), 1);
}

#[test]
fn a_wait_that_times_out_names_a_stuck_worker() {
    let team = Team::new();
    let lead = team.start("lead");
    let (_, worker) = team.delegate(&lead, "the install");
    worker.hook("dialog");
    team.await_state(&worker.id, "dialog");

    let result = lead.call("wait", json!({"timeout_seconds": 0}));
    assert_has!(result, {"messages": []});
    assert!(result.to_string().contains(&worker.name), "{result}");
}
