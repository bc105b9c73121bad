//! Agents that are opened by hand.

use serde_json::{Value, json};

use super::agent;
use crate::{InstallTarget, Profile};

const ID: &str = "0199a213-81c0-7800-8aa1-bbab2a035a53";

#[test]
fn a_resume_by_hand_shows_its_conversation() {
    for (line, shows) in [
        ("claude --resume ID", true),
        ("claude --model opus --resume=ID hello", true),
        ("node /lib/codex.js resume --search ID", true),
        ("codex -m o9 resume ID", true),
        ("claude --resume ID --fork-session", false),
        ("claude --resume --model ID", false),
        ("claude --resume webhooks", false),
        ("claude -- --resume ID", false),
        ("codex resume --last ID", false),
        ("codex fork ID", false),
    ] {
        let profile = agent(if line.contains("codex") { "codex" } else { "claude" });
        let argv: Vec<_> = line.split(' ').map(|word| word.replace("ID", ID)).collect();
        assert_eq!(profile.resumed_conversation(&argv), shows.then_some(ID), "{line}");
    }
}

#[test]
fn installed_hooks_are_skipped_only_when_a_launch_has_its_own() {
    let command = |profile: &Profile| {
        let target = InstallTarget {
            binary: "/a b/recado",
            home: "/h",
            plugin: "",
            file: "",
            present: &json!({}),
        };
        let settings: Value = serde_json::from_str(
            &profile.expand(profile.install[1].settings.as_ref().unwrap(), target),
        )
        .unwrap();
        settings["hooks"]["Stop"][0]["hooks"][0]["command"].clone()
    };
    let plain = "env RECADO_HOME=/h '/a b/recado' hook Stop";
    assert_eq!(command(&agent("claude")), format!("test -n \"$RECADO_SESSION\" || {plain}"));
    assert_eq!(command(&Profile { attach: Vec::new(), ..agent("claude") }), plain);
}
