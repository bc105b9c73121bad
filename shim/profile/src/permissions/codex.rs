//! Codex's sandbox, its permission profiles, and when it asks for approval.

use std::path::{Path, PathBuf};

use recado_core::Access;
use toml::{Table, Value};

use super::denied_paths::DeniedPaths;
use super::invocation::{Invocation, read_settings_text};
use super::model::{Permissions, Sandbox};
use crate::{AgentArguments, overlay};

pub const PROJECT_FILE: &str = ".codex/config.toml";
const SYSTEM_FILE: &str = "/etc/codex/config.toml";
const MANAGED_FILE: &str = "/etc/codex/managed_config.toml";
const REQUIREMENTS_FILE: &str = "/etc/codex/requirements.toml";
/// The keys of that file whose limits no access level expresses.
const LIMITING_REQUIREMENTS: [&str; 7] = [
    "allowed_permission_profiles",
    "allowed_web_search_modes",
    "experimental_network",
    "network_proxy",
    "permissions",
    "remote_sandbox_config",
    "rules",
];
/// The only key of the placeholder layer for a file that does not parse.
const UNPARSED: &str = "unparsed";
/// Each access level, with its `sandbox_mode` and its built-in permission profile.
const SANDBOXES: [(Access, &str, &str); 3] = [
    (Access::ReadOnly, "read-only", ":read-only"),
    (Access::Prompts, "workspace-write", ":workspace"),
    (Access::Bypass, "danger-full-access", ":danger-full-access"),
];
const YOLO: [&str; 2] = ["--yolo", "--dangerously-bypass-approvals-and-sandbox"];
/// The longest chain of profiles extending each other that is followed.
const EXTENDS: usize = 16;
/// The prefixes of the `-c` keys that a delegate inherits from its asker.
const CARRIED_KEYS: [&str; 6] = [
    "features",
    "projects",
    "sandbox_workspace_write",
    "shell_environment_policy",
    "tools",
    "web_search",
];
/// The suffixes of keys that disable a tool.
const TOOL_KEYS: [&str; 4] = [".enabled", ".enabled_tools", ".disabled_tools", "shell_tool"];

pub fn sandbox_flag(given: &AgentArguments<'_>) -> Option<Access> {
    if given.has(&YOLO) {
        return Some(Access::Bypass);
    }
    let flag = given.values(&["-s", "--sandbox"]).last().and_then(level_named);
    let key = || overrides(given).get("sandbox_mode")?.as_str().and_then(level_named);
    flag.or(given.has(&["--approve-for-me"]).then_some(Access::Prompts)).or_else(key)
}

pub fn read(given: &AgentArguments<'_>, invocation: Invocation<'_>) -> Permissions {
    let (layers, untrusted) = layers(given, invocation);
    let mut merged = Table::new();
    layers.iter().for_each(|layer| overlay(&mut merged, layer.clone()));

    // The two keys compete, and the highest layer that has either one wins.
    let named = layers
        .iter()
        .rev()
        .find_map(|layer| layer.get("default_permissions").or(layer.get("sandbox_mode"))?.as_str());
    let mut sandbox = match (sandbox_flag(given).or(named.and_then(level_named)), named) {
        (Some(level), _) => Sandbox::Level(level),
        (None, Some(name)) => Sandbox::Profile(profile_named(name, &merged)),
        (None, None) => Sandbox::Level(Access::Prompts),
    };
    let unreadable = sandbox.anchor_denials(invocation);

    let flag = given.values(&["-a", "--ask-for-approval"]).last();
    let flag = flag.or(given.has(&YOLO).then_some("never")).map(Value::from);
    let approval = flag.or(merged.remove("approval_policy"));
    let asks_first = untrusted && approval.is_none();
    let access = sandbox.level().min(if asks_first { Access::Prompts } else { Access::Bypass });
    let never_asks = approval.as_ref().and_then(Value::as_str) == Some("never");

    let mut flags = given.options(&["-p", "--profile", "--disable"]);
    let mut restricted = !unreadable.is_empty()
        || merged.contains_key(UNPARSED)
        || requires_less(&read_settings_text(REQUIREMENTS_FILE.as_ref()), access)
        || given.values(&["--disable"]).any(takes_a_tool);
    for setting in given.values(&["-c", "--config"]) {
        let key = setting.split('=').next().unwrap_or_default().trim();
        restricted |= takes_a_tool(key) && !setting.ends_with("true");
        if takes_a_tool(key) || CARRIED_KEYS.iter().any(|it| key.starts_with(it)) {
            flags.extend(["-c".to_owned(), setting.to_owned()]);
        }
    }
    if let Some(approval) = approval.filter(|_| access < Access::Bypass) {
        flags.extend(["-c".to_owned(), format!("approval_policy={approval}")]);
    }
    // Codex's hooks report only whether it asks for approval, whatever its sandbox is.
    let mode = Some(if never_asks { "bypassPermissions" } else { "default" }.to_owned());
    Permissions {
        bypass_by_default: false,
        program: None,
        access,
        mode,
        restricted,
        flags,
        unreadable,
        sandbox: Some(sandbox),
    }
}

