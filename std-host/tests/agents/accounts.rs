//! A session and its delegates keep the account of the terminal that started it.

use std::fs;

use recado_testkit::assert_has;
use serde_json::json;

use crate::fixture::Fixture;
use crate::model_api::Program;

/// The host was started from a terminal with another key, other settings and no agent on its
/// `PATH`.
pub fn second_terminal(fixture: &Fixture, program: Program) {
    let sandbox = &fixture.sandbox;
    let (bin, settings) = (sandbox.folder("second/bin"), sandbox.folder("second/settings"));
    fs::rename(sandbox.path("bin").join(program.name()), bin.join(program.name())).unwrap();
    sandbox.recado(&["sessions"]);
    sandbox.guest_pid();

    let (key, folder, history) = match program {
        Program::Claude => ("ANTHROPIC_API_KEY", "CLAUDE_CONFIG_DIR", "projects"),
        _ => ("OPENAI_API_KEY", "CODEX_HOME", "sessions"),
    };
    fs::write(settings.join(".claude.json"), fixture.claude_state().to_string()).unwrap();
    let mut codex = fixture.codex_settings();
    codex.as_object_mut().unwrap().remove("hooks");
    fs::write(settings.join("config.toml"), toml::to_string(&codex).unwrap()).unwrap();
    let path = format!("{}:{}", bin.display(), sandbox.env_var("PATH"));
    let terminal = [(key, "second"), (folder, settings.to_str().unwrap()), ("PATH", &path)];

    let mut web = fixture.run_with(program, "web", &[], &terminal);
    web.prompt("have somebody look");
    assert_eq!(web.api_key(), "second");
    fixture.crash_point();
    let (worker, _) = web.delegate(json!({}));
    assert_eq!(worker.api_key(), "second");
    web.accept_delivery(worker);

    web.quit();
    assert_has!(sandbox.recado(&["resume", "web"]), [{"state": "idle"}]);
    web.prompt("go on");
    assert!(web.api_key() == "second" && web.history_contains("have somebody look"));
    web.end_turn("Gladly.");
    let usual = sandbox.path("home").join(format!(".{}", program.name()));
    assert!(settings.join(history).exists() && !usual.join(history).exists());
}
