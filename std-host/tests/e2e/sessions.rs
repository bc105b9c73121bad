//! Names, addresses, states and the archive.

use recado_testkit::{JsonExt, Team, assert_has};
use serde_json::json;

#[test]
fn peers_are_listed_with_what_they_do_and_where() {
    let team = Team::new();
    let web = team.start("web");
    let folder = team.folder("billing");
    let dir = folder.to_str().unwrap();
    let pay = team.run(&["puppet", "--name", "pay", "--title", "Refund flow", "--dir", dir]);
    team.start("docs");
    pay.idle();
    team.await_state("pay", "idle");

    let all = web.call("list_peers", json!({}));
    assert_has!(all, {"you": {"session_id": web.id, "name": "web"}, "machines": [{"name": "local"}]});
    assert_eq!(all.list("peers").len(), 2);

    assert_has!(web.call("list_peers", json!({"query": "REFUND"})), {"peers": [{
        "session_id": pay.id, "name": "pay", "title": "Refund flow", "machine": "local",
        "agent": "puppet", "state": "idle", "folder": folder,
    }]});
    assert_has!(web.call("list_peers", json!({"query": "no such thing"})), {"peers": []});
}

#[test]
fn a_session_answers_to_each_of_its_addresses() {
    let team = Team::new();
    let web = team.start("web");
    let api = team.run(&["puppet", "--dir", team.folder("api").to_str().unwrap()]);
    let automatic = api.name.as_str();
    assert!(automatic.starts_with("api-"), "{automatic}");
    team.recado(&["name", automatic, "Backend"]);

    let addresses = ["Backend", "  @bACKEND ", automatic, &api.id, &api.id[..6], "api", "@API"];
    for address in addresses {
        web.send(address, address);
    }
    assert_eq!(api.inbox_texts(), addresses);
    web.refused("not_found", "send_message", json!({"to": &api.id[..5], "text": "Too short."}));
}

#[test]
fn an_ambiguous_address_lists_the_candidates_until_one_is_left() {
    let team = Team::new();
    let web = team.start("web");
    let folder = team.folder("api");
    let [one, two] = [(); 2].map(|()| team.run(&["puppet", "--dir", folder.to_str().unwrap()]));

    let refusal = web.refused("ambiguous", "send_message", json!({"to": "api", "text": "Hi."}));
    let refusal = refusal.to_string();
    assert!(refusal.contains(&one.name) && refusal.contains(&two.name), "{refusal}");

    one.exit(0);
    team.await_state(&one.id, "ended");
    web.send("api", "Hi.");
    assert_eq!(two.inbox_texts(), ["Hi."]);
}

#[test]
fn a_misspelt_address_suggests_the_close_name() {
    let team = Team::new();
    let [web, _payments] = team.start_all(["web", "payments"]);

    let refusal =
        web.refused("not_found", "send_message", json!({"to": "paymnets", "text": "Hi."}));
    assert!(refusal.text("message").contains("payments"), "{refusal}");
}

#[test]
fn a_message_to_the_operator_a_script_or_recado_is_refused_with_the_reason() {
    let team = Team::new();
    let web = team.start("web");

    for to in ["operator", "@Script", "recado"] {
        let refusal = web.refused("not_found", "send_message", json!({"to": to, "text": "Done."}));
        assert!(refusal.text("message").contains("has no inbox"), "{refusal}");
    }
}

#[test]
fn a_nickname_is_unique_well_formed_and_can_be_cleared() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    let taken = team.recado_fails(&["name", "api", "WEB"]);
    assert!(taken.contains("web"), "{taken}");
    team.recado_fails(&["run", "puppet", "--detach", "--name", "Web"]);
    for bad in ["operator", "Script", "recado", "two words", "ñ", &"x".repeat(33)] {
        team.recado_fails(&["name", "api", bad]);
    }
    assert_has!(team.rows(&["sessions", "--all"]).len(), 2);
    assert_has!(team.session(&api.id), {"nickname": "api"});

    team.recado(&["name", "web"]);
    let row = team.session(&web.id);
    assert!(row["nickname"].is_null() && row.text("name").starts_with("web-"), "{row}");
    team.recado(&["name", "api", "WEB"]);
    assert_has!(team.session(&api.id), {"name": "WEB"});
}

#[test]
fn the_state_follows_the_hooks_the_calls_and_the_process() {
    let team = Team::new();
    let web = team.start("web");

    for state in ["idle", "dialog", "busy"] {
        web.hook(state);
        team.await_state("web", state);
        assert_eq!(team.session("web")["needs_you"].is_null(), state != "dialog");
    }
    team.begin_blocked(&web, "wait", json!({})).cancel();
    team.await_state("web", "busy");
    web.exit(0);
    team.await_state("web", "ended");
}

#[test]
fn an_archived_session_is_readable_takes_nothing_and_can_be_restored() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    web.send("api", "Before.");
    assert_eq!(api.inbox_texts(), ["Before."]);

    team.recado(&["archive", "api"]);
    api.await_exit();
    assert_has!(team.session(&api.id), {"state": "archived"});
    assert_has!(team.rows(&["sessions"]), [{"name": "web"}]);
    assert_has!(web.call("list_peers", json!({})), {"peers": []});
    assert_has!(team.rows(&["show", &api.id]), [{"text": "Before."}]);
    web.refused("archived", "send_message", json!({"to": "api", "text": "During."}));
    web.refused("archived", "request", json!({"to": api.id, "text": "During."}));

    team.recado(&["restore", "api"]);
    web.send("api", "After.");
    let back = team.next_agent();
    assert_eq!(back.id, api.id);
    assert_eq!(back.inbox_texts(), ["After."]);
}

#[test]
fn archiving_with_unread_mail_tells_its_sender() {
    let team = Team::new();
    let [web, _api] = team.start_all(["web", "api"]);
    web.send("api", "Never read.");

    team.recado(&["archive", "api"]);
    let note = web.receive();
    assert_has!(note, {"kind": "note", "from": "recado"});
    assert!(note.text("text").contains("archived"), "{note}");
}

#[test]
fn a_typo_in_a_short_name_gets_a_suggestion() {
    let team = Team::new();
    team.start("web");
    let complaint = team.recado_fails(&["send", "wbe", "Hello."]);
    assert!(complaint.contains("did you mean @web?"), "{complaint}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn the_tables_of_an_idle_host_are_not_resident() {
    let team = Team::new();
    team.start("web");
    let status = std::fs::read_to_string(format!("/proc/{}/status", team.host_pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    let kib: u32 = line.trim_end_matches("kB").trim().parse().unwrap();
    assert!(kib < 20 * 1024, "{kib} KiB");
}
