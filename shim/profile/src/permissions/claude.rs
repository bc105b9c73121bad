//! Claude Code's permission mode, and its rules for tools.

use std::path::{Path, PathBuf};

use recado_core::Access;
use serde_json::Value;

use super::denied_paths::DeniedPaths;
use super::invocation::{Invocation, read_settings_json, strings};
use super::model::Permissions;
use crate::{AgentArguments, Program};

pub const BYPASS: &str = "bypassPermissions";
/// Claude Code's modes, from the most restrictive to the most permissive.
pub const MODES: &[&str] = &["plan", "dontAsk", "default", "acceptEdits", "auto", BYPASS];
pub const PROJECT_FILE: &str = ".claude/settings.json";
pub const LOCAL_FILE: &str = ".claude/settings.local.json";
const MANAGED_FILE: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};
/// `read-only` means exactly that these tools are denied, so any read-only agent obeys such rules.
const WRITING_TOOLS: [&str; 4] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];
/// Flags that restrict the agent, and that a delegate inherits unchanged.
const RESTRICTING_FLAGS: [&str; 2] = ["--tools", "--restricted"];
const OTHER_CARRIED_FLAGS: [&str; 3] =
    ["--setting-sources", "--strict-mcp-config", "--disable-slash-commands"];

/// One source of settings.
struct Source {
    settings: Value,
    /// The folder that a rule's `/path` is relative to.
    root: PathBuf,
    scope: Scope,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// The settings apply to every session on the machine that has the same environment.
    User,
    Project,
    Flag,
}

pub fn mode_flag<'a>(given: &AgentArguments<'a>) -> Option<&'a str> {
    let skips = given.has(&["--dangerously-skip-permissions"]);
    skips.then_some(BYPASS).or(given.values(&["--permission-mode"]).last())
}

pub fn read(given: &AgentArguments<'_>, invocation: Invocation<'_>) -> Permissions {
    let sources = sources(given, invocation);
    let mode = mode_flag(given).or_else(|| sources.iter().rev().find_map(Source::mode));
    let mode = mode.map_or("auto", |mode| if mode == "manual" { "default" } else { mode });

    let flagged = given.values(&["--disallowedTools", "--disallowed-tools"]).flat_map(split_rules);
    let mut denied: Vec<_> = flagged.map(|rule| (rule, invocation.folder, Scope::Flag)).collect();
    for Source { settings, root, scope } in &sources {
        denied
            .extend(strings(&settings["permissions"]["deny"]).map(|rule| (rule, &**root, *scope)));
    }

    let offered: Vec<_> = given.values(&["--tools"]).flat_map(split_rules).collect();
    let is_offered =
        |tool| !given.has(&["--tools"]) || offered.iter().any(|&it| it == tool || it == "default");
    let has = |tool| is_offered(tool) && !denied.iter().any(|&(rule, ..)| rule == tool);
    let access = match mode {
        BYPASS => Access::Bypass,
        _ if has("Edit") || has("Write") => Access::Prompts,
        _ => Access::ReadOnly,
    };
    let is_implied_by_level = |rule| access == Access::ReadOnly && WRITING_TOOLS.contains(&rule);
    let restricted = given.has(&RESTRICTING_FLAGS)
        || sources.iter().any(|it| it.settings.is_string())
        || denied.iter().any(|it| !is_implied_by_level(it.0));

    let mut flags = given.options(&[&RESTRICTING_FLAGS[..], &OTHER_CARRIED_FLAGS].concat());
    let mut unreadable = DeniedPaths::default();
    for (rule, root, scope) in denied {
        flags.extend((scope != Scope::User).then(|| deny(rule)));
        let Some((tool @ ("Read" | "Edit"), pattern)) = specifier(rule) else {
            unreadable.extend((rule == "Read").then(|| "/**".to_owned()));
            continue;
        };
        // A rule relative to this folder would no longer cover it from a delegate's worktree.
        let absolute = absolute(pattern, root, invocation);
        flags.push(deny(&format!("{tool}(/{absolute})")));
        unreadable.extend((tool == "Read").then_some(absolute));
    }
    let mode = Some(mode.to_owned());
    Permissions { access, mode, restricted, flags, unreadable, ..Permissions::default() }
}

