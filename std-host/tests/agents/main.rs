//! The real Claude Code, Codex and Gemini CLI, run by the real `recado`. Only the model is scripted.
//!
//! Run `scripts/install-agents`, then `cargo test -p recado --test agents -- --ignored`.
//!
//! - [`exchanges`], [`waking`], [`consent`], [`sessions`], [`by_hand`], [`gemini`]: the stories
//! - [`stage`]: a sandbox with both programs set up, and the crashes that a story can be put through
//! - [`agent`]: one session, with the person at its keyboard and the model behind it
//! - [`model`], [`dialect`]: the model server, and the APIs that it speaks
//! - [`offline`]: the network namespace that each story runs in
#![cfg(target_os = "linux")]

mod agent;
mod by_hand;
mod consent;
mod dialect;
mod exchanges;
mod gemini;
#[path = "../kit/mod.rs"]
mod kit;
mod model;
mod offline;
mod sessions;
mod stage;
mod waking;

use dialect::Program::{Claude, Codex};
use stage::{Crash, Stage};

/// Makes a test of each story: with these programs, and with this process killed at every
/// [`Stage::crash`].
macro_rules! stories {
    ($($name:ident: $module:ident::$story:ident($($program:expr),*), $crash:ident;)+) => {$(
        #[test]
        #[ignore = "needs the agents from scripts/install-agents, and a network namespace"]
        fn $name() {
            offline::run(stringify!($name), || {
                let stage = Stage::new(Crash::$crash);
                $module::$story(&stage, $($program),*);
                stage.close();
            });
        }
    )+};
}

stories! {
    requests_both_ways: exchanges::requests(), Nothing;
    requests_outlive_the_host: exchanges::requests(), Host;
    requests_outlive_the_guest: exchanges::requests(), Guest;

    claude_delegates_to_codex: exchanges::delegation(Claude, Codex), Nothing;
    codex_delegates_to_claude: exchanges::delegation(Codex, Claude), Nothing;
    a_delegation_outlives_the_host: exchanges::delegation(Claude, Codex), Host;
    a_delegation_outlives_the_guest: exchanges::delegation(Codex, Claude), Guest;

    gemini_is_resumed: gemini::resume(), Nothing;
    gemini_takes_and_makes_requests: gemini::requests(), Nothing;
    gemini_is_a_delegate: gemini::delegation(), Nothing;
    gemini_is_not_disturbed: gemini::dialog_and_draft(), Nothing;

    claude_is_resumed: sessions::resume(Claude), Nothing;
    codex_is_resumed: sessions::resume(Codex), Nothing;
    a_resume_outlives_the_host: sessions::resume(Claude), Host;
    a_resume_outlives_the_guest: sessions::resume(Codex), Guest;
    claude_is_itself_after_clear: sessions::clear(Claude), Nothing;
    codex_is_itself_after_clear: sessions::clear(Codex), Nothing;
    claude_is_idle_after_esc: sessions::interruptions(Claude), Nothing;
    codex_is_idle_after_esc: sessions::interruptions(Codex), Nothing;

    a_message_is_text_to_claude: consent::words_are_text(Claude), Nothing;
    claude_is_not_the_operator: consent::commands_are_refused(Claude), Nothing;
    claude_tells_its_class: consent::class_comes_from_hooks(Claude), Nothing;
    codex_tells_its_class: consent::class_comes_from_hooks(Codex), Nothing;

    claude_is_opened_by_hand: by_hand::in_own_tmux(Claude), Nothing;
    codex_is_opened_by_hand: by_hand::in_own_tmux(Codex), Nothing;
    claude_is_woken_outside_tmux: by_hand::outside_tmux(), Nothing;
    an_installed_claude_is_launched: by_hand::launched_too(Claude), Nothing;
    an_installed_codex_is_launched: by_hand::launched_too(Codex), Nothing;

    claude_is_not_disturbed: waking::dialog_and_draft(Claude, Codex), Nothing;
    codex_is_not_disturbed: waking::dialog_and_draft(Codex, Claude), Nothing;
    a_waiting_notice_outlives_the_host: waking::dialog_and_draft(Claude, Codex), Host;
    a_waiting_notice_outlives_the_guest: waking::dialog_and_draft(Codex, Claude), Guest;
    claude_asks_for_trust_itself: waking::trust(Claude, Codex), Nothing;
    codex_asks_for_trust_itself: waking::trust(Codex, Claude), Nothing;
}
