//! The six real agents, run by the real `recado`. Only the model is scripted.
//!
//! Run `scripts/install-agents`, then `cargo test -p recado --test agents -- --ignored`.
//!
//! These modules support the tests, and every other module holds scenarios on one topic:
//!
//! - [`fixture`]: a sandbox with the programs set up, and optional crash injection
//! - [`chat_agents`]: the settings of OpenCode, Pi and Copilot CLI
//! - [`agent`]: drives one session, as its user and as its model
//! - [`model_server`], [`model_api`]: the scripted model, and the APIs that it speaks
//! - [`offline`]: the network namespace that each test runs in
#![cfg(target_os = "linux")]

mod accounts;
mod agent;
mod attachments;
mod chat_agents;
mod consent;
mod delivery;
mod exchanges;
mod fixture;
mod gemini;
mod interruptions;
mod landing;
mod managed_settings;
mod model_api;
mod model_server;
mod models;
mod notices;
mod offline;
mod opened_by_hand;
mod permissions;
mod plugins;
mod process_cleanup;
mod prompts;
mod sandboxes;
mod sessions;
mod tutorial;
mod upgrade;

use fixture::{Crash, Fixture};
use model_api::Program::{Claude, Codex, Copilot, Gemini, OpenCode, Pi};

/// Defines tests as `name: module::scenario(programs), crash;`. The last word says which process is
/// killed at each [`Fixture::crash_point`].
macro_rules! scenarios {
    ($($name:ident: $module:ident::$scenario:ident($($program:expr),*), $crash:ident;)+) => {$(
        #[test]
        #[ignore = "needs the agents from scripts/install-agents, and a network namespace"]
        fn $name() {
            offline::run(stringify!($name), || {
                let fixture = Fixture::new(Crash::$crash);
                $module::$scenario(&fixture, $($program),*);
                fixture.assert_clean_finish();
            });
        }
    )+};
}

/// This ends with `recado stop --all`, so its sessions do not come to rest as the others' must.
#[test]
#[ignore = "needs the agents from scripts/install-agents, and a network namespace"]
fn the_tutorial_works_as_it_is_written() {
    offline::run("the_tutorial_works_as_it_is_written", || {
        tutorial::follow(&Fixture::new(Crash::None))
    });
}

#[test]
#[ignore = "needs the last release's build; run scripts/test-upgrade"]
fn upgrade_from_the_last_release() {
    offline::run("upgrade_from_the_last_release", || {
        upgrade::under_running_agents(&Fixture::new(Crash::None))
    });
}