/// The flags that keep a read-only agent's shell from writing. The shell runs any command that the
/// settings allow in advance, and any command at all in Claude Code's own sandbox.
pub fn deny_allowed_commands(
    given: &AgentArguments<'_>,
    invocation: Invocation<'_>,
) -> Vec<String> {
    let sources = sources(given, invocation);
    let sandboxed = sources.iter().any(|it| it.settings["sandbox"]["enabled"] == true);
    let allowed = sources.iter().flat_map(|it| strings(&it.settings["permissions"]["allow"]));
    let commands = allowed.filter(|rule| rule.starts_with("Bash"));
    commands.chain(sandboxed.then_some("Bash")).map(deny).collect()
}

/// Whether this is the file in which Claude Code saves the operator's permanent approvals, and it
/// holds nothing else.
pub fn holds_only_approvals(path: &Path) -> bool {
    let is_approval = |key: &String| {
        matches!(&**key, "permissions" | "$schema")
            || key.ends_with("McpjsonServers")
            || key == "enableAllProjectMcpServers"
    };
    path.ends_with(LOCAL_FILE)
        && read_settings_json(path).as_object().is_some_and(|it| it.keys().all(is_approval))
}

/// The flags that ignore the approvals file but keep its denials. Claude Code then asks again.
pub fn without_approvals(invocation: Invocation<'_>) -> Vec<String> {
    let mut flags = read(&Program::Claude.parse_arguments(invocation.arguments), invocation).flags;
    flags.push("--setting-sources=user,project".into());
    flags
}

fn deny(rule: &str) -> String {
    format!("--disallowedTools={rule}")
}

/// Claude Code's sources of settings. If two set a mode, the later one wins.
fn sources(given: &AgentArguments<'_>, invocation: Invocation<'_>) -> Vec<Source> {
    let chosen = given.values(&["--setting-sources"]).last();
    let loads = |name| {
        let is_chosen = chosen.is_none_or(|list| list.split(',').any(|it| it.trim() == name));
        is_chosen && !given.has(&["--restricted"])
    };
    let file = |path: PathBuf, root: &Path, scope| Source {
        settings: read_settings_json(&path),
        root: root.into(),
        scope,
    };
    let (folder, mut sources) = (invocation.folder, Vec::new());
    if loads("user") {
        let own = invocation.path("CLAUDE_CONFIG_DIR").unwrap_or(invocation.home().join(".claude"));
        sources.push(file(own.join("settings.json"), &own, Scope::User));
    }
    let projects = invocation.project_folders();
    if loads("project") {
        sources.extend(projects.iter().map(|it| file(it.join(PROJECT_FILE), it, Scope::Project)));
    }
    if loads("local") {
        // The main checkout's file applies in every worktree.
        let folders = projects.iter().copied().chain(invocation.main);
        sources.extend(folders.map(|it| file(it.join(LOCAL_FILE), it, Scope::Project)));
    }
    for value in given.values(&["--settings"]) {
        let settings =
            serde_json::from_str(value).unwrap_or_else(|_| read_settings_json(&folder.join(value)));
        sources.push(Source { settings, root: folder.into(), scope: Scope::Flag });
    }
    sources.push(file(MANAGED_FILE.into(), folder, Scope::User));
    sources
}

impl Source {
    /// The mode that this source sets. A project's files cannot choose the two most permissive
    /// modes.
    fn mode(&self) -> Option<&str> {
        let mode = self.settings["permissions"]["defaultMode"].as_str()?;
        Some(mode).filter(|&mode| self.scope != Scope::Project || !matches!(mode, "auto" | BYPASS))
    }
}

/// Splits one argument into rules at commas and spaces, except inside brackets.
fn split_rules(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = list.split(move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth <= 0 && matches!(c, ',' | ' ')
    });
    parts.filter(|rule| !rule.is_empty())
}

/// Splits `Tool(pattern)` into its two parts.
fn specifier(rule: &str) -> Option<(&str, &str)> {
    rule.strip_suffix(')')?.split_once('(')
}

/// Makes a rule's path pattern absolute.
fn absolute(pattern: &str, root: &Path, invocation: Invocation<'_>) -> String {
    if let Some(rest) = pattern.strip_prefix("//") {
        DeniedPaths::under(Path::new("/"), rest)
    } else if let Some(rest) = pattern.strip_prefix("~/") {
        DeniedPaths::under(&invocation.home(), rest)
    } else if let Some(rest) = pattern.strip_prefix('/') {
        DeniedPaths::under(root, rest)
    } else {
        DeniedPaths::as_gitignore(invocation.folder, pattern.trim_start_matches("./"))
    }
}
