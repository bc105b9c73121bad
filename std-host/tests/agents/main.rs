//! The real Claude Code, Codex and Gemini CLI, run by the real `recado`. Only the model is scripted.
//!
//! Run `scripts/install-agents`, then `cargo test -p recado --test agents -- --ignored`.
//!
//! - [`exchanges`], [`waking`], [`reaching`], [`halts`], [`consent`], [`sessions`], [`by_hand`], [`gemini`], [`accounts`],
//!   [`permissions`], [`attachments`]: the stories
//! - [`sandboxes`], [`managed`]: stories in which an agent keeps Recado out
//!   [`permissions`], [`attachments`], [`leftovers`]: the stories
//! - [`stage`]: a sandbox with both programs set up, and the crashes that a story can be put through
//! - [`agent`]: one session, with the person at its keyboard and the model behind it
//! - [`model`], [`dialect`]: the model server, and the APIs that it speaks
//! - [`offline`]: the network namespace that each story runs in
#![cfg(target_os = "linux")]

mod accounts;
mod agent;
mod attachments;
mod by_hand;
mod consent;
mod dialect;
mod exchanges;
mod gemini;
mod halts;
#[path = "../kit/mod.rs"]
mod kit;
mod leftovers;
mod managed;
mod model;
mod offline;
mod permissions;
mod reaching;
mod sandboxes;
mod sessions;
mod stage;
mod waking;

use dialect::Program::{Claude, Codex, Gemini};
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

    a_claude_delegates_servers_end_with_it: leftovers::servers(Claude), Nothing;
    a_codex_delegates_servers_end_with_it: leftovers::servers(Codex), Nothing;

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
    claude_is_known_to_bypass: consent::bypass_is_protected(Claude), Nothing;
    codex_is_known_to_bypass: consent::bypass_is_protected(Codex), Nothing;

    claude_keeps_its_account: accounts::second_terminal(Claude), Nothing;
    codex_keeps_its_account: accounts::second_terminal(Codex), Nothing;
    an_account_outlives_the_guest: accounts::second_terminal(Claude), Guest;

    codex_stays_read_only: permissions::own_read_only_codex(), Nothing;
    codex_keeps_its_denied_folder: permissions::denied_folder(), Nothing;
    codex_keeps_distrusting_a_project: permissions::untrusted_project(), Nothing;
    claude_keeps_its_default_mode: permissions::default_mode(), Nothing;
    claude_is_not_talked_into_auto_mode: permissions::offer_of_auto_mode(), Nothing;
    a_read_only_codex_starts_no_writer: permissions::read_only_asker(Codex), Nothing;
    a_read_only_claude_starts_no_writer: permissions::read_only_asker(Claude), Nothing;
    gemini_is_a_read_only_delegate: permissions::read_only_gemini(), Nothing;
    a_sandboxed_codex_is_not_bypass: permissions::never_asks(), Nothing;
    a_yolo_lead_writes_to_its_delegate: permissions::yolo_lead(), Nothing;
    codex_cannot_have_git_run_its_program: permissions::nested_repository(), Nothing;
    codex_cannot_have_claude_run_its_program: permissions::planted_settings(), Nothing;

    codex_is_told_of_its_sandbox: sandboxes::closed(Codex), Nothing;
    claude_is_told_of_its_sandbox: sandboxes::closed(Claude), Nothing;
    codex_sends_from_an_open_sandbox: sandboxes::open(Codex), Nothing;
    claude_sends_from_an_open_sandbox: sandboxes::open(Claude), Nothing;

    claude_has_a_managed_server_list: managed::server_list(), Nothing;
    claude_has_managed_flags: managed::no_sideloading(), Nothing;
    claude_has_a_managed_allowlist: managed::allowlist(Claude, Codex), Nothing;
    codex_has_a_managed_allowlist: managed::allowlist(Codex, Claude), Nothing;

    claude_sends_codex_a_file: attachments::everyday(Claude, Codex), Nothing;
    codex_sends_claude_a_file: attachments::everyday(Codex, Claude), Nothing;
    claude_reads_only_its_own_mail: attachments::own_mail(Claude), Nothing;
    gemini_reads_only_its_own_mail: attachments::own_mail(Gemini), Nothing;
    claude_opened_by_hand_reads_its_mail: attachments::by_hand(), Nothing;
    claude_sends_no_file_that_it_may_not_read: attachments::denied_file(), Nothing;

    claude_is_opened_by_hand: by_hand::in_own_tmux(Claude), Nothing;
    codex_is_opened_by_hand: by_hand::in_own_tmux(Codex), Nothing;
    claude_is_woken_outside_tmux: by_hand::outside_tmux(), Nothing;
    an_installed_claude_is_launched: by_hand::launched_too(Claude), Nothing;
    an_installed_codex_is_launched: by_hand::launched_too(Codex), Nothing;

    claude_is_steered_within_its_turn: reaching::steer(Claude), Nothing;
    codex_is_steered_within_its_turn: reaching::steer(Codex), Nothing;
    gemini_is_steered_within_its_turn: reaching::steer(Gemini), Nothing;
    codex_sees_every_long_message: reaching::long_inbox(), Nothing;
    claude_takes_notices_in_a_row: reaching::notices_in_a_row(), Nothing;
    claude_reads_in_plan_mode: reaching::plan_mode(), Nothing;
    codex_is_woken_at_ultra_effort: reaching::other_prompt(Codex), Nothing;
    gemini_is_woken_in_vim_mode: reaching::other_prompt(Gemini), Nothing;
    opencode_sees_a_message_once: reaching::opencode(), Nothing;

    claude_goes_on_after_ctrl_z: halts::ctrl_z(), Nothing;
    claude_shows_an_unknown_screen: halts::unknown_screen(), Nothing;
    claude_tells_of_an_api_error: halts::api_error(Claude), Nothing;
    codex_tells_of_an_api_error: halts::api_error(Codex), Nothing;
    gemini_tells_of_an_api_error: halts::api_error(Gemini), Nothing;
    codex_goes_on_after_a_usage_limit: halts::usage_limit(), Nothing;
    gemini_tells_of_a_usage_limit: halts::usage_limit_dialog(), Nothing;
    claude_stays_interrupted: halts::interruption(Claude), Nothing;
    codex_stays_interrupted: halts::interruption(Codex), Nothing;
    gemini_stays_interrupted: halts::interruption(Gemini), Nothing;

    claude_is_not_disturbed: waking::dialog_and_draft(Claude, Codex), Nothing;
    codex_is_not_disturbed: waking::dialog_and_draft(Codex, Claude), Nothing;
    a_waiting_notice_outlives_the_host: waking::dialog_and_draft(Claude, Codex), Host;
    a_waiting_notice_outlives_the_guest: waking::dialog_and_draft(Codex, Claude), Guest;
    claude_asks_for_trust_itself: waking::trust(Claude, Codex), Nothing;
    codex_asks_for_trust_itself: waking::trust(Codex, Claude), Nothing;
}
