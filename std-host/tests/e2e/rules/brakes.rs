//! Each brake refuses or holds a message explicitly, and can be turned off.

use super::*;

#[test]
fn exceeding_the_burst_is_refused_with_the_time_to_wait() {
    let limits = |burst, rate| format!("[limits]\nburst = {burst}\nrate_per_minute = {rate}");
    let team = Team::with(&limits(1, 1));
    let [web, api, docs] = team.start_all(["web", "api", "docs"]);
    web.send("api", "One.");
    let refusal = web.refused("rate_limited", "send_message", message("api", "Two."));
    let wait = refusal["retry_after_seconds"].as_u64().unwrap();
    assert!(
        (1..=60).contains(&wait) && refusal.text("message").contains(&format!("wait {wait} s"))
    );
    assert_eq!(refusals(&team), ["rate_limited"]);
    web.send("docs", "Another recipient.");
    docs.send("api", "Another sender.");

    for (key, burst, rate) in [("burst", 0, 1), ("rate_per_minute", 1, 0)] {
        team.configure(&limits(burst, rate));
        await_setting(&web, key, 0, "user");
        for count in 0..2 {
            web.send("api", &format!("{key} {count}"));
        }
    }
    assert_eq!(api.inbox().len(), 6);
}

#[test]
fn a_repeated_text_is_refused_as_a_duplicate_unless_it_is_a_delivery() {
    let team = Team::with("[limits]\nduplicate_window = '1h'");
    let [web, api, _docs] = team.start_all(["web", "api", "docs"]);
    team.request(&web, &api, "Which port?");
    web.send("api", "Hello.");
    web.refused("duplicate", "send_message", message("api", "Hello."));
    assert_eq!(refusals(&team), ["duplicate"]);
    web.send("docs", "Hello.");
    for _ in 0..2 {
        api.call("deliver", json!({"summary": "8080"}));
    }

    team.configure("[limits]\nduplicate_window = 0");
    await_setting(&web, "duplicate_window", "0s", "user");
    web.send("api", "Hello.");
    assert_eq!(api.inbox_texts(), ["Hello."; 2]);
}

#[test]
fn an_inbox_takes_fifty_messages_fifty_reports_and_still_a_delivery() {
    let team = Team::with(NO_BRAKES);
    let [web, api] = team.start_all(["web", "api"]);
    team.request(&web, &api, "Which port?");
    for (tool, arguments) in
        [("send_message", message("web", "Hi.")), ("report", json!({"text": "Hm."}))]
    {
        for _ in 0..50 {
            api.call(tool, arguments.clone());
        }
        api.refused("inbox_full", tool, arguments);
    }
    assert_eq!(refusals(&team), ["inbox_full"; 2]);
    api.call("deliver", json!({"summary": "8080"}));

    let inbox = web.inbox();
    assert_has!([json!(inbox.len()), inbox[100].clone()], [101, {"kind": "deliver"}]);
    team.await_unread(&web, 0);
    api.send("web", "There is room again.");
}

#[test]
fn max_delegates_limits_the_number_of_live_delegates() {
    let team = Team::with("[limits]\nmax_delegates = 1");
    let [web, api] = team.start_all(["web", "api"]);
    let (first, _worker) = team.delegate(&web, "one");
    let refusal = api.refused("limit", "delegate", json!({"title": "Two", "brief": "Do it."}));
    assert!(refusal.text("message").contains("max_delegates"), "{refusal}");
    assert_eq!(refusals(&team), ["limit"]);

    web.call("cancel", json!({"delegation_id": first}));
    let _second = team.delegate(&api, "two");
    team.configure("[limits]\nmax_delegates = 0");
    await_setting(&web, "max_delegates", 0, "user");
    team.delegate(&web, "three");
}

/// Runs `turn` until a message is held. Returns how many passed, and the id of the held one.
#[track_caller]
fn until_held(team: &Team, mut turn: impl FnMut(usize) -> Value) -> (usize, String) {
    let stopped = (0..200).map(|count| (count, turn(count))).find(|(_, sent)| sent["held"] == true);
    let (count, sent) = stopped.expect("the loop stops by itself");
    (count, assert_held(team, &sent, "ping_pong"))
}

#[test]
fn two_agents_that_answer_each_other_stop_and_go_on_after_one_approval() {
    // Only `ping_pong` is at its default, so that no other brake triggers first.
    let team = Team::with("[limits]\nburst = 0\nduplicate_window = '0s'");
    let pair = team.start_all(["ping", "pong"]);
    let turn = |count: usize| {
        let (from, to) = (&pair[count % 2], &pair[1 - count % 2]);
        from.inbox();
        from.call("send_message", message(&to.name, "Thank you."))
    };
    let (turns, id) = until_held(&team, turn);
    assert_eq!(turns, 40);
    assert_has!(team.session("pong"), {"unread": 0, "needs_you": "a message is held"});

    team.kill_host();
    team.recado(&["approve", &id]);
    assert_eq!(until_held(&team, |count| turn(count + 1)).0, 40);

    team.configure(NO_BRAKES);
    until("the hold to pass", || team.rows(&["held"]).is_empty());
    (0..4).for_each(|count| assert_has!(turn(count), {"status": "queued"}));
}

#[test]
fn an_endless_loop_of_steers_and_deliveries_is_held() {
    let team = Team::with("[limits]\nping_pong = 5\nduplicate_window = '0s'");
    let lead = team.start("lead");
    let (job, worker) = team.delegate(&lead, "polish");
    let round = |_| {
        worker.inbox();
        let delivered = eventually("the steer to count as read", || {
            let outcome = worker.begin("deliver", json!({"summary": "Done."})).result();
            (!outcome.refused).then_some(outcome.json)
        });
        assert_has!(delivered, {"held": null});
        lead.inbox();
        lead.call("steer", json!({"delegation_id": job, "text": "Again."}))
    };
    let (steers, id) = until_held(&team, round);
    assert_eq!(steers, 5);
    assert_has!(team.exchange(&job), {"status": "delivered"});

    team.recado(&["approve", &id]);
    assert_has!(team.exchange(&job), {"status": "working"});
    assert_eq!(until_held(&team, round).0, 5);
}

#[test]
fn an_agent_that_writes_to_itself_is_held_unless_the_user_prompts_it() {
    let team = Team::with("[limits]\nping_pong = 3\nduplicate_window = '0s'");
    let solo = team.start("solo");
    let turn = |_| solo.call("send_message", message(".", "Again."));
    let prompted = |prompt: &str| {
        let payload = json!({"prompt": prompt}).to_string();
        solo.run(&["sh", "-c", r#"printf %s "$0" | recado hook busy"#, &payload]);
    };
    (0..3).for_each(|count| assert_has!(turn(count), {"status": "queued"}));
    prompted("Carry on.");
    assert_has!(turn(0), {"status": "queued"});
    prompted(recado_core::Notice::TEXT);
    assert_eq!(until_held(&team, turn).0, 2);
}
