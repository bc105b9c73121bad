//! Whether Copilot CLI approves everything, and the flags and settings that deny it something.

use recado_core::Access;

use super::invocation::{Invocation, read_settings_json, strings};
use super::model::Permissions;
use crate::AgentArguments;

/// The modes of Copilot CLI's profile, from the most restrictive to the most permissive.
pub const MODES: &[&str] = &["read-only", "manual", "allow-all"];
/// The project's settings, hooks, servers and extensions. It also runs the hooks of Claude Code.
pub const PROJECT_FILES: &[&str] = &[
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".github/hooks",
    ".github/extensions",
    ".github/lsp.json",
    ".github/mcp.json",
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
];
pub const BYPASS_FLAGS: [&str; 3] = ["--allow-all", "--allow-all-tools", "--yolo"];
const RESTRICTING_FLAGS: [&str; 8] = [
    "--available-tools",
    "--deny-tool",
    "--deny-url",
    "--disable-builtin-mcps",
    "--disable-mcp-server",
    "--disallow-temp-dir",
    "--excluded-tools",
    "--secret-env-vars",
];

pub fn read(given: &AgentArguments<'_>, invocation: Invocation<'_>) -> Permissions {
    let home = invocation.path("COPILOT_HOME").unwrap_or(invocation.home().join(".copilot"));
    let top = invocation.top.unwrap_or(invocation.folder);
    let project = PROJECT_FILES[..2].iter().map(|name| top.join(name));
    let files = project.chain(["settings.json", "config.json"].map(|name| home.join(name)));
    let sources: Vec<_> = files.map(|it| read_settings_json(&it)).collect();

    let variable = invocation.variables.get("COPILOT_ALLOW_ALL").map(|it| &**it);
    let variable = given.values(&["--recado-allow-all"]).last().or(variable).unwrap_or_default();
    let allows_all = given.has(&BYPASS_FLAGS)
        || ["true", "1", "yes", "on", "y"].contains(&&*variable.trim().to_lowercase())
        || sources.iter().any(|it| it["defaultPermissionMode"] == "allow-all");
    let denies =
        |kind| given.values(&["--deny-tool"]).flat_map(|it| it.split(',')).any(|it| it == kind);
    // A denial beats every approval.
    let (access, mode) = match (denies("write"), denies("shell")) {
        (true, denies_shell) if denies_shell || !allows_all => (Access::ReadOnly, MODES[0]),
        (_, false) if allows_all => (Access::Bypass, MODES[2]),
        _ => (Access::Prompts, MODES[1]),
    };

    let flags = given.options(&RESTRICTING_FLAGS);
    let is_limited = sources.iter().any(|it| {
        it.is_string()
            || it["sandbox"]["enabled"] == true
            || strings(&it["deniedUrls"]).next().is_some()
    });
    Permissions {
        access,
        mode: Some(mode.into()),
        restricted: !flags.is_empty() || is_limited,
        flags,
        ..Permissions::default()
    }
}
