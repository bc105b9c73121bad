mod claude;
mod codex;
mod gemini;
mod plugins;

use std::fs;

use recado_core::Access::{self, Bypass, Prompts, ReadOnly};
use tempfile::TempDir;

use super::{Invocation, Permissions, mode_arguments};
use crate::{Plan, Profile, Program, Resume, Variables};

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";
const GUARD: &str = r#"default_permissions = "guard"
    [permissions.base]
    extends = ":workspace"
    filesystem = { "~/secret" = "deny", "/data" = "write" }
    [permissions.guard]
    extends = "base"
    filesystem = { ":workspace_roots" = { "**/*.env" = "none" } }"#;

/// A home folder with these files, and a project in it.
struct Machine(TempDir);

impl Machine {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("app")).unwrap();
        for (name, text) in files {
            let path = home.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text.replace("HOME", home.path().to_str().unwrap())).unwrap();
        }
        Self(home)
    }

    fn invoke<R>(&self, line: &str, then: impl FnOnce(Invocation<'_>) -> R) -> R {
        let arguments: Vec<_> =
            line.split('|').filter(|it| !it.is_empty()).map(String::from).collect();
        let variables = Variables::from([("HOME".into(), self.0.path().to_str().unwrap().into())]);
        let folder = &self.0.path().join("app");
        then(Invocation {
            arguments: &arguments,
            variables: &variables,
            folder,
            top: None,
            main: None,
        })
    }

    fn read(&self, program: Program, line: &str) -> Permissions {
        self.invoke(line, |invocation| program.read(invocation))
    }

    /// Whether the agent is forbidden to read each of these paths in the home folder.
    fn denies<const N: usize>(&self, program: Program, line: &str, paths: [&str; N]) -> [bool; N] {
        let is_denied = self.read(program, line).unreadable.matcher();
        paths.map(|path| is_denied(&self.0.path().join(path)))
    }

    /// The arguments that `{mode}` expands to, joined by `|`.
    fn flags(
        &self,
        program: Program,
        table: &str,
        plan: Plan,
        inherited: Option<&Permissions>,
    ) -> String {
        let profile = Profile::define(program.name(), table.parse().unwrap()).unwrap();
        let flags =
            self.invoke("", |invocation| mode_arguments(&profile, &plan, invocation, inherited));
        flags.join("|").replace(self.0.path().to_str().unwrap(), "HOME")
    }
}

fn delegate(access: Access, mode: Option<&str>) -> Plan {
    Plan { delegate: true, access: Some(access), mode: mode.map(Into::into), ..Plan::default() }
}

fn resumed(access: Access, mode: Option<&str>) -> Plan {
    Plan { delegate: false, resume: Some(Resume::default()), ..delegate(access, mode) }
}

fn default_mode(mode: &str) -> String {
    format!(
        "\u{feff}{{ // saved on Windows\r\n \"permissions\": {{\"defaultMode\": \"{mode}\"}}, }}"
    )
}

#[test]
fn a_command_line_gives_its_level() {
    let machine = Machine::with(&[]);
    for (program, line, access, restricted) in [
        (Program::Claude, "", Prompts, false),
        (Program::Claude, "--dangerously-skip-permissions", Bypass, false),
        (
            Program::Claude,
            "--permission-mode=bypassPermissions|--disallowedTools|Edit|Write",
            Bypass,
            true,
        ),
        (Program::Claude, "--allow-dangerously-skip-permissions", Prompts, false),
        (Program::Claude, "--|--dangerously-skip-permissions", Prompts, false),
        (Program::Claude, "--disallowedTools|Edit|Write", ReadOnly, false),
        (Program::Claude, "--disallowed-tools=Edit,Write Bash(git push *)", ReadOnly, true),
        (Program::Claude, "--disallowedTools|Edit", Prompts, true),
        (Program::Claude, "--tools|Read,Grep", ReadOnly, true),
        (Program::Codex, "", Prompts, false),
        (Program::Codex, "-a|never", Prompts, false),
        (Program::Codex, "-a|never|-s|read-only", ReadOnly, false),
        (Program::Codex, "-sread-only", ReadOnly, false),
        (Program::Codex, "-c|sandbox_mode=read-only", ReadOnly, false),
        (Program::Codex, "-c|default_permissions=\":read-only\"", ReadOnly, false),
        (Program::Codex, "--sandbox=danger-full-access", Bypass, false),
        (Program::Codex, "--yolo", Bypass, false),
        (Program::Codex, "-c|mcp_servers.db.enabled=false", Prompts, true),
        (Program::Gemini, "", Prompts, false),
        (Program::Gemini, "-y", Bypass, false),
        (Program::Gemini, "--policy|strict.toml", Prompts, true),
    ] {
        let found = machine.read(program, line);
        assert_eq!((found.access, found.restricted), (access, restricted), "{program:?} {line}");
        let line: Vec<_> = line.split('|').map(String::from).collect();
        assert_eq!(program.bypasses(&line), access == Bypass, "{program:?} {line:?}");
    }
}

