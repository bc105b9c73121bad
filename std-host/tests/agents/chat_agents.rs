//! Sets up OpenCode, Pi and Copilot CLI, which all speak OpenAI's chat completions API.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::fixture::{Fixture, agents_folder, installed};
use crate::model_api::Program::{self, Copilot, OpenCode};

pub const OPENCODE_FILE: &str = "home/.config/opencode/opencode.json";

/// The variables that point these programs at the scripted model, and keep them from the network.
pub fn variables(url: &str) -> [(&'static str, String); 10] {
    [
        ("COPILOT_AUTO_UPDATE", "false"),
        ("COPILOT_MODEL", "plain"),
        ("COPILOT_OFFLINE", "true"),
        ("COPILOT_PROVIDER_API_KEY", "dummy"),
        ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
        ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
        ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
        ("PI_OFFLINE", "1"),
        ("npm_config_offline", "true"),
    ]
    .map(|(name, value)| (name, value.to_owned()))
}

/// Installs the program with its default permissions. It has the models `plain` and `thinker`.
pub fn set_up(fixture: &Fixture, program: Program) {
    let (sandbox, url) = (&fixture.sandbox, format!("{}/v1", fixture.model.url));
    symlink(installed(program), sandbox.path("bin").join(program.name())).unwrap();
    let write = |file: &str, settings: Value| sandbox.write(file, &format!("{settings:#}"));
    if program == Copilot {
        write("home/.copilot/config.json", json!({"trustedFolders": fixture.trusted()}));
        // It unpacks itself at its first start, which takes seconds.
        let unpacked = agents_folder().join("copilot-cache");
        symlink(unpacked, sandbox.folder("home/.cache").join("copilot")).unwrap();
    } else if program == OpenCode {
        let thinker = json!({"reasoning": true, "variants": {"low": {"reasoningEffort": "low"}}});
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": url, "apiKey": "dummy"},
            "models": {"plain": {}, "thinker": thinker},
        });
        write(
            OPENCODE_FILE,
            json!({"model": "scripted/plain", "provider": {"scripted": provider}}),
        );
    } else {
        let models = json!([{"id": "plain"}, {"id": "thinker", "reasoning": true}]);
        let provider = json!({"baseUrl": url, "api": "openai-completions", "apiKey": "dummy", "models": models});
        write("home/.pi/agent/models.json", json!({"providers": {"scripted": provider}}));
        let defaults = json!({"defaultProvider": "scripted", "defaultModel": "plain"});
        write("home/.pi/agent/settings.json", defaults);
        symlink(agents_folder().join("node/bin/node"), sandbox.path("bin/node")).unwrap();
    }
}

/// Some text of the program's permission dialog, whose first choice allows the request.
pub fn dialog_text(program: Program) -> &'static str {
    match program {
        OpenCode => "Allow once",
        Program::Pi => "Allow bash?",
        Program::Gemini => "1. Allow",
        _ => "1. Yes",
    }
}
