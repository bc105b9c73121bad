//! OpenCode, Pi and Copilot CLI.

use super::*;
use crate::Program::{Copilot, Opencode, Pi};

const OPENCODE: &str = ".config/opencode/opencode.json";
const PI: &str = ".pi/agent/settings.json";
const COPILOT: &str = ".copilot/settings.json";

#[test]
fn opencode_has_what_its_last_matching_rule_gives() {
    for (settings, line, access, restricted) in [
        ("", "", Bypass, false),
        (r#"{"permission":"ask"}"#, "", Prompts, false),
        (r#"{"permission":"ask"}"#, "--auto", Bypass, false),
        (r#"{"permission":{"edit":"ask"}}"#, "", Bypass, false),
        (r#"{"permission":{"bash":{"*":"ask","git *":"allow"}}}"#, "", Prompts, false),
        (r#"{"permission":{"bash":"ask","*":"allow"}}"#, "", Bypass, false),
        (r#"{"permission":{"bash":{"rm *":"deny"}}}"#, "", Bypass, true),
        (
            r#"{"permission":"ask","agent":{"build":{"permission":{"bash":"allow"}}}}"#,
            "",
            Bypass,
            false,
        ),
        (r#"{"tools":{"bash":false,"write":false}}"#, "", ReadOnly, true),
        (
            "\u{feff}{\"permission\":{\"bash\":\"ask\",}} // Mine.\r\n",
            "--agent|plan",
            ReadOnly,
            true,
        ),
        // The plan agent edits nothing itself, but runs any command.
        ("", "--agent=plan", Bypass, true),
        ("{\"permission\":", "", Bypass, true),
        ("", "--recado-access=prompts", Prompts, false),
        ("", "--recado-access=prompts|--auto", Bypass, false),
        ("", "--recado-access=read-only", ReadOnly, false),
    ] {
        let found = Machine::with(&[(OPENCODE, settings)]).read(Opencode, line);
        assert_eq!((found.access, found.restricted), (access, restricted), "{settings} {line}");
    }
}

#[test]
fn rules_in_the_chosen_opencode_agents_markdown_count_as_a_restriction() {
    let denies = "---\ndescription: Reviews\npermission:\n  edit: deny\n---\nReview the code.\n";
    let no_shell = "---\r\ntools:\r\n  bash: false\r\n---\r\n";
    let no_rules = "---\ndescription: Has tools: all\n---\ntools: any that you like\n";
    for (file, text, line, restricted) in [
        ("app/.opencode/agents/review.md", denies, "--agent|review", true),
        ("app/.opencode/agents/review.md", denies, "", false),
        ("app/.opencode/agent/build.md", denies, "", true),
        (".config/opencode/agent/review.md", no_shell, "--agent=review", true),
        (".config/opencode/agents/review.md", no_rules, "--agent=review", false),
    ] {
        let found = Machine::with(&[(file, text)]).read(Opencode, line);
        assert_eq!(found.restricted, restricted, "{file} {line}");
    }
}

#[test]
fn a_projects_file_cannot_make_bypass_opencodes_default() {
    let project = ("app/opencode.jsonc", r#"{"permission":{"bash":"allow"}}"#);
    let found = Machine::with(&[(OPENCODE, r#"{"permission":{"bash":"ask"}}"#), project])
        .read(Opencode, "");
    assert_eq!((found.access, found.bypass_by_default), (Bypass, false));
    assert!(Machine::with(&[project]).read(Opencode, "").bypass_by_default);
}

#[test]
fn the_files_that_opencode_may_not_read_are_known() {
    let rules = r#"{"permission":{"read":{"*.env":"deny","~/vault/*":"deny","plans/*":"deny"}}}"#;
    let machine = Machine::with(&[(OPENCODE, rules)]);
    let denied = ["app/api/prod.env", "vault/a/b", "app/plans/2027", "app/README"];
    assert_eq!(machine.denies(Opencode, "", denied), [true, true, true, false]);
}

#[test]
fn pi_has_what_its_tools_give() {
    for (settings, line, access, restricted) in [
        ("", "", Bypass, false),
        ("", "--tools|read,grep", ReadOnly, true),
        ("", "-t|+grep", Bypass, true),
        ("", "-xt|bash", Prompts, true),
        ("", "--exclude-tools|*", ReadOnly, true),
        ("", "-nbt", ReadOnly, true),
        (r#"{"defaultTools":["read"]}"#, "", ReadOnly, true),
        (r#"{"defaultTools":["-bash"]}"#, "", Prompts, true),
        (r#"{"defaultTools":["read"]}"#, "--tools|read,bash", Bypass, true),
        ("", "--recado-access=prompts", Prompts, false),
    ] {
        let found = Machine::with(&[(PI, settings)]).read(Pi, line);
        assert_eq!((found.access, found.restricted), (access, restricted), "{settings} {line}");
    }
    // Pi may not trust the project, and would then have its shell.
    let project = Machine::with(&[("app/.pi/settings.json", r#"{"defaultTools":["read"]}"#)]);
    assert_eq!(project.read(Pi, "").access, Bypass);
}

#[test]
fn copilot_asks_unless_it_is_told_to_allow_all() {
    let allow_all = r#"{"defaultPermissionMode":"allow-all"}"#;
    for (settings, line, access, restricted) in [
        ("", "", Prompts, false),
        ("", "--yolo", Bypass, false),
        ("", "--recado-allow-all= Yes", Bypass, false),
        (allow_all, "", Bypass, false),
        (allow_all, "--deny-tool|shell(git push)", Bypass, true),
        (allow_all, "--deny-tool|write", Bypass, true),
        (allow_all, "--deny-tool|write|shell", ReadOnly, true),
        (r#"{"deniedUrls":["example.org"]}"#, "", Prompts, true),
    ] {
        let found = Machine::with(&[(COPILOT, settings)]).read(Copilot, line);
        assert_eq!((found.access, found.restricted), (access, restricted), "{settings} {line}");
    }
}

#[test]
fn a_delegate_is_limited_to_its_access() {
    let machine = Machine::with(&[]);
    for (program, access, flags) in [
        (Opencode, Bypass, ""),
        (Opencode, Prompts, "--recado-access=prompts"),
        (Pi, Bypass, ""),
        (Pi, Prompts, "--recado-access=prompts"),
        (Pi, ReadOnly, "--recado-access=read-only"),
        (Copilot, Bypass, ""),
        (Copilot, ReadOnly, "--deny-tool=write|--deny-tool=shell"),
    ] {
        assert_eq!(machine.flags(program, "", delegate(access, None), None), flags, "{program:?}");
    }
    let asker = machine.read(Pi, "-xt|write|-e|npm:gate");
    let inherited = machine.flags(Pi, "", delegate(Bypass, Some("allow")), Some(&asker));
    assert_eq!(inherited, "-xt|write|--extension|npm:gate");
}

#[test]
fn every_file_in_a_projects_plugin_folder_counts() {
    let files = [".pi/extensions/a/index.ts", ".pi/extensions/a/node_modules/b.js"];
    let machine =
        Machine::with(&[(&format!("app/{}", files[0]), "1"), (&format!("app/{}", files[1]), "2")]);
    let found = machine.invoke("", |invocation| Pi.project_files(invocation));
    assert_eq!(files.map(|name| found.iter().any(|it| it.ends_with(name))), [true, false]);
}
