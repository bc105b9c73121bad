//! Permission prompts are listed in one place, and decided there or in the agent's own dialog.

use std::fs;

use recado_testkit::{Console, JsonExt, assert_has, assert_says, eventually, until};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::fixture::Fixture;
use crate::gemini;
use crate::model_api::Program::{self, Claude, Codex, Gemini};
use crate::model_api::Reply;

/// Waits until the agent has a permission prompt, and returns its row in `recado needs`.
#[track_caller]
pub fn await_prompt(fixture: &Fixture, agent: &Agent) -> Value {
    eventually("the prompt to be listed", || {
        let mut needs = fixture.sandbox.rows(&["needs"]).into_iter();
        needs.find(|it| it["kind"] == "prompt" && it["session_id"] == *agent.id)
    })
}

pub fn decided_from_outside(fixture: &Fixture, program: Program) {
    let (sandbox, mut web) = (&fixture.sandbox, fixture.run(program, "web"));
    let made = sandbox.path("made");
    let command = format!("echo {} >/dev/null\ntouch {}", "x".repeat(6000), made.display());
    web.prompt("make a file");

    web.request_command(&command);
    let denied = await_prompt(fixture, &web);
    assert_has!(denied, {"detail": command, "decidable": true});
    sandbox.recado(&["deny", denied.text("id"), "--reason", "Run \"make\", as the README says."]);
    web.expect_text("as the README says.");
    assert!(!made.exists());

    web.request_command(&command);
    let allowed = await_prompt(fixture, &web);
    sandbox.recado_fails(&["approve", denied.text("id")]);
    fixture.sandbox.recado(&["approve", allowed.text("id")]);
    web.await_command();
    assert!(made.exists());

    let written = sandbox.path("written");
    web.take_request().answer(Reply::Edit(written.to_str().unwrap(), "the whole\nof the edit"));
    let edit = await_prompt(fixture, &web);
    assert_says(edit.text("detail"), &[written.to_str().unwrap(), "the whole", "of the edit"]);
    sandbox.recado(&["approve", edit.text("id")]);
    web.await_command();
    assert_eq!(fs::read_to_string(written).unwrap().trim_end(), "the whole\nof the edit");
    web.end_turn("Made.");
}

/// A prompt leaves the list as soon as it is answered, though its command still runs.
pub fn answered_in_the_pane(fixture: &Fixture, program: Program) {
    let (sandbox, mut web) = (&fixture.sandbox, fixture.run(program, "web"));
    let gate = sandbox.path("gate");
    web.prompt("wait for the gate");
    web.request_command(&format!("until rm {}; do sleep 0.1; done", gate.display()));
    let prompt = await_prompt(fixture, &web);

    web.answer_dialog("1. Yes", "Enter");
    until("the prompt to leave the list", || sandbox.rows(&["needs"]).is_empty());
    sandbox.recado_fails(&["deny", prompt.text("id")]);
    fs::write(gate, "").unwrap();
    web.await_command();

    web.request_command("touch made");
    await_prompt(fixture, &web);
    web.answer_dialog("1. Yes", "Escape");
    web.await_state("idle");
    assert_has!(sandbox.rows(&["needs"]), []);
}

pub fn recado_dies(fixture: &Fixture, program: Program) {
    let (sandbox, mut web) = (&fixture.sandbox, fixture.run(program, "web"));
    let made = sandbox.path("made");
    web.prompt("make a file");
    web.request_command(&format!("touch {}", made.display()));
    let prompt = await_prompt(fixture, &web);

    sandbox.kill_guest();
    sandbox.kill_host();
    web.await_text("1. Yes");
    web.await_state("dialog");
    sandbox.recado_fails(&["approve", prompt.text("id")]);
    assert!(!made.exists());
    web.answer_dialog("1. Yes", "Enter");
    web.await_command();
    assert!(made.exists());
    web.end_turn("Made.");
}

/// Many people have a hook that allows or denies some commands. Recado's must not hold it up.
pub fn own_hook(fixture: &Fixture) {
    let decision = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let hook = json!({"type": "command", "command": format!("if grep -q harmless; then echo '{decision}'; fi")});
    fixture.set(Claude, json!({"hooks": {"PermissionRequest": [{"hooks": [hook]}]}}));
    let (sandbox, mut web) = (&fixture.sandbox, fixture.run(Claude, "web"));
    web.prompt("make two files");
    web.request_command(&format!("touch {}", sandbox.path("harmless").display()));
    web.await_command();
    until("no prompt to be listed", || sandbox.rows(&["needs"]).is_empty());

    web.request_command(&format!("touch {}", sandbox.path("other").display()));
    sandbox.recado(&["approve", await_prompt(fixture, &web).text("id")]);
    web.await_command();
    assert!(sandbox.path("harmless").exists() && sandbox.path("other").exists());
    web.end_turn("Made.");
}

pub fn listed_only(fixture: &Fixture) {
    gemini::set_up(fixture);
    let (sandbox, mut payments) = (&fixture.sandbox, fixture.run(Gemini, "payments"));
    fixture.send(&payments, "Clean up.");
    payments.read_after_notice();
    payments.request_command("rm -rf build");
    let prompt = await_prompt(fixture, &payments);
    assert_has!(prompt, {"detail": "rm -rf build", "decidable": false});
    assert_says(
        &sandbox.recado_fails(&["approve", prompt.text("id")]),
        &["recado attach @payments"],
    );

    payments.answer_dialog("1. Allow once", "Enter");
    payments.await_command();
    until("the prompt to leave the list", || sandbox.rows(&["needs"]).is_empty());
    payments.end_turn("Clean.");
}

/// Four delegates raise seven prompts, and the operator presses one key more than that.
pub fn four_delegates(fixture: &Fixture) {
    let (sandbox, mut lead) = (&fixture.sandbox, fixture.run(Claude, "web"));
    let console = Console::open(sandbox);
    let mut workers = [Claude, Codex, Claude, Codex].map(|program| {
        lead.prompt(&format!("have a delegate do job {}", sandbox.rows(&["sessions"]).len()));
        let job = json!({"tool": program.name(), "nickname": format!("job{}", sandbox.rows(&["sessions"]).len())});
        lead.delegate(job).0
    });
    let command = |number| match number {
        3 => format!("cd {} && rm -rf done-0", sandbox.path("").display()),
        _ => format!("touch {}", sandbox.path(format!("done-{number}")).display()),
    };
    for (number, worker) in workers.iter_mut().enumerate() {
        worker.request_command(&command(number));
        await_prompt(fixture, worker);
    }

    console.await_all(&["4 for you", "done-1", "done-2", "rm -rf done-0"]);
    console.press(&["!"]);
    for number in 0..7 {
        let worker = &mut workers[number % 4];
        let title = format!("@{}: it asks", worker.name);
        console.await_all(&[&title, &command(number), "[a allow]"]);
        console.press(&[if number == 3 { "d" } else { "a" }]);
        worker.await_command();
        if number < 3 {
            worker.request_command(&command(number + 4));
            await_prompt(fixture, worker);
        }
    }
    for number in [0, 1, 2, 4, 5, 6] {
        assert!(sandbox.path(format!("done-{number}")).exists(), "{number}");
    }
    workers.into_iter().for_each(|worker| lead.accept_delivery(worker));
}
