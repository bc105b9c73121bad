//! The tools that Pi is given. It never asks, so those alone decide what it can do.

use std::collections::BTreeSet;

use recado_core::Access;

use super::invocation::{Invocation, read_settings_json, strings};
use super::model::Permissions;
use super::plugin_limit;
use crate::AgentArguments;

/// The project's settings, servers and extensions.
pub const PROJECT_FILES: &[&str] = &[".pi/settings.json", ".pi/mcp.json", ".pi/extensions"];
/// The default tools that change something.
const ACTING_TOOLS: [&str; 3] = ["bash", "edit", "write"];
const SELECTING_FLAGS: [&str; 2] = ["-t", "--tools"];
const EXCLUDING_FLAGS: [&str; 2] = ["-xt", "--exclude-tools"];
const EMPTYING_FLAGS: [&str; 2] = ["-nbt", "--no-builtin-tools"];

/// The flags that choose Pi's tools.
pub fn tool_flags(given: &AgentArguments<'_>) -> Vec<String> {
    given.options(&[SELECTING_FLAGS, EXCLUDING_FLAGS, EMPTYING_FLAGS].concat())
}

pub fn read(given: &AgentArguments<'_>, invocation: Invocation<'_>) -> Permissions {
    let folder = given.values(&["--agent-dir"]).last().map(|it| invocation.folder.join(it));
    let folder = folder.or(invocation.path("PI_CODING_AGENT_DIR"));
    let user = folder.unwrap_or(invocation.home().join(".pi/agent")).join("settings.json");
    let [user, project] =
        [user, invocation.folder.join(PROJECT_FILES[0])].map(|it| read_settings_json(&it));
    let listed = |flags: &[&str]| {
        given.values(flags).flat_map(|it| it.split(',')).map(str::trim).collect::<Vec<_>>()
    };

    let mut tools = BTreeSet::from(ACTING_TOOLS);
    select(&mut tools, strings(&user["defaultTools"]).collect());
    // A project's settings apply only once it is trusted, so they count only where they add a tool.
    let mut with_project = tools.clone();
    select(&mut with_project, strings(&project["defaultTools"]).collect());
    let mut restricted = user.is_string() || with_project.len() < ACTING_TOOLS.len();
    tools.extend(with_project);
    if given.has(&EMPTYING_FLAGS) {
        tools.clear();
    }
    select(&mut tools, listed(&SELECTING_FLAGS));
    tools.retain(|tool| !matches_any(&listed(&EXCLUDING_FLAGS), tool));

    let own = match () {
        () if tools.contains("bash") => Access::Bypass,
        () if tools.is_empty() => Access::ReadOnly,
        () => Access::Prompts,
    };
    let mut flags = tool_flags(given);
    restricted |= !flags.is_empty() || tools.len() < ACTING_TOOLS.len();
    // A user's extension may be what asks or refuses.
    let extensions = given.values(&["-e", "--extension"]).filter(|it| !it.ends_with("plugins/pi"));
    for extension in extensions {
        let path = invocation.folder.join(extension);
        let source = if path.exists() { path.display().to_string() } else { extension.into() };
        flags.extend(["--extension".into(), source]);
    }
    Permissions { restricted, flags, ..plugin_limit::apply(own, given, invocation) }
}

/// Applies a list of tools. Plain names replace the selection, and `+name` and `-name` change it.
fn select(tools: &mut BTreeSet<&str>, list: Vec<&str>) {
    let signed = |sign| list.iter().filter_map(|it| it.strip_prefix(sign)).collect::<Vec<_>>();
    let (added, removed) = (signed('+'), signed('-'));
    if added.len() + removed.len() < list.len() {
        tools.clear();
    }
    let is_named = |tool: &&str| matches_any(&list, tool) || added.contains(tool);
    tools.extend(ACTING_TOOLS.into_iter().filter(is_named));
    tools.retain(|tool| !removed.contains(tool));
}

fn matches_any(patterns: &[&str], tool: &str) -> bool {
    patterns.iter().any(|pattern| fast_glob::glob_match(pattern, tool))
}