/// Whether an administrator's `requirements.toml` allows Codex less than `access` does. A file that
/// does not parse counts as doing so.
pub fn requires_less(requirements: &str, access: Access) -> bool {
    let Ok(required) = requirements.parse::<Table>() else { return true };
    let forbids = |key: &str, choice: &str| {
        let allowed = required.get(key).and_then(Value::as_array);
        allowed.is_some_and(|list| list.iter().all(|it| it.as_str() != Some(choice)))
    };
    let mut features = required.get("features").and_then(Value::as_table).into_iter().flatten();
    LIMITING_REQUIREMENTS.iter().any(|key| required.contains_key(*key))
        || forbids("allowed_sandbox_modes", names_of(access).0)
        // Below `bypass`, a delegate of another program asks before it acts anyway.
        || access == Access::Bypass && forbids("allowed_approval_policies", "never")
        || features.any(|(name, value)| takes_a_tool(name) && value.as_bool() == Some(false))
}

/// The flags that limit an agent whose permissions are `own` to `ceiling` and to what it inherits.
pub fn limit(own: &Permissions, inherited: Option<&Permissions>, ceiling: Access) -> Vec<String> {
    let level = ceiling.min(own.access);
    // `--sandbox` would replace a profile, and so lose the folders that the profile denies.
    let profile = inherited.into_iter().chain([own]).find_map(|it| match &it.sandbox {
        Some(Sandbox::Profile(profile)) => Some(profile.clone()),
        _ => None,
    });
    let sandbox = profile.map_or(Sandbox::Level(level), |it| Sandbox::Profile(it).within(level));
    let mut flags = inherited.map(|it| it.flags.clone()).unwrap_or_default();
    // An inherited `--profile` may name another sandbox.
    if own.sandbox.as_ref() != Some(&sandbox) || !flags.is_empty() {
        flags.extend(sandbox.flags());
    }
    flags
}

impl Sandbox {
    fn level(&self) -> Access {
        match self {
            Self::Level(level) => *level,
            Self::Profile(profile) => {
                let base = profile.get("extends").and_then(Value::as_str).and_then(level_named);
                let writes = profile.get("filesystem").is_some_and(grants_writing);
                let own = if writes { Access::Prompts } else { Access::ReadOnly };
                base.map_or(own, |base| base.max(own))
            }
        }
    }

    /// Narrows the sandbox to at most `level`.
    fn within(mut self, level: Access) -> Self {
        let is_wider = self.level() > level;
        if let (Self::Profile(profile), true) = (&mut self, is_wider) {
            profile.insert("extends".into(), names_of(level).1.into());
            if let Some(rules) = profile.get_mut("filesystem").filter(|_| level == Access::ReadOnly)
            {
                revoke_writing(rules);
            }
        }
        self
    }

