//! When Recado dies, nothing is allowed.

use recado_testkit::assert_has;

use super::*;

#[test]
fn a_prompt_outlives_the_host_under_a_new_id() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let prompt = web.ask("ls");
    team.kill_host();

    let row = eventually("the prompt to be listed again", || prompts(&team).pop());
    assert_has!(row, {"detail": "ls", "decidable": true});
    team.recado_fails(&["approve", &prompt.id]);
    assert!(prompt.is_waiting());
    team.recado(&["approve", row.text("id")]);
    assert_eq!(prompt.answer(), "allow");
}

#[test]
fn a_hook_prints_nothing_if_its_guest_dies() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let prompt = web.ask("ls");
    let id = prompt.id.clone();
    team.kill_guest();
    assert_eq!(prompt.answer(), "");

    until("the dialog to be listed", || {
        team.rows(&["needs"]).iter().any(|it| it["kind"] == "dialog")
    });
    assert_has!(prompts(&team), []);
    team.recado_fails(&["approve", &id]);
}

#[test]
fn a_hidden_dialog_is_shown_once_the_host_is_gone() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::run(&team, &["hiding"]);
    let prompt = web.ask("ls");
    team.recado(&["stop"]);
    assert_eq!(prompt.answer(), "");
}
