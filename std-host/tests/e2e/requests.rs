//! Requests to an existing session.

use recado_testkit::{JsonExt, NO_BRAKES, Team, assert_has};
use serde_json::json;

#[test]
fn a_request_wakes_its_peer_and_returns_the_reply() {
    let team = Team::new();
    let [web, payments] = team.start_all(["web", "payments"]);
    payments.idle();

    let asking = web.begin("request", json!({"to": "@payments", "text": "The webhook schema?"}));
    payments.await_notices(1);
    let request = payments.receive();
    assert_has!(request, {"kind": "request", "from": "@web", "text": "The webhook schema?"});
    payments.call("deliver", json!({"summary": "{id, amount}"}));

    let id = request.text("delegation_id");
    assert_has!(asking.finish(), {"request_id": id, "replied": true, "reply": "{id, amount}"});
    assert_has!(web.inbox(), []);
    assert_has!(team.exchange(id), {"request": true, "status": "delivered"});
}

#[test]
fn a_timeout_is_not_an_error_and_the_reply_comes_later() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let sent = web.call("request", json!({"to": "api", "text": "Ready?", "timeout_seconds": 1}));
    assert_has!(sent, {"replied": false, "reply": null});
    let id = sent.text("request_id");
    assert_has!(team.exchange(id), {"status": "starting"});

    api.receive();
    api.call("deliver", json!({"summary": "Yes."}));
    let result = web.call("wait", json!({"delegation_id": &id[..6]}));
    assert_has!(result, {"messages": [{"kind": "deliver", "text": "Yes.", "delegation_id": id}]});
}

#[test]
fn closing_or_cancelling_a_request_does_not_end_the_worker() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let first = team.request(&web, &api, "One?");
    api.call("deliver", json!({"summary": "One."}));
    web.call("close_delegation", json!({"delegation_id": first, "verdict": "rejected"}));
    assert_has!(api.inbox(), [{"kind": "close"}]);

    let second = team.request(&web, &api, "Two?");
    web.call("cancel", json!({"delegation_id": second, "reason": "Found it."}));
    assert_has!(api.inbox(), [{"kind": "cancel", "text": "Found it.", "delegation_id": second}]);
    assert_has!(team.session("api"), {"state": "busy"});
    api.refused("wrong_state", "deliver", json!({"summary": "Two.", "delegation_id": second}));
}

#[test]
fn cancelling_withdraws_a_request_that_was_not_read() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let sent = web.call("request", json!({"to": "api", "text": "Oops.", "timeout_seconds": 0}));
    web.call("cancel", json!({"delegation_id": sent["request_id"]}));
    assert!(api.inbox().iter().all(|message| message["kind"] != "request"));
}

#[test]
fn two_agents_that_ask_each_other_do_not_deadlock() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let from_web = team.begin_blocked(&web, "request", json!({"to": "api", "text": "Your port?"}));
    let from_api = api.call("request", json!({"to": "web", "text": "Your origin?"}));
    let from_web = from_web.finish();
    assert_has!(from_web, {"replied": false, "messages": [{"text": "Your origin?"}]});
    assert_has!(from_api, {"replied": false, "messages": [{"text": "Your port?"}]});

    web.call("deliver", json!({"summary": "localhost"}));
    api.call("deliver", json!({"summary": "8080"}));
    let wait = |id| json!({"delegation_id": id});
    assert_has!(web.call("wait", wait(&from_web["request_id"])), {"messages": [{"text": "8080"}]});
    assert_has!(api.call("wait", wait(&from_api["request_id"])), {"messages": [{"text": "localhost"}]});
}

#[test]
fn reports_and_other_mail_do_not_unblock_a_request() {
    let team = Team::new();
    let [web, api, docs] = team.start_all(["web", "api", "docs"]);
    let asking = team.begin_blocked(&web, "request", json!({"to": "api", "text": "Benchmark it."}));
    api.receive();

    api.call("report", json!({"text": "Halfway."}));
    docs.send("web", "Unrelated.");
    assert_has!(team.session("web"), {"state": "waiting"});
    api.call("deliver", json!({"summary": "3 ms."}));

    let result = asking.finish();
    assert_has!(result, {"replied": true, "reply": "3 ms."});
    assert!(!result.to_string().contains("Unrelated."), "{result}");
    assert_eq!(web.inbox_texts().last().unwrap(), "Unrelated.");
}

#[test]
fn a_question_from_the_worker_unblocks_a_request() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let asking = web.begin("request", json!({"to": "api", "text": "The schema?"}));
    api.receive();

    let asking_back = api.begin("ask", json!({"question": "Which version?"}));
    let result = asking.finish();
    assert_has!(result, {"replied": false, "messages": [{"kind": "ask", "text": "Which version?"}]});
    web.call("answer", json!({"ask_id": result["messages"][0]["ask_id"], "text": "v2"}));
    assert_has!(asking_back.finish(), {"answered": true, "answer": "v2"});
}

#[test]
fn a_worker_with_two_requests_has_to_say_which() {
    let team = Team::new();
    let [web, docs, api] = team.start_all(["web", "docs", "api"]);
    api.refused("not_found", "deliver", json!({"summary": "Nobody asked."}));
    let first = team.request(&web, &api, "From web.");
    let second = team.request(&docs, &api, "From docs.");

    let refusal = api.refused("ambiguous", "deliver", json!({"summary": "Here."})).to_string();
    assert!(refusal.contains(&first) && refusal.contains(&second), "{refusal}");

    api.call("deliver", json!({"summary": "For docs.", "delegation_id": second}));
    api.call("deliver", json!({"summary": "For web."}));
    assert_eq!(docs.inbox_texts(), ["For docs."]);
    assert_eq!(web.inbox_texts(), ["For web."]);
}

#[test]
fn an_asker_may_have_eight_open_requests_not_counting_replies_it_has_read() {
    let team = Team::with(NO_BRAKES);
    let [web, api] = team.start_all(["web", "api"]);
    let request = json!({"to": "api", "text": "Again?", "timeout_seconds": 0});
    let sent = [(); 8].map(|()| web.call("request", request.clone()));
    web.refused("limit", "request", request.clone());

    assert_eq!(api.inbox().len(), 8);
    api.call("deliver", json!({"summary": "Yes.", "delegation_id": sent[0]["request_id"]}));
    web.refused("limit", "request", request.clone());
    web.inbox();
    web.call("request", request);
}

#[test]
fn max_exchanges_sets_how_many_requests_may_be_open() {
    let team = Team::with(&format!("{NO_BRAKES}max_exchanges = 2\n"));
    let [web, _api] = team.start_all(["web", "api"]);
    let request = json!({"to": "api", "text": "Again?", "timeout_seconds": 0});
    let sent = [(); 2].map(|()| web.call("request", request.clone()));
    let refusal = web.refused("limit", "request", request.clone());
    assert!(refusal.text("message").contains("2 exchanges open"), "{refusal}");

    web.call("cancel", json!({"delegation_id": sent[0]["request_id"]}));
    web.call("request", request);
}

#[test]
fn a_peer_that_exits_without_replying_fails_the_request() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let asking = web.begin("request", json!({"to": "api", "text": "Still there?"}));
    let id = api.receive().text("delegation_id").to_owned();
    team.await_status(&id, "working");

    api.exit(1);
    assert_has!(asking.finish(), {"replied": false, "messages": [{"kind": "note", "from": "recado"}]});
    assert_has!(team.exchange(&id), {"status": "failed"});
    assert_has!(team.session("api"), {"state": "ended"});
}
