//! Gemini CLI's approval mode, and the settings that restrict its tools.

use std::fs;

use recado_core::Access;

use super::denied_paths::DeniedPaths;
use super::invocation::{Invocation, read_settings_json, read_settings_text, strings};
use super::model::Permissions;
use crate::AgentArguments;

pub const BYPASS: &str = "yolo";
/// Gemini CLI's modes, from the most restrictive to the most permissive.
pub const MODES: &[&str] = &["plan", "default", "auto_edit", BYPASS];
pub const SETTINGS_FILE: &str = ".gemini/settings.json";
const POLICY_FLAGS: [&str; 2] = ["--policy", "--admin-policy"];
const RESTRICTING_FLAGS: [&str; 3] = ["--allowed-mcp-server-names", "-e", "--extensions"];

pub fn mode_flag<'a>(given: &AgentArguments<'a>) -> Option<&'a str> {
    given.has(&["-y", "--yolo"]).then_some(BYPASS).or(given.values(&["--approval-mode"]).last())
}

pub fn read(given: &AgentArguments<'_>, invocation: Invocation<'_>) -> Permissions {
    let home = invocation.path("GEMINI_CLI_HOME").unwrap_or(invocation.home());
    let sources = [invocation.folder, &home].map(|it| read_settings_json(&it.join(SETTINGS_FILE)));
    let set = sources.iter().find_map(|it| it["general"]["defaultApprovalMode"].as_str());
    // Only a flag can choose the most permissive mode.
    let mode = mode_flag(given).or(set.filter(|&mode| mode != BYPASS)).unwrap_or("default");

    let mut flags = given.options(&RESTRICTING_FLAGS);
    for flag in POLICY_FLAGS {
        let paths = given.values(&[flag]).map(|path| invocation.folder.join(path));
        flags.extend(paths.map(|path| format!("{flag}={}", path.display())).collect::<Vec<_>>());
    }
    let limits_tools = sources.iter().any(|it| {
        it.is_string()
            || it["tools"]["core"].is_array()
            || strings(&it["tools"]["exclude"]).next().is_some()
    });
    let policies = fs::read_dir(home.join(".gemini/policies")).into_iter().flatten().flatten();
    let mut policies = policies.map(|file| read_settings_text(&file.path()));
    let denies = policies.any(|text| text.contains("\"deny\"") || text.contains("'deny'"));

    let mut unreadable = DeniedPaths::default();
    let ignored = read_settings_text(&invocation.folder.join(".geminiignore"));
    let patterns =
        ignored.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with(['#', '!']));
    unreadable
        .extend(patterns.map(|pattern| DeniedPaths::as_gitignore(invocation.folder, pattern)));

    Permissions {
        access: if mode == BYPASS { Access::Bypass } else { Access::Prompts },
        mode: Some(mode.to_owned()),
        restricted: !flags.is_empty() || limits_tools || denies,
        flags,
        unreadable,
        ..Permissions::default()
    }
}
