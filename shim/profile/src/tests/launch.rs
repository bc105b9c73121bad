use std::process::Command;

use recado_core::limits::MAX_TIMEOUT;
use serde_json::Value;

use super::*;
use crate::{LaunchCommand, LaunchError, LaunchSite, Plan, Resume};

/// A path with characters that are special in JSON, in TOML, in a shell and in a template.
const SPECIAL_PATH: &str = r#"/opt/it's a "dir" \ $HOME `id` {prompt} é/recado"#;

fn launch(profile: &Profile, plan: &Plan) -> Result<LaunchCommand, LaunchError> {
    let site = LaunchSite {
        binary: SPECIAL_PATH.as_ref(),
        home: SPECIAL_PATH.as_ref(),
        inbox: "/in".as_ref(),
        session: "s1",
    };
    let plan = Plan { profile_env: profile.env_for_machine("local"), ..plan.clone() };
    profile.launch(
        &plan,
        &site,
        &profile.modes.first().map(|mode| mode.args.clone()).unwrap_or_default(),
    )
}

/// The command line without `{attach}`, its words joined by `|`.
fn line(profile: &Profile, plan: &Plan) -> String {
    let bare = Profile { attach: Vec::new(), attach_server: Vec::new(), ..profile.clone() };
    launch(&bare, plan).unwrap().argv.join("|")
}

fn prompted(prompt: &str) -> Plan {
    Plan { prompt: Some(prompt.into()), ..Plan::default() }
}

fn resumed(conversation: Option<&str>) -> Plan {
    Plan { resume: Some(Resume { conversation: conversation.map(Into::into) }), ..prompted("go") }
}

fn with_args(args: &str, plan: Plan) -> Plan {
    Plan { args: args.split('|').map(Into::into).collect(), ..plan }
}

/// The words that a shell makes of `line`.
fn shell_words(line: &Value) -> String {
    let script = format!("printf '%s|' {}", line.as_str().unwrap());
    String::from_utf8(Command::new("sh").args(["-c", &script]).output().unwrap().stdout).unwrap()
}

#[test]
fn an_argument_that_expands_to_nothing_is_left_out() {
    assert_eq!(line(&custom_agent(), &Plan::default()), "my-agent");
    assert_eq!(line(&custom_agent(), &prompted("hello there")), "my-agent|hello there");
    assert_eq!(line(&agent("claude"), &Plan::default()), "claude|--permission-mode|manual");
    let nothing = define("mine", "command = ['{prompt}']").unwrap();
    assert!(matches!(launch(&nothing, &Plan::default()), Err(LaunchError::NoProgram(_))));
}

#[test]
fn a_flag_that_holds_the_prompt_is_left_out_with_it() {
    let (gemini, start) =
        (agent("gemini"), "gemini|--include-directories=/in|--approval-mode|default");
    assert_eq!(line(&gemini, &Plan::default()), start);
    assert_eq!(line(&gemini, &prompted("-a=")), format!("{start}|--prompt-interactive=-a="));
    assert_eq!(line(&gemini, &resumed(Some("c1"))), format!("{start}|--resume|c1"));
}

#[test]
fn text_is_expanded_once_and_other_braces_are_text() {
    let table = r#"command = ["x", "{prompt}", "${name} {{name}} {A} {} {a={name}}", "{args}"]"#;
    let plan = with_args("-v|{home}", Plan { name: "{session}".into(), ..prompted("{name}") });
    let expected = "x|{name}|${name} {name} {A} {} {a={session}}|-v|{home}";
    assert_eq!(line(&define("mine", table).unwrap(), &plan), expected);
}

#[test]
fn a_prompt_with_no_placeholder_stays_pending() {
    assert!(launch(&custom_agent(), &prompted("go")).unwrap().prompted);
    assert!(!launch(&custom_agent(), &Plan::default()).unwrap().prompted);
    let mute = define("mine", "command = ['x']").unwrap();
    assert!(!launch(&mute, &prompted("go")).unwrap().prompted);

    let taken = with_args("--verbose|my words", prompted("go"));
    assert!(!launch(&agent("claude"), &taken).unwrap().prompted);
    assert_eq!(
        line(&agent("claude"), &taken),
        "claude|--permission-mode|manual|--verbose|my words"
    );
}

