//! Claude Code's permission mode, and its rules for tools.

use std::path::{Path, PathBuf};

use recado_core::Access;
use serde_json::Value;

use super::{Invocation, Permissions, Program, Unreadable, json_of, texts};
use crate::profile::Arguments;

pub const BYPASS: &str = "bypassPermissions";
/// Its modes, from the one that does the least unasked to the one that does the most.
pub const MODES: &[&str] = &["plan", "dontAsk", "default", "acceptEdits", "auto", BYPASS];
pub const PROJECT_FILE: &str = ".claude/settings.json";
pub const LOCAL_FILE: &str = ".claude/settings.local.json";
const MANAGED_FILE: &str = "/etc/claude-code/managed-settings.json";
/// Denying these tools is all that `read-only` means, so any read-only agent keeps to such rules.
const WRITING_TOOLS: [&str; 4] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];
/// Flags that take something away, and that a delegate gets as they are.
const RESTRICTING_FLAGS: [&str; 2] = ["--tools", "--restricted"];
const OTHER_CARRIED_FLAGS: [&str; 3] =
    ["--setting-sources", "--strict-mcp-config", "--disable-slash-commands"];

/// One source of settings.
struct Source {
    settings: Value,
    /// The folder that a rule's `/path` starts at.
    root: PathBuf,
    scope: Scope,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// It applies to every session on the machine that has the same environment.
    User,
    Project,
    Flag,
}

pub fn mode_flag<'a>(given: &Arguments<'a>) -> Option<&'a str> {
    let skips = given.has(&["--dangerously-skip-permissions"]);
    skips.then_some(BYPASS).or(given.values(&["--permission-mode"]).last())
}

pub fn read(given: &Arguments<'_>, invocation: Invocation<'_>) -> Permissions {
    let sources = sources(given, invocation);
    let mode = mode_flag(given).or_else(|| sources.iter().rev().find_map(Source::mode));
    let mode = mode.map_or("auto", |mode| if mode == "manual" { "default" } else { mode });

    let flagged = given.values(&["--disallowedTools", "--disallowed-tools"]).flat_map(split_rules);
    let mut denied: Vec<_> = flagged.map(|rule| (rule, invocation.folder, Scope::Flag)).collect();
    for Source { settings, root, scope } in &sources {
        denied.extend(texts(&settings["permissions"]["deny"]).map(|rule| (rule, &**root, *scope)));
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
    let is_its_level = |rule| access == Access::ReadOnly && WRITING_TOOLS.contains(&rule);
    let restricted = given.has(&RESTRICTING_FLAGS)
        || sources.iter().any(|it| it.settings.is_string())
        || denied.iter().any(|it| !is_its_level(it.0));

    let mut flags = given.options(&[&RESTRICTING_FLAGS[..], &OTHER_CARRIED_FLAGS].concat());
    let mut unreadable = Unreadable::default();
    for (rule, root, scope) in denied {
        flags.extend((scope != Scope::User).then(|| deny(rule)));
        let Some((tool @ ("Read" | "Edit"), pattern)) = specifier(rule) else {
            unreadable.extend((rule == "Read").then(|| "/**".to_owned()));
            continue;
        };
        // A rule that starts at this folder would not cover it from a delegate's worktree.
        let absolute = absolute(pattern, root, invocation);
        flags.push(deny(&format!("{tool}(/{absolute})")));
        unreadable.extend((tool == "Read").then_some(absolute));
    }
    let mode = Some(mode.to_owned());
    Permissions { access, mode, restricted, flags, unreadable, ..Permissions::default() }
}

/// The flags that keep a read-only agent's shell from writing. That runs what the settings allow in
/// advance, and in Claude Code's own sandbox anything.
pub fn deny_allowed_commands(given: &Arguments<'_>, invocation: Invocation<'_>) -> Vec<String> {
    let sources = sources(given, invocation);
    let sandboxed = sources.iter().any(|it| it.settings["sandbox"]["enabled"] == true);
    let allowed = sources.iter().flat_map(|it| texts(&it.settings["permissions"]["allow"]));
    let commands = allowed.filter(|rule| rule.starts_with("Bash"));
    commands.chain(sandboxed.then_some("Bash")).map(deny).collect()
}

/// Whether this is the file in which Claude Code saves what the operator has allowed for good, and
/// has nothing else in it.
pub fn holds_only_approvals(path: &Path) -> bool {
    let is_approval = |key: &String| {
        matches!(&**key, "permissions" | "$schema")
            || key.ends_with("McpjsonServers")
            || key == "enableAllProjectMcpServers"
    };
    path.ends_with(LOCAL_FILE)
        && json_of(path).as_object().is_some_and(|it| it.keys().all(is_approval))
}

/// The flags that leave that file out, and keep what it denies. Claude Code then asks again.
pub fn without_approvals(invocation: Invocation<'_>) -> Vec<String> {
    let mut flags = Program::Claude.read(invocation).flags;
    flags.push("--setting-sources=user,project".into());
    flags
}

fn deny(rule: &str) -> String {
    format!("--disallowedTools={rule}")
}

/// Its sources of settings. Where two set a mode, the later one counts.
fn sources(given: &Arguments<'_>, invocation: Invocation<'_>) -> Vec<Source> {
    let chosen = given.values(&["--setting-sources"]).last();
    let loads = |name| {
        let is_chosen = chosen.is_none_or(|list| list.split(',').any(|it| it.trim() == name));
        is_chosen && !given.has(&["--restricted"])
    };
    let file = |path: PathBuf, root: &Path, scope| Source {
        settings: json_of(&path),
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
        let settings = serde_json::from_str(value).unwrap_or_else(|_| json_of(&folder.join(value)));
        sources.push(Source { settings, root: folder.into(), scope: Scope::Flag });
    }
    sources.push(file(MANAGED_FILE.into(), folder, Scope::User));
    sources
}

impl Source {
    /// A project's files cannot choose the two widest modes.
    fn mode(&self) -> Option<&str> {
        let mode = self.settings["permissions"]["defaultMode"].as_str()?;
        Some(mode).filter(|&mode| self.scope != Scope::Project || !matches!(mode, "auto" | BYPASS))
    }
}

/// The rules in one argument. Commas and spaces part them, except inside brackets.
fn split_rules(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = list.split(move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth <= 0 && matches!(c, ',' | ' ')
    });
    parts.filter(|rule| !rule.is_empty())
}

/// The two parts of `Tool(pattern)`.
fn specifier(rule: &str) -> Option<(&str, &str)> {
    rule.strip_suffix(')')?.split_once('(')
}

/// A rule's path pattern, as one that starts at the root of the file system.
fn absolute(pattern: &str, root: &Path, invocation: Invocation<'_>) -> String {
    if let Some(rest) = pattern.strip_prefix("//") {
        Unreadable::under(Path::new("/"), rest)
    } else if let Some(rest) = pattern.strip_prefix("~/") {
        Unreadable::under(&invocation.home(), rest)
    } else if let Some(rest) = pattern.strip_prefix('/') {
        Unreadable::under(root, rest)
    } else {
        Unreadable::as_gitignore(invocation.folder, pattern.trim_start_matches("./"))
    }
}
