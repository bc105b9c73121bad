//! Claude Code's tools, rules and sources of settings.

use super::*;
use crate::Program::Claude;
use crate::permissions::{holds_only_approvals, without_approvals};

const PROJECT: &str = "app/.claude/settings.json";
const LOCAL: &str = "app/.claude/settings.local.json";

fn denying(rule: &str) -> String {
    format!(r#"{{"permissions": {{"deny": ["{rule}"]}}}}"#)
}

#[test]
fn it_is_read_only_when_neither_writing_tool_is_offered() {
    for (line, access) in [
        ("--tools|default", Prompts),
        ("--tools|Read,Edit", Prompts),
        ("--tools|Write", Prompts),
        ("--tools|Read,Edit|--disallowedTools|Edit", ReadOnly),
    ] {
        let found = Machine::with(&[]).read(Claude, line);
        assert_eq!((found.access, found.restricted), (access, true), "{line}");
    }
}

#[test]
fn only_the_chosen_sources_are_read() {
    let files = [(CLAUDE, "Read(~/a)"), (PROJECT, "Read(~/b)"), (LOCAL, "Read(~/c)")];
    let files = files.map(|(file, rule)| (file, denying(rule)));
    let machine = Machine::with(&files.each_ref().map(|(file, text)| (*file, &**text)));
    for (line, denied) in [
        ("", [true, true, true]),
        ("--setting-sources|user, local", [true, false, true]),
        ("--setting-sources=project", [false, true, false]),
        ("--restricted", [false, false, false]),
        ("--restricted|--settings|.claude/settings.json", [false, true, false]),
        (&format!("--restricted|--settings|{}", denying("Read(~/c)")), [false, false, true]),
        ("--restricted|--disallowedTools|Read", [true, true, true]),
    ] {
        assert_eq!(machine.denies(Claude, line, ["a", "b", "c"]), denied, "{line}");
    }
}

#[test]
fn a_projects_settings_can_choose_a_mode_that_asks() {
    for (named, mode) in [("plan", "plan"), ("manual", "default"), ("bypassPermissions", "auto")] {
        let found = Machine::with(&[(PROJECT, &default_mode(named))]).read(Claude, "");
        assert_eq!(found.mode.as_deref(), Some(mode));
    }
}

#[test]
fn a_delegate_is_not_given_the_users_rules_again() {
    let flags = |file| Machine::with(&[(file, &denying("WebFetch"))]).read(Claude, "").flags;
    assert_eq!(flags(CLAUDE), [""; 0]);
    assert_eq!(flags(PROJECT), ["--disallowedTools=WebFetch"]);
}

#[test]
fn a_read_only_delegate_loses_a_shell_that_its_sandbox_approves() {
    let machine = Machine::with(&[(CLAUDE, r#"{"sandbox": {"enabled": true}}"#)]);
    let flags = |plan| machine.flags(Claude, "", plan, None);
    assert!(flags(delegate(ReadOnly, None)).ends_with("|--disallowedTools=Bash"));
    assert!(!flags(delegate(Prompts, None)).contains("Bash"));
    assert!(!flags(resumed(ReadOnly, None)).contains("Bash"));
}

#[test]
fn a_rule_that_is_added_while_it_runs_counts_once() {
    let mut permissions = Machine::with(&[]).read(Claude, "--disallowedTools=WebSearch");
    let rules = r#"{"permissions": {"deny": ["WebSearch", "Read"]}}"#;
    Machine::with(&[(PROJECT, rules)]).invoke("", |it| permissions.add_current_rules(it));
    assert_eq!(permissions.flags, ["--disallowedTools=WebSearch", "--disallowedTools=Read"]);
    assert!(!permissions.unreadable.is_empty());

    Machine::with(&[]).invoke("", |it| permissions.add_current_rules(it));
    assert!(permissions.restricted, "a rule that was removed again still counts");
}

#[test]
fn its_rules_do_not_restrict_another_running_program() {
    let machine = Machine::with(&[(PROJECT, &denying("WebFetch"))]);
    for program in [Claude, Program::Codex] {
        let mut permissions = Machine::with(&[]).read(program, "");
        machine.invoke("", |it| permissions.add_current_rules(it));
        assert_eq!(permissions.restricted, program == Claude);
    }
}

#[test]
fn only_the_local_file_with_nothing_that_runs_holds_only_approvals() {
    let approvals = r#"{"$schema": "", "permissions": {}, "enabledMcpjsonServers": [],
        "enableAllProjectMcpServers": true}"#;
    for (file, text, expected) in [
        (LOCAL, approvals, true),
        (PROJECT, approvals, false),
        (LOCAL, r#"{"permissions": {}, "hooks": {}}"#, false),
        (LOCAL, "{", false),
    ] {
        let machine = Machine::with(&[(file, text)]);
        assert_eq!(holds_only_approvals(&machine.0.path().join(file)), expected, "{file} {text}");
    }
}

#[test]
fn ignoring_the_approvals_keeps_the_denials() {
    let flags = Machine::with(&[(LOCAL, &denying("WebFetch"))]).invoke("", without_approvals);
    assert_eq!(flags, ["--disallowedTools=WebFetch", "--setting-sources=user,project"]);
}
