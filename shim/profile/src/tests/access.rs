//! The access that a profile gives, and where its variables may go.

use recado_core::Access::{Bypass, Prompts, ReadOnly};
use recado_core::MachineId;

use super::{agent, custom_agent, define};
use crate::Profile;

const MODES: &str = r#"modes = [
    { name = "ask", args = [] },
    { name = "look", class = "read-only", args = ["--look"] },
    { name = "free", class = "bypass", args = ["--free"] },
]"#;

fn with_modes(keys: &str) -> Profile {
    define("mine", &format!("command = ['mine', '{{mode}}', '{{prompt}}']\n{MODES}\n{keys}"))
        .unwrap()
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

#[test]
fn only_a_local_agents_own_settings_can_give_a_delegate_bypass() {
    let (local, other) = (MachineId::LOCAL, MachineId(7));
    let no_place_for_mode = define("claude", "command = ['claude', '{prompt}']").unwrap();
    for (profile, machine, least, most) in [
        (agent("claude"), local, ReadOnly, Bypass),
        (agent("claude"), other, ReadOnly, Prompts),
        (define("claude", "mode = 'plan'").unwrap(), local, ReadOnly, Prompts),
        (define("claude", "class = 'bypass'").unwrap(), other, ReadOnly, Bypass),
        (no_place_for_mode, local, Prompts, Prompts),
        (with_modes(""), local, ReadOnly, Prompts),
        (custom_agent(), local, Prompts, Prompts),
    ] {
        let range = profile.access_range(None, machine);
        assert_eq!((range.least, range.most), (least, most), "{:?} {machine:?}", profile.command);
    }
}

#[test]
fn restrictions_are_inherited_only_by_the_same_known_program() {
    let inherits = |asker: Profile, delegate: Profile| {
        delegate.access_range(Some(&asker), MachineId::LOCAL).same_program
    };
    assert!(inherits(agent("claude"), agent("claude")));
    assert!(!inherits(agent("claude"), agent("codex")));
    assert!(!inherits(with_modes(""), with_modes("")));
}

#[test]
fn the_operators_arguments_give_their_access() {
    for (profile, line, access) in [
        (agent("claude"), "", Prompts),
        (agent("claude"), "--dangerously-skip-permissions", Bypass),
        (agent("copilot"), "--yolo", Bypass),
        (agent("copilot"), "", Prompts),
        (agent("opencode"), "--auto", Bypass),
        (agent("opencode"), "", Prompts),
        (agent("pi"), "", Bypass),
        (agent("pi"), "--tools read", Prompts),
        (agent("pi"), "--recado-access=prompts", Prompts),
        (with_modes(""), "--look --verbose", ReadOnly),
        (with_modes(""), "--free", Bypass),
        (with_modes("class = 'bypass'"), "--verbose", Bypass),
    ] {
        assert_eq!(profile.access_with(&words(line)), access, "{:?} {line}", profile.command);
    }
}

#[test]
fn a_mode_is_named_in_any_case_and_only_once() {
    let arguments = |profile: Profile, mode, line| profile.arguments_for_mode(mode, &words(line));
    assert_eq!(arguments(with_modes(""), " Look", "-v").unwrap(), ["--look", "-v"]);
    assert!(arguments(with_modes(""), "peek", "").unwrap_err().ends_with("ask, look, free"));
    assert!(arguments(custom_agent(), "ask", "").unwrap_err().contains("no `modes`"));
    let twice = arguments(agent("claude"), "plan", "--permission-mode auto").unwrap_err();
    assert!(twice.contains("both choose a mode"), "{twice}");
}

#[test]
fn the_widest_mode_within_a_limit_is_picked_unless_another_is_named() {
    for (keys, ceiling, named, picked) in [
        ("", Bypass, None, "free"),
        ("", Prompts, Some("free"), "ask"),
        ("", Bypass, Some("ask"), "ask"),
        ("mode = 'look'", Bypass, None, "look"),
        ("mode = 'ask'", ReadOnly, None, "look"),
    ] {
        let profile = with_modes(keys);
        assert_eq!(profile.mode_within(ceiling, named).unwrap().name, picked, "{keys} {named:?}");
    }
}

#[test]
fn variables_and_secrets_go_only_to_the_machines_that_are_named() {
    let secret = format!("command = ['mine', '--token=ghp_{}', '{{prompt}}']", "a1B2c3".repeat(6));
    for (machines, expected) in [("", [true, false]), ("machines = [' VM ']", [false, true])] {
        let profile = define("mine", &format!("{secret}\nenv.REGION = 'eu'\n{machines}")).unwrap();
        let on_each = |is_sent: &dyn Fn(&str) -> bool| ["local", "vm"].map(is_sent);
        assert_eq!(on_each(&|it| profile.env_for_machine(it).contains_key("REGION")), expected);
        assert_eq!(on_each(&|it| profile.for_machine(it).is_some()), expected);
    }
    assert!(with_modes("env.REGION = 'eu'").for_machine("vm").unwrap().env.is_empty());
    let mut with_variables = crate::built_in().into_values().filter(|it| !it.env.is_empty());
    let built_in = with_variables.next().unwrap();
    assert_eq!(built_in.env_for_machine("vm"), built_in.env);
}
