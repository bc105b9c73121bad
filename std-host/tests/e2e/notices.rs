//! Notices, which are typed at an idle agent to make it read its inbox.

use recado_testkit::{JsonExt, Team, assert_has};
use serde_json::json;

#[test]
fn one_notice_covers_all_messages_and_contains_no_peer_text() {
    let team = Team::new();
    let [sender, api] = team.start_all(["xyzzy", "api"]);
    sender.send("api", "!touch plugh");
    sender.send("api", "/plugh");
    team.assert_no_notice(&api);

    api.idle();
    let notice = api.await_notices(1);
    assert!(!notice.contains("plugh") && !notice.contains("xyzzy"), "{notice}");
    assert_eq!(api.inbox().len(), 2);

    team.await_unread(&api, 0);
    api.idle();
    sender.send("api", "One more.");
    api.await_notices(2);
}

#[test]
fn a_notice_for_mail_that_was_read_meanwhile_is_never_typed() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    web.send("api", "Read in passing.");

    api.inbox();
    team.await_unread(&api, 0);
    api.idle();
    team.assert_no_notice(&api);
}

#[test]
fn a_report_does_not_wake_the_asker() {
    let team = Team::new();
    let lead = team.start("lead");
    let (_, worker) = team.delegate(&lead, "the job");
    lead.idle();

    worker.call("report", json!({"text": "Halfway."}));
    team.assert_no_notice(&lead);
    worker.call("deliver", json!({"summary": "Done."}));
    lead.await_notices(1);
    assert_eq!(lead.inbox_texts(), ["Halfway.", "Done."]);
}

#[test]
fn after_four_notices_the_sender_is_told_and_the_message_stays() {
    let team = Team::with("[messages]\nrenotify_after = \"1s\"");
    let [web, deaf] = team.start_all(["web", "deaf"]);
    let id = web.send("deaf", "Hello?");

    for count in 1..=4 {
        deaf.idle();
        deaf.await_notices(count);
    }
    deaf.idle();
    let note = web.receive();
    assert_has!(note, {"kind": "note", "from": "recado"});
    assert!(note.text("text").contains("deaf"), "{note}");
    assert!(team.session("deaf")["needs_you"].is_string());
    assert_eq!(deaf.typed().len(), 4);

    assert_has!(deaf.inbox(), [{"id": id}]);
    team.await_unread(&deaf, 0);
    assert_has!(team.session("deaf"), {"needs_you": null});
    assert_has!(web.inbox(), []);
}

#[test]
fn a_delegate_opens_in_the_background() {
    let team = Team::new();
    let lead = team.start("lead");
    team.attach(&lead);

    team.delegate(&lead, "the job");
    assert_eq!(team.attached_panes(), lead.pane());
}
