//! Gemini CLI's modes, policies and tool settings.

use super::*;
use crate::Program::Gemini;

const SETTINGS: &str = ".gemini/settings.json";

#[test]
fn settings_choose_any_mode_but_the_widest() {
    for (set, line, mode) in [
        ("auto_edit", "", "auto_edit"),
        ("auto_edit", "--approval-mode|plan", "plan"),
        ("yolo", "", "default"),
    ] {
        let settings = format!(r#"{{"general": {{"defaultApprovalMode": "{set}"}}}}"#);
        let found = Machine::with(&[(SETTINGS, &settings)]).read(Gemini, line);
        assert_eq!((found.access, found.mode.as_deref()), (Prompts, Some(mode)), "{set} {line}");
    }
}

#[test]
fn a_list_of_tools_or_a_denying_policy_is_a_restriction() {
    for (file, text, restricted) in [
        (SETTINGS, r#"{"tools": {"core": ["read_file"]}}"#, true),
        ("app/.gemini/settings.json", r#"{"tools": {"exclude": ["web_fetch"]}}"#, true),
        (SETTINGS, r#"{"tools": {"exclude": []}}"#, false),
        (".gemini/policies/mine.toml", "[[rule]]\ndecision = \"deny\"", true),
        (".gemini/policies/mine.toml", "[[rule]]\ndecision = 'deny'", true),
        (".gemini/policies/mine.toml", "[[rule]]\ndecision = \"allow\"", false),
    ] {
        assert_eq!(
            Machine::with(&[(file, text)]).read(Gemini, "").restricted,
            restricted,
            "{text}"
        );
    }
}

#[test]
fn a_delegate_finds_its_askers_policy_from_any_folder() {
    let machine = Machine::with(&[]);
    let asker = machine.read(Gemini, "--policy|strict.toml|-e|none");
    let flags = machine.flags(Gemini, "", delegate(Prompts, None), Some(&asker));
    assert_eq!(flags, "-e|none|--policy=HOME/app/strict.toml");
}

#[test]
fn a_comment_in_the_ignore_file_denies_nothing() {
    let machine = Machine::with(&[("app/.geminiignore", "#a\n!b\n\nc\n")]);
    let denied = machine.denies(Gemini, "", ["app/#a", "app/!b", "app/c", "app/d"]);
    assert_eq!(denied, [false, false, true, false]);
}
