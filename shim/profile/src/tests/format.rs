use super::*;

#[test]
fn a_profile_survives_toml_and_json() {
    for profile in [agent("claude"), agent("codex"), agent("gemini"), custom_agent()] {
        assert_eq!(profile.check(), Ok(()));
        let json = serde_json::to_string(&profile).unwrap();
        assert_eq!(serde_json::from_str::<Profile>(&json).unwrap(), profile);
        assert_eq!(define("copy", &toml::to_string(&profile).unwrap()).unwrap(), profile);
    }
}

#[test]
fn a_table_under_a_built_in_name_changes_only_what_it_gives() {
    let table = "mode = 'auto'\nenv.EDITOR = 'vi'\nflags.refused = []";
    let mut expected = agent("claude");
    expected.mode = Some("auto".into());
    expected.env.insert("EDITOR".into(), String::from("vi").try_into().unwrap());
    expected.flags.refused.clear();
    assert_eq!(define("claude", table).unwrap(), expected);
}

#[test]
fn a_custom_attach_also_replaces_attach_server() {
    assert_eq!(define("claude", "attach = ['--own']").unwrap().attach_arguments().count(), 1);
    let without_server = define("claude", "attach_server = []").unwrap();
    assert!(without_server.attach_arguments().eq(&agent("claude").attach));
}

#[test]
fn a_class_is_read_in_any_letter_case() {
    assert_eq!(
        define("codex", "class = 'Bypass'").unwrap().class,
        Some(recado_core::Access::Bypass)
    );
}

#[test]
fn a_bad_table_is_refused_with_its_cause() {
    for (name, table, cause) in [
        ("mine", "class = 'prompts'", "`command` is missing"),
        ("mine", "comand = ['x']", "unknown field `comand`"),
        ("mine", "command = 'x'", "expected a sequence"),
        (
            "mine",
            "command = ['x', '{promt}']",
            "`{promt}` is not a placeholder; use one of {prompt}",
        ),
        ("mine", "command = ['x', '{prompt:yaml}']", "`:yaml` is not a quoting"),
        ("mine", "command = ['x', '--with={args}']", "a string of its own"),
        ("claude", "attach = ['{attach}']", "belongs in `command` or `resume`"),
        ("claude", "class = 'root'", "expected one of: read-only, prompts, bypass"),
        ("claude", "screen.prompt = '('", "`(` is not a regular expression"),
        ("claude", "screen.busy = [{ titel = 'x' }]", "unknown field `titel`"),
        ("claude", "hooks = [{ event = 'Stop', state = 'asleep' }]", "unknown variant `asleep`"),
        ("claude", "model = '--yolo'", "`model` must begin with a letter"),
        ("mine", "command = ['x']\neffort = 'low'", "give it `effort_args`"),
        ("claude", "mode = 'yolo'", "not among this agent's `modes`: default, plan"),
        ("claude", "mode = 'bypassPermissions'", "set `class = \"bypass\"` too"),
    ] {
        let error = define(name, table).unwrap_err().to_string();
        assert!(error.contains(cause), "{table}: {error}");
    }
}

#[test]
fn a_guest_skips_the_keys_and_the_profiles_that_only_a_newer_one_knows() {
    let mut claude = serde_json::json!(agent("claude"));
    claude["colour"] = "A key of a later release.".into();
    claude["hooks"][0]["answers"] = true.into();
    let later = serde_json::json!({"command": ["x", "{colour}"]});
    let sent = serde_json::json!({"agents": {"claude": claude, "later": later}, "checks": []});
    let settings: crate::GuestSettings = serde_json::from_value(sent).unwrap();
    assert_eq!(settings.agents, [("claude".to_owned(), agent("claude"))].into());
}

#[test]
fn a_wrong_extends_is_named() {
    for (tables, cause) in [
        ("a.extends = 'b'\nb.extends = 'a'", "in a circle"),
        ("a.extends = 'cluade'", "use one of claude, codex"),
        ("codex.extends = 'claude'", "a name of its own"),
    ] {
        let (_, error) = crate::define_all(toml::from_str(tables).unwrap()).unwrap_err();
        assert!(error.to_string().contains(cause), "{tables}: {error}");
    }
}