scenarios! {
    requests_both_ways: exchanges::requests(), None;
    requests_outlive_the_host: exchanges::requests(), Host;
    requests_outlive_the_guest: exchanges::requests(), Guest;

    claude_delegates_to_codex: exchanges::delegation(Claude, Codex), None;
    codex_delegates_to_claude: exchanges::delegation(Codex, Claude), None;
    a_delegation_outlives_the_host: exchanges::delegation(Claude, Codex), Host;
    a_delegation_outlives_the_guest: exchanges::delegation(Codex, Claude), Guest;

    three_delegates_work_lands_on_main: landing::three_delegates(), None;
    a_claude_delegates_servers_end_with_it: process_cleanup::servers(Claude), None;
    a_codex_delegates_servers_end_with_it: process_cleanup::servers(Codex), None;

    claudes_prompts_are_decided_from_outside: prompts::decided_from_outside(Claude), None;
    codexs_prompts_are_decided_from_outside: prompts::decided_from_outside(Codex), None;
    claudes_prompt_is_answered_in_its_pane: prompts::answered_in_the_pane(Claude), None;
    codexs_prompt_is_answered_in_its_pane: prompts::answered_in_the_pane(Codex), None;
    claudes_dialog_outlives_recado: prompts::recado_dies(Claude), None;
    codexs_dialog_outlives_recado: prompts::recado_dies(Codex), None;
    claude_keeps_the_users_own_permission_hook: prompts::own_hook(), None;
    geminis_prompt_is_listed: prompts::listed_only(), None;
    seven_prompts_of_four_delegates_take_eight_keys: prompts::four_delegates(), None;

    claude_keeps_its_model: models::model_and_effort(Claude), None;
    codex_keeps_its_model: models::model_and_effort(Codex), None;
    gemini_is_resumed_with_its_model: models::model_and_effort(Gemini), None;
    claudes_delegate_has_its_model: models::inherited(Claude), None;
    codexs_delegate_has_its_model: models::inherited(Codex), None;
    claudes_missed_turn_is_in_the_digest: sessions::missed_turn(Claude), None;
    codexs_missed_turn_is_in_the_digest: sessions::missed_turn(Codex), None;
    geminis_missed_turn_is_in_the_digest: sessions::missed_turn(Gemini), None;

    gemini_takes_and_makes_requests: gemini::requests(), None;
    gemini_is_a_delegate: gemini::delegation(), None;
    gemini_gets_no_notice_during_a_dialog_or_draft: gemini::dialog_and_draft(), None;

    opencode_takes_requests_and_leaves_a_dialog_and_a_draft_alone: plugins::requests_dialog_and_draft(OpenCode), None;
    opencode_is_a_limited_delegate_whose_work_lands: plugins::delegation_to_landing(OpenCode), None;
    opencode_is_opened_by_hand: plugins::opened_by_hand(OpenCode), Guest;
    opencode_is_steered_within_its_turn: delivery::steer(OpenCode), None;
    opencode_is_resumed_with_its_model: models::model_and_effort(OpenCode), None;
    opencodes_api_error_is_reported: interruptions::api_error(OpenCode), None;
    opencode_stays_interrupted: interruptions::interruption(OpenCode), None;
    pi_takes_requests_and_leaves_a_dialog_and_a_draft_alone: plugins::requests_dialog_and_draft(Pi), None;
    pi_is_a_limited_delegate_whose_work_lands: plugins::delegation_to_landing(Pi), None;
    pi_is_opened_by_hand: plugins::opened_by_hand(Pi), Guest;
    pi_is_steered_within_its_turn: delivery::steer(Pi), None;
    pi_is_resumed_with_its_model: models::model_and_effort(Pi), None;
    pis_api_error_is_reported: interruptions::api_error(Pi), None;
    copilot_takes_requests_and_leaves_a_dialog_and_a_draft_alone: plugins::requests_dialog_and_draft(Copilot), None;
    copilot_is_a_limited_delegate_whose_work_lands: plugins::delegation_to_landing(Copilot), None;
    copilot_is_opened_by_hand: plugins::opened_by_hand(Copilot), Guest;
    copilot_is_steered_within_its_turn: delivery::steer(Copilot), None;
    copilot_is_resumed_with_its_model: models::model_and_effort(Copilot), None;
    copilots_api_error_is_reported: interruptions::api_error(Copilot), None;
    copilot_stays_interrupted: interruptions::interruption(Copilot), None;
    pi_keeps_recados_tools_beside_the_users_list: plugins::list_of_tools(Pi), None;
    copilot_keeps_recados_tools_beside_the_users_list: plugins::list_of_tools(Copilot), None;
    opencode_keeps_the_users_own_rules: plugins::opencodes_own_rules(), None;
    pis_subagent_is_no_session_and_stays_limited: plugins::subagent_of_pi(), None;
    pi_is_not_woken_while_the_user_types: plugins::typing_delays_a_notice(), None;

    claude_is_resumed: sessions::resume(Claude), None;
    codex_is_resumed: sessions::resume(Codex), None;
    a_resume_outlives_the_host: sessions::resume(Claude), Host;
    a_resume_outlives_the_guest: sessions::resume(Codex), Guest;
    claude_keeps_its_session_after_clear: sessions::clear(Claude), None;
    codex_keeps_its_session_after_clear: sessions::clear(Codex), None;
    claude_is_idle_after_esc: sessions::interruptions(Claude), None;
    codex_is_idle_after_esc: sessions::interruptions(Codex), None;

    claude_takes_no_message_as_a_command_or_as_consent: consent::messages_are_not_commands(Claude), None;
    claude_is_not_the_operator: consent::commands_are_refused(Claude), None;
    a_message_to_claude_in_bypass_is_held: consent::bypass_is_protected(Claude), None;
    a_message_to_codex_in_bypass_is_held: consent::bypass_is_protected(Codex), None;

    claude_keeps_its_account: accounts::second_terminal(Claude), None;
    codex_keeps_its_account: accounts::second_terminal(Codex), None;
    an_account_outlives_the_guest: accounts::second_terminal(Claude), Guest;

    codex_stays_read_only: permissions::own_read_only_codex(), None;
    codex_keeps_its_denied_folder: permissions::denied_folder(), None;
    codex_keeps_distrusting_a_project: permissions::untrusted_project(), None;
    claude_keeps_its_default_mode: permissions::default_mode(), None;
    a_notice_does_not_accept_claudes_offer_of_auto_mode: permissions::offer_of_auto_mode(), None;
    a_read_only_codex_starts_no_writer: permissions::read_only_asker(Codex), None;
    a_read_only_claude_starts_no_writer: permissions::read_only_asker(Claude), None;
    gemini_is_a_read_only_delegate: permissions::read_only_gemini(), None;
    a_sandboxed_codex_is_not_bypass: permissions::read_only_without_approvals(), None;
    a_yolo_lead_writes_to_its_delegate: permissions::yolo_lead(), None;
    codex_cannot_have_git_run_its_program: permissions::nested_repository(), None;
    codex_cannot_have_claude_run_its_program: permissions::planted_settings(), None;

    codex_is_told_of_its_sandbox: sandboxes::closed(Codex), None;
    claude_is_told_of_its_sandbox: sandboxes::closed(Claude), None;
    codex_sends_from_an_open_sandbox: sandboxes::open(Codex), None;
    claude_sends_from_an_open_sandbox: sandboxes::open(Claude), None;

    a_managed_server_list_in_claude_is_reported_with_its_fix: managed_settings::server_list(), None;
    managed_flags_in_claude_are_reported_with_their_fix: managed_settings::no_sideloading(), None;
    a_managed_allowlist_in_claude_is_reported_with_its_fix: managed_settings::allowlist(Claude, Codex), None;
    a_managed_allowlist_in_codex_is_reported_with_its_fix: managed_settings::allowlist(Codex, Claude), None;

    claude_sends_codex_a_file: attachments::with_default_permissions(Claude, Codex), None;
    codex_sends_claude_a_file: attachments::with_default_permissions(Codex, Claude), None;
    claude_is_shown_a_caution: attachments::marked_folder(Claude), None;
    claude_reads_only_its_own_mail: attachments::own_mail(Claude), None;
    gemini_reads_only_its_own_mail: attachments::own_mail(Gemini), None;
    claude_opened_by_hand_reads_its_mail: attachments::own_mail_when_opened_by_hand(), None;
    claude_sends_no_file_that_it_may_not_read: attachments::denied_file(), None;

    claude_is_opened_by_hand: opened_by_hand::in_own_tmux(Claude), None;
    codex_is_opened_by_hand: opened_by_hand::in_own_tmux(Codex), None;
    claude_is_woken_outside_tmux: opened_by_hand::outside_tmux(), None;
    an_installed_claude_is_launched: opened_by_hand::launched_too(Claude), None;
    an_installed_codex_is_launched: opened_by_hand::launched_too(Codex), None;

    claude_is_steered_within_its_turn: delivery::steer(Claude), None;
    codex_is_steered_within_its_turn: delivery::steer(Codex), None;
    gemini_is_steered_within_its_turn: delivery::steer(Gemini), None;
    codex_sees_every_long_message: delivery::long_inbox(), None;
    claude_takes_notices_in_a_row: delivery::notices_in_a_row(), None;
    claude_reads_in_plan_mode: delivery::plan_mode(), None;
    codex_is_woken_at_ultra_effort: delivery::other_prompt(Codex), None;
    gemini_is_woken_in_vim_mode: delivery::other_prompt(Gemini), None;

    claude_continues_after_ctrl_z: interruptions::ctrl_z(), None;
    claude_is_woken_on_an_unknown_screen: interruptions::unknown_screen(), None;
    claudes_api_error_is_reported: interruptions::api_error(Claude), None;
    codexs_api_error_is_reported: interruptions::api_error(Codex), None;
    geminis_api_error_is_reported: interruptions::api_error(Gemini), None;
    codex_continues_after_a_usage_limit: interruptions::usage_limit(), None;
    geminis_usage_limit_is_reported: interruptions::usage_limit_dialog(), None;
    claude_stays_interrupted: interruptions::interruption(Claude), None;
    codex_stays_interrupted: interruptions::interruption(Codex), None;
    gemini_stays_interrupted: interruptions::interruption(Gemini), None;

    claude_gets_no_notice_during_a_dialog_or_draft: notices::dialog_and_draft(Claude, Codex), None;
    codex_gets_no_notice_during_a_dialog_or_draft: notices::dialog_and_draft(Codex, Claude), None;
    a_waiting_notice_outlives_the_host: notices::dialog_and_draft(Claude, Codex), Host;
    a_waiting_notice_outlives_the_guest: notices::dialog_and_draft(Codex, Claude), Guest;
    claudes_trust_dialog_is_left_to_the_user: notices::trust(Claude, Codex), None;
    codexs_trust_dialog_is_left_to_the_user: notices::trust(Codex, Claude), None;
}
