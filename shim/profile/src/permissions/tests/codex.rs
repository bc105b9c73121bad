//! Codex's permission profiles, approvals and `-c` settings.

use super::*;
use crate::Program::Codex;

fn with_profile(profile: &str) -> Machine {
    Machine::with(&[(CODEX, &format!("default_permissions = 'own'\n[permissions.own]\n{profile}"))])
}

#[test]
fn a_profile_gives_the_wider_of_its_base_and_its_own_rules() {
    for (profile, access, restricted) in [
        ("", ReadOnly, false),
        ("filesystem = { '/data' = 'read' }", ReadOnly, false),
        ("filesystem = { '/data' = 'write' }", Prompts, false),
        ("filesystem = { ':workspace_roots' = { '.' = 'write' } }", Prompts, false),
        ("extends = ':read-only'\nfilesystem = { '/data' = 'write' }", Prompts, false),
        ("extends = ':danger-full-access'", Bypass, false),
        ("extends = ':workspace'\nfilesystem = { '/data' = 'deny' }", Prompts, true),
        ("extends = ':workspace'\nfilesystem = { ':tmpdir' = 'deny' }", Prompts, false),
    ] {
        let found = with_profile(profile).read(Codex, "");
        assert_eq!((found.access, found.restricted), (access, restricted), "{profile}");
    }
}

#[test]
fn a_narrowed_profile_changes_only_what_is_too_wide() {
    let rules = "filesystem = { '/a' = 'deny', '/b' = 'write' }";
    let machine = with_profile(&format!("extends = ':danger-full-access'\n{rules}"));
    let flags = |access| machine.flags(Codex, "", delegate(access, None), None);
    let narrowed = |base, b| {
        let rules = format!(r#"filesystem = {{ "/a" = "deny", "/b" = "{b}" }}"#);
        let profile = format!(r#"permissions.recado={{ extends = "{base}", {rules} }}"#);
        format!(r#"-c|{profile}|-c|default_permissions="recado""#)
    };
    assert_eq!(flags(Bypass), "");
    assert_eq!(flags(Prompts), narrowed(":workspace", "write"));
    assert_eq!(flags(ReadOnly), narrowed(":read-only", "read"));
    assert_eq!(with_profile(rules).flags(Codex, "", delegate(Prompts, None), None), "");
}

#[test]
fn a_delegate_inherits_what_limits_its_asker_and_nothing_else() {
    for (line, flags, restricted) in [
        ("-c|model=small", "", false),
        ("-c|web_search=cached", "-c|web_search=cached", false),
        ("-c|mcp_servers.db.enabled=true", "-c|mcp_servers.db.enabled=true", false),
        ("--disable|shell_tool", "--disable|shell_tool", true),
        ("--disable|personality", "--disable|personality", false),
        ("-a|untrusted", r#"-c|approval_policy="untrusted""#, false),
        ("--yolo", "", false),
    ] {
        let found = Machine::with(&[]).read(Codex, line);
        assert_eq!((&*found.flags.join("|"), found.restricted), (flags, restricted), "{line}");
    }
}

#[test]
fn inherited_flags_come_with_the_sandbox_named() {
    let machine = Machine::with(&[]);
    let asker = machine.read(Codex, "-p|wide");
    let flags = machine.flags(Codex, "", delegate(Prompts, None), Some(&asker));
    assert_eq!(flags, "-p|wide|--sandbox|workspace-write");
}

#[test]
fn it_asks_in_an_untrusted_project_unless_a_policy_is_named() {
    let machine = Machine::with(&[(CODEX, "[projects.'HOME/app']\ntrust_level = 'untrusted'")]);
    assert_eq!(machine.read(Codex, "-s|danger-full-access").access, Prompts);
    assert_eq!(machine.read(Codex, "-s|danger-full-access|-a|on-request").access, Bypass);
}

#[test]
fn a_profiles_mode_is_used_only_within_the_delegates_access() {
    let flags = |plan| Machine::with(&[]).flags(Codex, "class = 'bypass'", plan, None);
    assert_eq!(flags(delegate(Bypass, None)), "--ask-for-approval|never");
    assert_eq!(flags(delegate(Prompts, None)), "");
}