    fn flags(&self) -> Vec<String> {
        match self {
            Self::Level(level) => vec!["--sandbox".into(), names_of(*level).0.into()],
            Self::Profile(profile) => {
                let definition = format!("permissions.recado={}", Value::Table(profile.clone()));
                ["-c", &definition, "-c", r#"default_permissions="recado""#]
                    .map(String::from)
                    .into()
            }
        }
    }

    /// Returns the paths that the sandbox denies. Paths relative to the workspace are also added to
    /// it as absolute paths, so that they still apply to a delegate in another folder.
    fn anchor_denials(&mut self, invocation: Invocation<'_>) -> DeniedPaths {
        let mut unreadable = DeniedPaths::default();
        let Self::Profile(profile) = self else { return unreadable };
        let Some(Value::Table(rules)) = profile.get_mut("filesystem") else { return unreadable };
        let is_denial = |access: &Value| matches!(access.as_str(), Some("deny" | "none"));
        for (path, rule) in rules.clone() {
            let is_workspace = matches!(&*path, ":workspace_roots" | ":project_roots");
            let base = match path.strip_prefix("~/") {
                _ if is_workspace => invocation.folder.to_owned(),
                Some(rest) => invocation.home().join(rest),
                None if path.starts_with('/') => PathBuf::from(&path),
                None => continue,
            };
            unreadable.extend(is_denial(&rule).then(|| base.to_string_lossy().into_owned()));
            for (inner, access) in
                rule.as_table().into_iter().flatten().filter(|it| is_denial(it.1))
            {
                unreadable.extend([DeniedPaths::under(&base, inner)]);
                if is_workspace {
                    rules.insert(base.join(inner).to_string_lossy().into_owned(), access.clone());
                }
            }
        }
        unreadable
    }
}

/// Codex's layers of settings, lowest first, and whether the user has marked the project as
/// untrusted.
fn layers(given: &AgentArguments<'_>, invocation: Invocation<'_>) -> (Vec<Table>, bool) {
    let unparsed = |_| Table::from_iter([(UNPARSED.into(), true.into())]);
    let file = |path: &Path| read_settings_text(path).parse::<Table>().unwrap_or_else(unparsed);
    let own = invocation.path("CODEX_HOME").unwrap_or(invocation.home().join(".codex"));
    let mut layers = vec![file(SYSTEM_FILE.as_ref()), file(&own.join("config.toml"))];
    let profile = given.values(&["-p", "--profile"]).last();
    layers.extend(profile.map(|name| file(&own.join(format!("{name}.config.toml")))));

    let overrides = overrides(given);
    let trust_in = |folder: &Path| {
        let mut settings = layers.iter().chain([&overrides]).rev();
        settings
            .find_map(|it| it.get("projects")?.get(folder.to_str()?)?.get("trust_level")?.as_str())
    };
    let mut folders =
        [Some(invocation.folder), invocation.top, invocation.main].into_iter().flatten();
    let untrusted = folders.find_map(trust_in) == Some("untrusted");
    if !untrusted {
        let files = invocation.project_folders().into_iter().map(|it| it.join(PROJECT_FILE));
        // In the home folder this path is the user's own settings file, which `CODEX_HOME` may have
        // replaced.
        let user_file = invocation.home().join(PROJECT_FILE);
        layers.extend(files.filter(|path| *path != user_file).map(|path| file(&path)));
    }
    layers.extend([overrides, file(MANAGED_FILE.as_ref())]);
    (layers, untrusted)
}

/// The settings given by `-c KEY=VALUE`. A value that is not valid TOML is a string.
fn overrides(given: &AgentArguments<'_>) -> Table {
    let mut merged = Table::new();
    for (key, value) in given.values(&["-c", "--config"]).filter_map(|it| it.split_once('=')) {
        let as_string = |_| format!("{key}={}", Value::from(value.trim())).parse();
        overlay(
            &mut merged,
            format!("{key}={value}").parse().or_else(as_string).unwrap_or_default(),
        );
    }
    merged
}

/// A user-defined profile, merged with the user-defined profiles that it extends.
fn profile_named(name: &str, settings: &Table) -> Table {
    let named = |name: &str| settings.get("permissions")?.get(name)?.as_table();
    let chain = std::iter::successors(named(name), |it| named(it.get("extends")?.as_str()?));
    let mut merged = Table::new();
    for mut profile in chain.take(EXTENDS).cloned() {
        // The merged profile extends whatever the last one in the chain extends.
        merged.remove("extends");
        overlay(&mut profile, merged);
        merged = profile;
    }
    merged
}

/// The access level of a `sandbox_mode`, or of a built-in permission profile.
pub fn level_named(name: &str) -> Option<Access> {
    SANDBOXES.iter().find(|&&(_, mode, profile)| name == mode || name == profile).map(|it| it.0)
}

fn names_of(level: Access) -> (&'static str, &'static str) {
    let (_, mode, profile) = SANDBOXES[level as usize];
    (mode, profile)
}

fn takes_a_tool(key: &str) -> bool {
    TOOL_KEYS.iter().any(|ending| key.ends_with(ending))
}

fn grants_writing(rule: &Value) -> bool {
    rule.as_str() == Some("write")
        || rule.as_table().is_some_and(|it| it.values().any(grants_writing))
}

fn revoke_writing(rule: &mut Value) {
    match rule {
        Value::Table(rules) => rules.iter_mut().for_each(|(_, rule)| revoke_writing(rule)),
        _ if grants_writing(rule) => *rule = "read".into(),
        _ => {}
    }
}
