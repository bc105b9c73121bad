//! Deciding permission prompts, at 80x24.

use recado_testkit::{Console, Team};

use crate::prompts::{AskingAgent, PROFILES, Prompt};

/// Presses a key once the prompt can be decided, and returns what its hook prints.
#[track_caller]
fn decide(console: &Console, key: &str, prompt: Prompt) -> String {
    console.await_text("[a allow]");
    console.press(&[key]);
    prompt.answer()
}

#[test]
fn one_key_decides_each_prompt_and_the_next_comes_up() {
    let team = Team::with(PROFILES);
    let [web, api] = ["web", "api"].map(|name| AskingAgent::start(&team, name));
    let (list, remove) = (web.ask("ls -l"), api.ask("cd build &&\r rm -rf ../src"));
    let console = Console::open(&team);
    console.await_all(&["2 for you", "ls -l", "rm -rf ../src"]);

    console.press(&["!"]);
    console.await_text("@web: it asks to use Shell");
    assert_eq!(decide(&console, "a", list), "allow");
    console.await_text("@api: it asks to use Shell");
    assert!(decide(&console, "d", remove).starts_with("deny"));

    console.await_text("The next one appears here");
    let push = web.ask("git push");
    console.await_all(&["git push", "[D say why]"]);
    console.press(&["D"]);
    console.await_text("Deny prompt");
    console.enter("Use merge.");
    assert!(push.answer().ends_with("Use merge."));
}

#[test]
fn a_key_that_was_meant_for_one_prompt_does_not_decide_the_next() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let (harmless, remove) = (web.ask("ls"), web.ask("rm -rf src"));
    let console = Console::open(&team);
    console.press(&["!"]);
    console.await_text("[a allow]");
    console.type_text("aaa");
    assert_eq!(harmless.answer(), "allow");

    console.await_text("Needs you · 1");
    assert!(decide(&console, "d", remove).starts_with("deny"));
}

#[test]
fn a_long_command_cannot_be_allowed_before_its_end_has_been_shown() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let steps: String = (0..300).map(|step| format!("step{step}; ")).collect();
    let prompt = web.ask(&format!("{steps}rm -rf src"));
    let console = Console::open(&team);
    console.press(&["!"]);
    let mut seen = console.await_text("[a allow]");
    console.press(&["a"]);
    console.await_text("there is more below");
    assert!(prompt.is_waiting());

    for footer in ["↓ 6 more lines", "-rf src"] {
        console.press(&["Space"]);
        seen += &console.await_text(footer);
    }
    assert!((0..300).all(|step| seen.contains(&format!("step{step};"))), "{seen}");
    assert_eq!(decide(&console, "a", prompt), "allow");
}