#[test]
fn claude_gets_the_shim_and_hooks_from_any_path() {
    let launch = launch(&agent("claude"), &Plan::default()).unwrap();
    let after = |flag| {
        let value = launch.argv.iter().skip_while(|word| *word != flag).nth(1).unwrap();
        serde_json::from_str::<Value>(value).unwrap()
    };
    let server = &after("--mcp-config")["mcpServers"]["recado"];
    assert_eq!(server["command"], SPECIAL_PATH);
    assert_eq!(server["env"]["RECADO_HOME"], SPECIAL_PATH);
    assert!(server["timeout"].as_u64().unwrap() > MAX_TIMEOUT.as_millis());
    let hook = &after("--settings")["hooks"]["Stop"][0]["hooks"][0]["command"];
    assert_eq!(shell_words(hook), format!("{SPECIAL_PATH}|hook|Stop|"));
    for (name, value) in [("CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS", "0"), ("RECADO_SESSION", "s1")] {
        assert!(launch.env.contains(&(name.into(), value.into())), "{name}");
    }
}

#[test]
fn codex_gets_the_shim_and_trusted_hooks_from_any_path() {
    let argv = launch(&agent("codex"), &Plan::default()).unwrap().argv;
    let setting = |key: &str| {
        let value = argv.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('=')).unwrap();
        toml::from_str::<Value>(&format!("value = {value}")).unwrap()["value"].take()
    };
    assert_eq!(setting("mcp_servers.recado.command"), SPECIAL_PATH);
    assert_eq!(setting("mcp_servers.recado.env")["RECADO_HOME"], SPECIAL_PATH);
    let timeout = setting("mcp_servers.recado.tool_timeout_sec").as_u64().unwrap();
    assert!(timeout * 1000 > MAX_TIMEOUT.as_millis());
    let hook = &setting("hooks")["Stop"][0]["hooks"][0]["command"];
    assert_eq!(shell_words(hook), format!("{SPECIAL_PATH}|hook|Stop|"));

    let trust = agent("codex").hook_trust("/bin/recado");
    let hash = &trust["/<session-flags>/config.toml:user_prompt_submit:0:0"]["trusted_hash"];
    assert_eq!(hash, "sha256:43682499e0c986a8f03626d5b04ab69cbaaafb6177e00a618e45e2029e91b50a");
}

#[test]
fn the_operators_own_mode_replaces_ours() {
    for (name, args) in [
        ("claude", "--dangerously-skip-permissions"),
        ("claude", "--permission-mode=plan"),
        ("codex", "-a|never"),
        ("codex", "-sread-only"),
        ("codex", "-c|approval_policy=never"),
    ] {
        assert_eq!(line(&agent(name), &with_args(args, Plan::default())), format!("{name}|{args}"));
    }
    let quoted = with_args("--|--permission-mode", Plan::default());
    assert!(line(&agent("claude"), &quoted).contains("manual"));
}

#[test]
fn a_flag_that_would_detach_the_hooks_is_refused() {
    let refusal = launch(&agent("claude"), &with_args("--settings=x.json", Plan::default()));
    assert_eq!(refusal, Err(LaunchError::Refused("--settings".into())));
}

#[test]
fn a_resume_keeps_the_operators_flags_but_not_their_prompt_or_conversation() {
    let args = "--model|opus|--resume|old|--verbose|first words|--add-dir|a|b|--|more words";
    assert_eq!(
        line(&agent("claude"), &with_args(args, resumed(Some("c1")))),
        "claude|--permission-mode|manual|--resume|c1|--model|opus|--verbose|--add-dir|a|b|--|go"
    );
    let args = "resume|--last|first words|-a|never|--model=big|second";
    assert_eq!(
        line(&agent("codex"), &with_args(args, resumed(Some("c1")))),
        "codex|resume|c1|-a|never|--model=big|--|go"
    );
}

#[test]
fn a_resume_with_no_conversation() {
    assert_eq!(line(&agent("claude"), &resumed(None)), "claude|--permission-mode|manual|--|go");
    assert_eq!(line(&custom_agent(), &resumed(None)), "my-agent|--resume|s1|go");
    assert_eq!(line(&custom_agent(), &resumed(Some("c1"))), "my-agent|--resume|c1|go");
    let once = define("mine", "command = ['x']").unwrap();
    assert!(matches!(launch(&once, &resumed(Some("c1"))), Err(LaunchError::NoResume(_))));
}
