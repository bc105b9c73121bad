//! Notices do not disturb the user: they wait while there is a dialog or a draft.

use recado_testkit::assert_has;
use serde_json::json;

use crate::agent::Agent;
use crate::fixture::Fixture;
use crate::model_api::Program;

pub fn dialog_and_draft(fixture: &Fixture, program: Program, peer: Program) {
    let mut web = fixture.run(program, "web");
    let mut payments = fixture.run(peer, "payments");
    let made = fixture.sandbox.path("made");

    web.prompt("make a file");
    web.request_command(&format!("touch {}", made.display()));
    web.await_state("dialog");
    web.await_dialog("1. Yes");
    assert_not_disturbed(fixture, &web, &mut payments, "Yes, approved.");
    web.await_state("dialog");
    assert!(!made.exists(), "the dialog was answered");
    web.answer_dialog("1. Yes", "Enter");
    web.await_command();
    assert!(made.exists());
    web.end_turn("Made.");
    web.expect_message("Yes, approved.");

    web.await_state("idle");
    web.draft("half a thought");
    assert_not_disturbed(fixture, &web, &mut payments, "Are you there?");
    web.press("Enter");
    web.expect_text("half a thought");
    assert!(!web.history_contains("thought[recado]") && !web.history_contains("them.half"));
    web.end_turn("Go on.");
    web.expect_message("Are you there?");

    // No hook fires when a draft is deleted.
    web.await_state("idle");
    web.draft("second thoughts");
    assert_not_disturbed(fixture, &web, &mut payments, "And now?");
    web.press("C-u");
    web.expect_message("And now?");
}

/// In a folder that the program does not know, its trust dialog is left for the user to answer.
pub fn trust(fixture: &Fixture, program: Program, peer: Program) {
    let mut payments = fixture.run(peer, "payments");
    let mut stranger = fixture.run(program, "stranger");
    fixture.send(&stranger, "Welcome.");
    stranger.await_state("dialog");
    stranger.await_text("Trust this");
    wake_witness(fixture, &mut payments, "Anybody there?");
    stranger.await_state("dialog");

    if program == Program::Claude {
        stranger.select_choice("❯ Yes");
    }
    stranger.answer_dialog("Trust this", "Enter");
    stranger.expect_message("Welcome.");
}

/// Makes `peer` send `text`, and asserts that no notice appears in the recipient's pane.
#[track_caller]
pub fn assert_not_disturbed(fixture: &Fixture, recipient: &Agent, peer: &mut Agent, text: &str) {
    let notices = || recipient.screen().matches("[recado]").count();
    let before = notices();
    peer.prompt(&format!("write this: {text}"));
    let sent = peer.call("send_message", json!({"to": recipient.name, "text": text}));
    assert_has!(sent, {"status": "queued"});
    peer.end_turn("Sent.");
    fixture.crash_point();
    wake_witness(fixture, peer, &format!("You wrote: {text}"));
    assert_eq!(notices(), before, "{}", recipient.screen());
    assert_has!(fixture.sandbox.session(&recipient.id), {"unread": 1});
}

/// Wakes another agent with a later notice. By then, the guest has had every chance to type an
/// earlier one.
#[track_caller]
fn wake_witness(fixture: &Fixture, witness: &mut Agent, text: &str) {
    witness.await_state("idle");
    fixture.send(witness, text);
    witness.expect_message(text);
    witness.await_state("idle");
}
