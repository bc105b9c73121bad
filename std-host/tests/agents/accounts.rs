//! A session and its delegates keep the account of the terminal that started it.

use std::fs;

use serde_json::json;

use crate::dialect::Program;
use crate::kit::assert_has;
use crate::stage::Stage;

/// The host was started by a terminal with another key, other settings and no agent on its `PATH`.
pub fn second_terminal(stage: &Stage, program: Program) {
    let sandbox = &stage.sandbox;
    let (bin, settings) = (sandbox.folder("second/bin"), sandbox.folder("second/settings"));
    fs::rename(sandbox.path("bin").join(program.name()), bin.join(program.name())).unwrap();
    sandbox.recado(&["sessions"]);
    sandbox.guest_pid();

    let (key, folder, history) = match program {
        Program::Claude => ("ANTHROPIC_API_KEY", "CLAUDE_CONFIG_DIR", "projects"),
        _ => ("OPENAI_API_KEY", "CODEX_HOME", "sessions"),
    };
    fs::write(settings.join(".claude.json"), stage.claude_state().to_string()).unwrap();
    let mut codex = stage.codex_settings();
    codex.as_object_mut().unwrap().remove("hooks");
    fs::write(settings.join("config.toml"), toml::to_string(&codex).unwrap()).unwrap();
    let path = format!("{}:{}", bin.display(), sandbox.variable("PATH"));
    let terminal = [(key, "second"), (folder, settings.to_str().unwrap()), ("PATH", &path)];

    let mut web = stage.run_with(program, "web", &[], &terminal);
    web.is_told("have somebody look");
    assert_eq!(web.key(), "second");
    stage.crash();
    let (worker, _) = web.delegates(json!({}));
    assert_eq!(worker.key(), "second");
    web.accepts(worker);

    web.quits();
    assert_has!(sandbox.recado(&["resume", "web"]), [{"state": "idle"}]);
    web.is_told("go on");
    assert!(web.key() == "second" && web.remembers("have somebody look"));
    web.says("Gladly.");
    let usual = sandbox.path("home").join(format!(".{}", program.name()));
    assert!(settings.join(history).exists() && !usual.join(history).exists());
}
