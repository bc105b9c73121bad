use recado_core::{Activity, Class};
use serde_json::{Value, json};

use super::*;
use crate::HookReport;

fn read_hook(name: &str, event: &str, payload: Value) -> HookReport {
    agent(name).read_hook(event, &payload.to_string())
}

#[test]
fn the_three_generic_events_work_for_every_profile() {
    for profile in [agent("claude"), agent("codex"), custom_agent()] {
        for payload in ["", "not JSON", "[1]", r#"{"session_id": 7}"#] {
            let heard =
                |activity, turn_ended| HookReport { activity, turn_ended, ..HookReport::default() };
            assert_eq!(profile.read_hook("idle", payload), heard(Some(Activity::Idle), true));
            assert_eq!(profile.read_hook("busy", payload), heard(Some(Activity::Busy), false));
            assert_eq!(profile.read_hook("dialog", payload), heard(Some(Activity::Dialog), false));
            assert_eq!(profile.read_hook("Unheard", payload), HookReport::default());
        }
    }
    assert_eq!(
        custom_agent().read_hook("busy", r#"{"session_id":"c1"}"#).conversation.unwrap(),
        "c1"
    );
}

#[test]
fn a_prompt_names_the_conversation_and_the_mode() {
    for name in ["claude", "codex"] {
        let payload = json!({"session_id": "c1", "permission_mode": "default", "prompt": "hi"});
        let expected = HookReport {
            activity: Some(Activity::Busy),
            conversation: Some("c1".into()),
            mode: Some("default".into()),
            class: Some(Class::Prompts),
            prompt: Some("hi".into()),
            ..HookReport::default()
        };
        assert_eq!(read_hook(name, "UserPromptSubmit", payload), expected);
    }
}

#[test]
fn only_a_mode_that_skips_prompts_is_bypass() {
    let class = |mode| read_hook("claude", "Stop", json!({"permission_mode": mode})).class;
    for mode in ["default", "auto", "acceptEdits", "dontAsk", "plan", "unheard-of"] {
        assert_eq!(class(mode), Some(Class::Prompts), "{mode}");
    }
    assert_eq!(class("bypassPermissions"), Some(Class::Bypass));
    assert_eq!(read_hook("claude", "StopFailure", json!({})).class, None);
    // A profile that lists no modes keeps the class that it states.
    assert_eq!(custom_agent().read_hook("idle", r#"{"permission_mode":"any"}"#).class, None);
}

#[test]
fn a_conversation_counts_once_it_can_be_resumed() {
    let start =
        |source| read_hook("claude", "SessionStart", json!({"session_id": "c", "source": source}));
    assert_eq!(
        start("startup"),
        HookReport { activity: Some(Activity::Idle), ..HookReport::default() }
    );
    assert_eq!(start("resume").conversation.unwrap(), "c");
    assert_eq!(start("clear").conversation.unwrap(), "c");
    assert_eq!(
        start("compact"),
        HookReport::default(),
        "compaction happens in the middle of a turn"
    );
}

#[test]
fn only_the_start_of_the_program_waits_for_the_shim() {
    for (source, waits) in [("startup", true), ("resume", true), ("clear", false)] {
        let payload = json!({"source": source}).to_string();
        assert_eq!(agent("claude").awaits_shim("SessionStart", &payload), waits, "{source}");
    }
}

#[test]
fn a_conversation_id_cannot_pass_for_a_flag() {
    for id in ["--dangerously-skip-permissions", "", "a\nb", &"x".repeat(1000)] {
        assert_eq!(read_hook("codex", "Stop", json!({"session_id": id})).conversation, None);
    }
}

#[test]
fn a_subagent_reports_only_dialogs() {
    let payload = json!({"session_id": "c", "agent_id": "a", "permission_mode": "plan"});
    let nothing = || HookReport { by_subagent: true, ..HookReport::default() };
    assert_eq!(read_hook("codex", "Stop", payload.clone()), nothing());
    assert_eq!(agent("codex").continue_turn("Stop", &payload.to_string(), "go"), None);
    let dialog = HookReport { activity: Some(Activity::Dialog), ..nothing() };
    assert_eq!(read_hook("claude", "PermissionRequest", payload), dialog);
}

#[test]
fn only_a_turn_that_ends_by_itself_is_continued() {
    let reply = agent("codex").continue_turn("Stop", "{}", "say \"{prompt}\"").unwrap();
    let reply: Value = serde_json::from_str(&reply).unwrap();
    assert_eq!(reply, json!({"decision": "block", "reason": "say \"{prompt}\""}));
    for (name, event) in [("codex", "Interrupt"), ("claude", "StopFailure"), ("claude", "idle")] {
        assert!(read_hook(name, event, json!({})).turn_ended);
        assert_eq!(agent(name).continue_turn(event, "{}", "go"), None);
    }
}

#[test]
fn an_agent_is_known_by_its_program_and_not_by_its_arguments() {
    let codex = agent("codex");
    assert!(codex.is_program(&["/opt/x y/codex", "resume"]));
    assert!(codex.is_program(&["node", "--no-warnings", "/usr/bin/codex"]));
    assert!(!codex.is_program(&["vim", "codex"]));
    assert!(!codex.is_program(&["sh", "-c", "codex"]));
    assert!(!codex.is_program(&[""; 0]));
    assert!(custom_agent().is_program(&["/bin/my-agent"]));
    let script = define("mine", "command = ['python3', '/opt/agent.py']").unwrap();
    assert!(script.is_program(&["/usr/bin/python3", "agent.py"]));
    assert!(!script.is_program(&["python3", "other.py"]));
    let subcommand = define("mine", "command = ['npx', 'my-agent', '{prompt}']").unwrap();
    assert!(subcommand.is_program(&["npx", "my-agent", "hello"]));
    assert!(!subcommand.is_program(&["npx", "prettier"]));

    assert!(codex.is_daemon(&["/opt/codex", "app-server", "--listen", "unix://"]));
    assert!(!codex.is_daemon(&["/opt/codex", "--", "mend the app-server"]));
    assert!(!codex.is_daemon(&["cargo", "app-server"]));
}

#[test]
fn session_variables_are_distinguished_from_settings() {
    assert!(agent("claude").owns_variable("CLAUDE_CODE_MESSAGING_TOKEN"));
    assert!(agent("codex").owns_variable("CODEX_THREAD_ID"));
    assert!(!agent("claude").owns_variable("CLAUDE_CODE_USE_BEDROCK"));
    assert!(!agent("codex").owns_variable("CODEX_HOME"));
}

#[test]
fn only_a_persons_prompt_counts_as_typed() {
    let (claude, notice) = (agent("claude"), recado_core::Notice::TEXT);
    assert!(
        claude.is_typed_by_person("fix the test")
            && claude.is_typed_by_person("<div> is not closed")
    );
    for prompt in [notice, recado_core::Notice::BRIEFING, "<task-notification>\n<task-id>"] {
        assert!(!claude.is_typed_by_person(prompt), "{prompt}");
    }
}
