//! OpenCode's permission rules, which allow everything unless its settings say otherwise.

use std::path::{Path, PathBuf};

use recado_core::Access;
use serde_json::{Map, Value};

use super::denied_paths::DeniedPaths;
use super::invocation::{Invocation, parse_settings_json, read_settings_json, read_settings_text};
use super::model::Permissions;
use super::plugin_limit;
use crate::AgentArguments;

/// The project's settings, agents, plugins and tools.
pub const PROJECT_FILES: &[&str] = &[
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
    ".opencode/agent",
    ".opencode/agents",
    ".opencode/plugin",
    ".opencode/plugins",
    ".opencode/tool",
    ".opencode/tools",
];
const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/opencode"
} else {
    "/etc/opencode"
};
/// Approves every prompt.
pub const AUTO: &str = "--auto";

/// One rule. The last that matches a use of a tool decides.
struct Rule<'a> {
    /// A permission's name, in which `*` is a wildcard.
    name: &'a str,
    /// The commands or paths that the rule is for.
    pattern: &'a str,
    action: &'a str,
}

pub fn read(given: &AgentArguments<'_>, invocation: Invocation<'_>) -> Permissions {
    let projects = invocation.project_folders();
    let (settings, is_whole) = merged_settings(invocation, &projects);
    let agent = given.values(&["--agent"]).last();
    let rules = rules_of(&settings, agent);
    let own = access_of(&rules, given.has(&[AUTO]));
    let usual = access_of(&rules_of(&merged_settings(invocation, &[]).0, agent), false);

    let mut unreadable = DeniedPaths::default();
    let denied = rules.iter().filter(|it| it.action == "deny");
    unreadable.extend(denied.clone().filter(|it| it.name == "read").flat_map(|rule| {
        let pattern = rule.pattern.replace('*', "**");
        let under = |folder: &Path, pattern| DeniedPaths::under(folder, pattern);
        match pattern.strip_prefix("~/") {
            Some(rest) => vec![under(&invocation.home(), rest)],
            // In OpenCode's patterns, a wildcard also matches a slash.
            None => vec![
                under(Path::new("/"), &pattern.replace("**", "**/*")),
                under(Path::new("/"), &pattern),
                under(invocation.top.unwrap_or(invocation.folder), &pattern),
            ],
        }
    }));
    let mut limited = plugin_limit::apply(own, given, invocation);
    // The plugin makes the agent ask, and this flag answers.
    if given.has(&[AUTO]) && limited.access == Access::Prompts {
        limited.access = own;
    }
    Permissions {
        restricted: denied.count() > 0
            || !is_whole
            || has_markdown_rules(invocation, &projects, chosen_agent(&settings, agent)),
        flags: given.options(&["--agent"]),
        unreadable,
        bypass_by_default: usual == Access::Bypass,
        ..limited
    }
}

/// The user's own folder of OpenCode settings.
fn user_folder(invocation: Invocation<'_>) -> PathBuf {
    invocation.path("XDG_CONFIG_HOME").unwrap_or(invocation.home().join(".config")).join("opencode")
}

/// The name of the agent that was `named`, or else of the default one.
fn chosen_agent<'a>(settings: &'a Value, named: Option<&'a str>) -> &'a str {
    named.or(settings["default_agent"].as_str()).unwrap_or("build")
}

/// Whether a Markdown file gives the agent rules in its front matter. They are YAML and are not
/// parsed, so any rule counts as a restriction.
fn has_markdown_rules(invocation: Invocation<'_>, projects: &[&Path], agent: &str) -> bool {
    let has_rules = |path: PathBuf| {
        let text = read_settings_text(&path);
        let mut lines = text.lines().map(str::trim_end);
        lines.next() == Some("---")
            && lines
                .take_while(|line| *line != "---")
                .any(|line| line.starts_with("permission:") || line.starts_with("tools:"))
    };
    [user_folder(invocation), invocation.home().join(".opencode")]
        .into_iter()
        .chain(projects.iter().map(|it| it.join(".opencode")))
        .chain(invocation.path("OPENCODE_CONFIG_DIR"))
        .flat_map(|folder| ["agent", "agents"].map(|it| folder.join(format!("{it}/{agent}.md"))))
        .any(has_rules)
}

/// The settings of all sources, merged in OpenCode's order, and whether each of them parsed.
fn merged_settings(invocation: Invocation<'_>, projects: &[&Path]) -> (Value, bool) {
    let user = user_folder(invocation);
    let in_folder = |folder: PathBuf| FILES.map(|name| folder.join(name));
    let folders = projects.iter().map(PathBuf::from);
    let folders = folders
        .chain(projects.iter().rev().map(|it| it.join(".opencode")))
        .chain([invocation.home().join(".opencode")])
        .chain(invocation.path("OPENCODE_CONFIG_DIR"));
    let files = [user.join("config.json")]
        .into_iter()
        .chain(in_folder(user))
        .chain(invocation.path("OPENCODE_CONFIG"))
        .chain(folders.flat_map(in_folder));
    let variable = |name| invocation.variables.get(name).map(|text| parse_settings_json(text));
    let sources = files
        .map(|it| read_settings_json(&it))
        .chain(variable("OPENCODE_CONFIG_CONTENT"))
        .chain(in_folder(MANAGED_FOLDER.into()).map(|it| read_settings_json(&it)))
        .chain(variable("OPENCODE_PERMISSION").map(|it| serde_json::json!({"permission": it})));
    let (mut settings, mut is_whole) = (Map::new().into(), true);
    for source in sources {
        is_whole &= !source.is_string();
        if source.is_object() {
            crate::merge_json(&mut settings, source);
        }
    }
    (settings, is_whole)
}

/// The rules of the named agent, or else of the default one, in order.
fn rules_of<'a>(settings: &'a Value, agent: Option<&str>) -> Vec<Rule<'a>> {
    let agent = chosen_agent(settings, agent);
    let mut rules = Vec::new();
    if agent == "plan" {
        rules.push(Rule { name: "edit", pattern: "*", action: "deny" });
    }
    for holder in [settings, &settings["agent"][agent]] {
        let switched_off = entries(&holder["tools"]).into_iter().filter(|it| *it.1 == false);
        rules.extend(switched_off.map(|(name, _)| {
            let name = if matches!(name, "write" | "patch") { "edit" } else { name };
            Rule { name, pattern: "*", action: "deny" }
        }));
        for (name, patterns) in entries(&holder["permission"]) {
            rules.extend(entries(patterns).into_iter().map(|(pattern, action)| Rule {
                name,
                pattern,
                action: action.as_str().unwrap_or_default(),
            }));
        }
    }
    rules
}

/// The entries of a table of rules. A bare action is one for everything.
fn entries(rules: &Value) -> Vec<(&str, &Value)> {
    match rules {
        Value::Object(table) => table.iter().map(|(key, value)| (&**key, value)).collect(),
        Value::String(_) => vec![("*", rules)],
        _ => Vec::new(),
    }
}

/// The level that these rules give, by what they say of a command or a path that none of them names.
fn access_of(rules: &[Rule], approves_all: bool) -> Access {
    let action = |tool: &str| {
        let is_general = |it: &&Rule| it.pattern.chars().all(|it| "*? ".contains(it));
        let found =
            rules.iter().filter(is_general).rfind(|it| fast_glob::glob_match(it.name, tool));
        found.map_or(
            "allow",
            |it| if it.action == "ask" && approves_all { "allow" } else { it.action },
        )
    };
    match (action("bash"), action("edit")) {
        ("allow", _) => Access::Bypass,
        (_, "deny") => Access::ReadOnly,
        _ => Access::Prompts,
    }
}
