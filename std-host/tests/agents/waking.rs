//! The person is not disturbed: a notice waits for dialogs and drafts, and comes afterwards.

use serde_json::json;

use crate::agent::Agent;
use crate::dialect::Program;
use crate::kit::assert_has;
use crate::stage::Stage;

pub fn dialog_and_draft(stage: &Stage, program: Program, peer: Program) {
    let mut web = stage.run(program, "web");
    let mut payments = stage.run(peer, "payments");
    let made = stage.sandbox.path("made");

    web.is_told("make a file");
    web.wants_to_run(&format!("touch {}", made.display()));
    web.is("dialog");
    web.shows("1. Yes");
    is_left_alone(stage, &web, &mut payments, "Yes, approved.");
    web.is("dialog");
    assert!(!made.exists(), "the dialog was answered");
    web.answers("1. Yes", "Enter");
    web.has_run_it();
    assert!(made.exists());
    web.says("Made.");
    web.receives("Yes, approved.");

    web.is("idle");
    web.drafts("half a thought");
    is_left_alone(stage, &web, &mut payments, "Are you there?");
    web.presses("Enter");
    web.hears("half a thought");
    assert!(!web.remembers("thought[recado]") && !web.remembers("them.half"));
    web.says("Go on.");
    web.receives("Are you there?");

    // No hook tells of a draft that is deleted.
    web.is("idle");
    web.drafts("second thoughts");
    is_left_alone(stage, &web, &mut payments, "And now?");
    web.presses("C-u");
    web.receives("And now?");
}

/// In a folder that the program does not know, its question is left for the person.
pub fn trust(stage: &Stage, program: Program, peer: Program) {
    let mut payments = stage.run(peer, "payments");
    let mut stranger = stage.run(program, "stranger");
    stage.send(&stranger, "Welcome.");
    stranger.is("dialog");
    stranger.shows("Trust this");
    wakes_after(stage, &mut payments, "Anybody there?");
    stranger.is("dialog");

    if program == Program::Claude {
        stranger.moves_to("❯ Yes");
    }
    stranger.answers("Trust this", "Enter");
    stranger.receives("Welcome.");
}

/// `peer` sends `text`, and nothing of it or of a notice appears in the recipient's pane.
#[track_caller]
pub fn is_left_alone(stage: &Stage, recipient: &Agent, peer: &mut Agent, text: &str) {
    let notices = || recipient.screen().matches("[recado]").count();
    let before = notices();
    peer.is_told(&format!("write this: {text}"));
    let sent = peer.call("send_message", json!({"to": recipient.name, "text": text}));
    assert_has!(sent, {"status": "queued"});
    peer.says("Sent.");
    stage.crash();
    wakes_after(stage, peer, &format!("You wrote: {text}"));
    assert_eq!(notices(), before, "{}", recipient.screen());
    assert_has!(stage.sandbox.session(&recipient.id), {"unread": 1});
}

/// Has the guest type a later notice elsewhere. By then it has had every chance to type the first.
#[track_caller]
fn wakes_after(stage: &Stage, witness: &mut Agent, text: &str) {
    witness.is("idle");
    stage.send(witness, text);
    witness.receives(text);
    witness.is("idle");
}
