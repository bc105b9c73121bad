//! The model and the effort that a session was given reach the model's API.

use recado_testkit::{JsonExt, assert_has, until};
use serde_json::json;

use crate::agent::Agent;
use crate::fixture::Fixture;
use crate::model_api::Program::{self, Claude, Codex, Copilot, Gemini, OpenCode, Pi};

/// A model and an effort that are not the program's defaults.
fn choice(program: Program) -> [&'static str; 2] {
    match program {
        Claude => ["claude-sonnet-4-6", "low"],
        Codex => ["gpt-5.4", "low"],
        Gemini => ["gemini-3-flash-preview", "low"],
        Copilot => ["thinker", "low"],
        OpenCode | Pi => ["scripted/thinker", "low"],
    }
}

/// A resumed agent has its history, its model and its effort.
pub fn model_and_effort(fixture: &Fixture, program: Program) {
    fixture.set_up(program);
    let (sandbox, [model, effort]) = (&fixture.sandbox, choice(program));
    let folder = sandbox.repository("payments");
    let flags = ["--model", model, "--effort", effort, "--dir", folder.to_str().unwrap()];
    let started = sandbox.recado(
        &[&["run", "-d", program.name(), "--name", "payments"], &flags[..], program.asking_flags()]
            .concat(),
    );
    let mut agent = Agent::new(fixture, started.text("session_id"));

    for text in ["Before the resume.", "After the resume."] {
        fixture.send(&agent, text);
        agent.read_after_notice();
        assert_eq!(
            agent.model_and_effort(),
            [model.trim_start_matches("scripted/"), effort],
            "{text}"
        );
        assert!(agent.history_contains("Before the resume."));
        agent.end_turn("Noted.");
        agent.await_state("idle");
        assert_has!(sandbox.session("payments"), {"model": model, "effort": effort});
        until("its tokens", || sandbox.session("payments")["tokens"].as_u64() >= Some(4));
        sandbox.tmux(&["kill-pane", "-t", &sandbox.pane("payments")]);
        agent.await_state("ended");
    }
    sandbox.recado(&["archive", "payments"]);
}

/// The lead's model comes from the agent's own flag, and the user's settings name another.
pub fn inherited(fixture: &Fixture, program: Program) {
    let [model, _] = choice(program);
    let other = if program == Claude { "claude-opus-4-6" } else { "gpt-6.3-astra" };
    fixture.set(program, json!({"model": other}));
    let base = program.name();
    fixture.sandbox.configure(&format!(
        "[agents.careful]\nextends = '{base}'\nmodel = '{other}'\neffort = 'medium'\nabout = 'Slow'"
    ));
    let mut lead = fixture.run_with(program, "web", &["--model", model], &[]);

    for (job, expected) in [
        (json!({"effort": "low"}), [model, "low"]),
        (json!({"model": other, "effort": "high"}), [other, "high"]),
        (json!({"tool": "careful"}), [other, "medium"]),
    ] {
        lead.prompt(&format!("delegate to {}", expected.join(" ")));
        let agents = lead.call("list_peers", json!({}))["agents"].take();
        assert_has!(agents[0], {"name": "careful", "about": "Slow"});
        let (worker, _) = lead.delegate(job);
        assert_eq!(worker.model_and_effort(), expected);
        lead.accept_delivery(worker);
    }
}