#[test]
fn settings_give_their_level_in_each_agents_own_order() {
    let bypass = &*default_mode("bypassPermissions");
    let (read_only, full) = ("sandbox_mode = 'read-only'", "sandbox_mode = 'danger-full-access'");
    let untrusted = "[projects.'HOME/app']\ntrust_level = 'untrusted'";
    let rows: &[(_, &[(&str, &str)], _, _)] = &[
        (Program::Claude, &[(CLAUDE, bypass)], "", Bypass),
        (Program::Claude, &[(CLAUDE, bypass)], "--permission-mode|manual", Prompts),
        (Program::Claude, &[(CLAUDE, bypass)], "--setting-sources|project", Prompts),
        (Program::Claude, &[("app/.claude/settings.local.json", bypass)], "", Prompts),
        (
            Program::Claude,
            &[(CLAUDE, r#"{"permissions": {"deny": ["Write", "Edit"]}}"#)],
            "",
            ReadOnly,
        ),
        (Program::Codex, &[(CODEX, read_only)], "", ReadOnly),
        (Program::Codex, &[(CODEX, read_only)], "-s|workspace-write", Prompts),
        (
            Program::Codex,
            &[(CODEX, full), (".codex/safe.config.toml", read_only)],
            "-p|safe",
            ReadOnly,
        ),
        (Program::Codex, &[(CODEX, read_only), ("app/.codex/config.toml", full)], "", Bypass),
        (Program::Codex, &[(CODEX, untrusted), ("app/.codex/config.toml", full)], "", Prompts),
        (Program::Codex, &[(CODEX, GUARD)], "", Prompts),
    ];
    for &(program, files, line, access) in rows {
        assert_eq!(Machine::with(files).read(program, line).access, access, "{files:?} {line}");
    }
}

#[test]
fn denied_files_are_known_by_their_real_paths() {
    let rules = r#"{"permissions": {"deny": ["Read(.env.*)", "Read(./conf/keys)", "Read(~/vault/**)", "Edit(src)"]}}"#;
    let machine = Machine::with(&[
        (CLAUDE, rules),
        (CODEX, GUARD),
        ("safe/key", ""),
        ("app/.geminiignore", "# notes\r\n*.pem\r\n/dump/"),
    ]);
    std::os::unix::fs::symlink("safe", machine.0.path().join("vault")).unwrap();
    for (program, denied, allowed) in [
        (
            Program::Claude,
            ["app/web/.ENV.prod", "app/conf/keys/a", "safe/key"],
            ["app/src/a", "app/x/conf/keys"],
        ),
        (
            Program::Codex,
            ["secret", "secret/deep/a", "app/x/prod.env"],
            ["secrets", "other/prod.env"],
        ),
        (Program::Gemini, ["app/a.pem", "app/x/b.pem", "app/dump/a"], ["app/x/dump", "app/notes"]),
    ] {
        assert_eq!(machine.denies(program, "", denied), [true; 3], "{program:?}");
        assert_eq!(machine.denies(program, "", allowed), [false; 2], "{program:?}");
    }
}

#[test]
fn the_operators_own_launch_gets_only_what_the_profile_asks_for() {
    let machine = Machine::with(&[]);
    for program in Program::ALL {
        assert_eq!(machine.flags(program, "", Plan::default(), None), "");
        let asks = machine.read(program, "").access == Prompts;
        let flags = machine.flags(program, "class = 'prompts'", Plan::default(), None);
        assert_eq!(flags, if asks { "" } else { "--recado-access=prompts" });
    }
    let flags = |program, table| machine.flags(program, table, Plan::default(), None);
    assert_eq!(flags(Program::Claude, "mode = 'acceptEdits'"), "--permission-mode|acceptEdits");
    assert_eq!(flags(Program::Claude, "class = 'bypass'"), "--permission-mode|bypassPermissions");
    assert_eq!(flags(Program::Codex, "class = 'bypass'"), "--ask-for-approval|never");
    assert_eq!(flags(Program::Codex, "class = 'read-only'"), "--sandbox|read-only");
}

#[test]
fn claude_gets_the_narrowest_of_its_askers_mode_and_its_own() {
    let read_only = "--permission-mode|dontAsk|--disallowedTools=Edit,Write,NotebookEdit";
    for (own, plan, expected) in [
        ("auto", delegate(Prompts, None), "--permission-mode|manual"),
        ("auto", delegate(Prompts, Some("auto")), ""),
        ("auto", delegate(Prompts, Some("acceptEdits")), "--permission-mode|acceptEdits"),
        ("auto", delegate(Bypass, Some("bypassPermissions")), ""),
        ("manual", delegate(Prompts, Some("auto")), ""),
        ("plan", delegate(Prompts, None), ""),
        (
            "bypassPermissions",
            delegate(Prompts, Some("bypassPermissions")),
            "--permission-mode|manual",
        ),
        ("bypassPermissions", delegate(Bypass, None), ""),
        ("bypassPermissions", resumed(Prompts, None), "--permission-mode|manual"),
        ("auto", resumed(Prompts, Some("bypassPermissions")), "--permission-mode|manual"),
        ("auto", resumed(Prompts, Some("plan")), "--permission-mode|plan"),
        ("auto", delegate(ReadOnly, Some("auto")), read_only),
        ("auto", delegate(ReadOnly, Some("plan")), read_only),
    ] {
        let machine = Machine::with(&[(CLAUDE, &default_mode(own))]);
        assert_eq!(
            machine.flags(Program::Claude, "", plan.clone(), None),
            expected,
            "{own} {plan:?}"
        );
    }
    let machine = Machine::with(&[(
        CLAUDE,
        r#"{"permissions": {"allow": ["Bash(npm run *)", "WebFetch"]}}"#,
    )]);
    let flags = machine.flags(Program::Claude, "", delegate(ReadOnly, None), None);
    assert_eq!(flags, format!("{read_only}|--disallowedTools=Bash(npm run *)"));
}

#[test]
fn a_claude_delegate_cannot_read_in_its_askers_folder_what_its_asker_cannot() {
    let machine = Machine::with(&[(
        "app/.claude/settings.json",
        r#"{"permissions": {"deny": ["Read(.env)"]}}"#,
    )]);
    let asker = machine.read(Program::Claude, "--disallowedTools|WebFetch");
    let flags = machine.flags(Program::Claude, "", delegate(Prompts, Some("auto")), Some(&asker));
    let rules = ["WebFetch", "Read(.env)", "Read(/HOME/app/**/.env)"]
        .map(|it| format!("--disallowedTools={it}"));
    assert_eq!(flags, rules.join("|"));
}

#[test]
fn codex_gets_a_sandbox_flag_only_to_narrow_its_own() {
    for (own, plan, expected) in [
        ("workspace-write", delegate(Prompts, None), ""),
        ("workspace-write", delegate(Bypass, None), ""),
        ("workspace-write", delegate(ReadOnly, None), "--sandbox|read-only"),
        ("read-only", delegate(Prompts, None), ""),
        ("danger-full-access", delegate(Prompts, None), "--sandbox|workspace-write"),
        ("danger-full-access", resumed(ReadOnly, None), "--sandbox|read-only"),
    ] {
        let machine = Machine::with(&[(CODEX, &format!("sandbox_mode = '{own}'"))]);
        assert_eq!(
            machine.flags(Program::Codex, "", plan.clone(), None),
            expected,
            "{own} {plan:?}"
        );
    }
}

#[test]
fn a_codex_delegate_keeps_its_askers_denied_folders_at_any_level() {
    let asker = Machine::with(&[(CODEX, GUARD)]);
    let (inherited, plain) = (asker.read(Program::Codex, "-a|never"), Machine::with(&[]));
    for level in [Prompts, ReadOnly] {
        let flags = plain.flags(Program::Codex, "", delegate(level, None), Some(&inherited));
        let delegate = plain.read(Program::Codex, &flags);
        assert_eq!(
            (delegate.access, delegate.mode.as_deref()),
            (level, Some("bypassPermissions")),
            "{flags}"
        );
        let is_denied = delegate.unreadable.matcher();
        assert!(is_denied(&plain.0.path().join("secret")), "{flags}");
        assert!(is_denied(&asker.0.path().join("app/a.env")), "{flags}");
    }
}

#[test]
fn settings_that_do_not_parse_count_as_a_restriction() {
    for (program, file) in [
        (Program::Claude, CLAUDE),
        (Program::Codex, CODEX),
        (Program::Gemini, ".gemini/settings.json"),
    ] {
        assert!(!Machine::with(&[(file, "\n")]).read(program, "").restricted, "{file}");
        assert!(Machine::with(&[(file, "```\n{")]).read(program, "").restricted, "{file}");
    }
}

#[test]
fn codexs_requirements_are_a_restriction_where_they_allow_less_than_its_level() {
    let sandboxed = "allowed_sandbox_modes = ['read-only', 'workspace-write']";
    let asks = "allowed_approval_policies = ['on-request']";
    for (text, access, restricted) in [
        ("", Bypass, false),
        ("enforce_residency = 'us'", Bypass, false),
        ("[mcp_servers.recado]\nidentity = { command = 'recado-shim' }", Prompts, false),
        (sandboxed, Prompts, false),
        (sandboxed, Bypass, true),
        ("allowed_sandbox_modes = ['read-only']", Prompts, true),
        (asks, Prompts, false),
        (asks, Bypass, true),
        ("[permissions.filesystem]\ndeny_read = ['/data']", Prompts, true),
        ("[[rules.prefix_rules]]\ndecision = 'forbidden'", Prompts, true),
        ("features.shell_tool = false", Prompts, true),
        ("features.personality = false", Prompts, false),
        ("```\n{", Prompts, true),
    ] {
        assert_eq!(super::codex::requires_less(text, access), restricted, "{text} at {access}");
    }
}
