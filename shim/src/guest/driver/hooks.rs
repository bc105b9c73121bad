//! Applies what a hook reports to a session, and builds the reply. Hooks are the primary source of
//! what an agent is doing.

use std::fs;

use recado_core::limits::LAST_WORDS_CHARS;
use recado_core::wire::Report;
use recado_core::{Access, Activity, Notice};
use recado_profile::HookReport;
use recado_roster::{LastTurn, SessionRecord};
use recado_sys::clock::now;
use recado_text::excerpt::tail;
use recado_text::secrets::mask;

use super::halt;
use super::interface::HookCall;
use crate::guest::state::session::SessionState;

/// A hook's effect on what the agent is doing.
pub struct Transition {
    /// The activity that the hook reported.
    pub reported: Option<Activity>,
    /// The activity that will be recorded, which is busy if the reply continues the turn.
    pub next: Option<Activity>,
}

/// Records what a hook reports, and returns what the hook should print. `before_change` runs just
/// before the session's activity is updated.
pub fn answer(
    session: &SessionState,
    hook: HookCall,
    before_change: impl FnOnce(Transition),
) -> String {
    let HookCall { event, class, payload } = hook;
    if let Some(allow) = allow_inbox_read(session, event, payload) {
        return allow;
    }
    let report = session.with_profile(|profile| profile.read_hook(event, payload));
    let closed = remove_finished_prompts(session, &report);
    // The mode that the agent started in adds no information. Codex reports `bypassPermissions`
    // even in a sandbox.
    let SessionRecord { access, first_mode, model, effort, .. } = session.record().clone();
    let at_start = access.filter(|_| report.mode.is_some() && report.mode == first_mode);
    let class = class.or(at_start.map(Access::class)).or(report.class);

    if let Some(id) =
        report.conversation.filter(|id| session.record().conversation.as_ref() != Some(id))
    {
        session.update(|record| record.conversation = Some(id.clone()));
        session.report(Report::Conversation(&id));
        session.has_had_prompt.set(false);
        session.set_usage(None);
    }
    session.has_had_prompt.update(|prompted| prompted || report.prompt.is_some());
    if let Some(mode) = report.mode.filter(|mode| session.record().mode.as_ref() != Some(mode)) {
        session.update(|record| record.mode = Some(mode.clone()));
        session.report(Report::Mode(&mode));
    }
    let choice = (report.model.or(model.clone()), report.effort.or(effort.clone()));
    if choice != (model, effort) {
        session.update(|record| (record.model, record.effort) = choice);
        session.report_model();
    }
    if let Some(tokens) = report.tokens {
        session.set_usage(Some((tokens, None)));
    }
    if report
        .prompt
        .as_ref()
        .is_some_and(|it| session.with_profile(|agent| agent.is_typed_by_person(it)))
    {
        session.set_seen(true);
        session.report_prompt();
    }
    // A prompt that contains the notice confirms it, however it reached the agent.
    let confirms_notice =
        report.prompt.as_ref().is_some_and(|prompt| prompt.contains(Notice::TEXT));
    session.update(|record| {
        record.class = class.or(record.class);
        record.pasted &= !confirms_notice;
        record.heard = true;
        record.transcript = report.transcript.or(record.transcript.take());
        record.in_turn |= report.activity == Some(Activity::Busy);
    });
    if let Some(text) = &report.error {
        halt::failed(session, text);
    } else if report.interrupted {
        halt::interrupted(session);
    } else if report.turn_ended {
        session.update(|record| (record.halt, record.resets) = (None, None));
    }

    let pending = session.pending_notice();
    let reply = pending.and_then(|notice| {
        session.with_profile(|it| it.continue_turn(event, payload, &notice.to_string()))
    });
    let activity = reply.as_ref().map(|_| Activity::Busy).or(report.activity);
    if report.turn_ended && !report.interrupted && reply.is_none() {
        let words = tail(&mask(report.last_words.unwrap_or_default().trim()), LAST_WORDS_CHARS);
        session.update(|record| {
            record.last_turn = Some(LastTurn { ended: now(), words, seen: None });
            record.in_turn = false;
        });
    }
    // One tool, or the main agent, can go on while another waits for permission.
    let activity =
        activity.map(|it| if session.has_prompt(|_| true) { Activity::Dialog } else { it });
    before_change(Transition { reported: report.activity, next: activity });
    if activity.is_some() || report.turn_ended {
        let before = session.record().activity;
        session.set_activity(activity.unwrap_or(before), report.turn_ended);
    }
    session.report_presence();
    session.report_closed(closed);

    if let Some(notice) = pending.filter(|_| confirms_notice || reply.is_some()) {
        session.mark_notice_given(notice);
    }
    let fixed_reply = || session.with_profile(|profile| profile.fixed_reply(event, payload));
    reply.or_else(|| urgent_reply(session, event, payload)).or_else(fixed_reply).unwrap_or_default()
}

/// Removes the permission prompts that this hook shows to be over, and returns their tokens.
fn remove_finished_prompts(session: &SessionState, report: &HookReport) -> Vec<u64> {
    let is_between_turns = report.turn_ended || report.prompt.is_some();
    let has_gone_on = report.activity.is_some_and(|it| it != Activity::Dialog);
    // Hooks have no id for a use of a tool, so the oldest prompt that is the same has been answered.
    let mut has_done = report.has_done.as_ref();
    session.remove_prompts(|_, prompt| {
        has_done.take_if(|it| **it == prompt.asks_for).is_some()
            || is_between_turns && !prompt.by_subagent
            || has_gone_on && !prompt.is_answerable()
    })
}

/// The hook output that shows an urgent notice in the middle of a turn, once. The notice stays
/// pending, so an agent that ignores it gets it again when its turn ends.
fn urgent_reply(session: &SessionState, event: &str, payload: &str) -> Option<String> {
    let notice = session
        .pending_notice()
        .filter(|&it| it.urgent && session.urgent_shown.get() != Some(it))?;
    let text = format!("{notice} {}", Notice::URGENT);
    let reply = session.with_profile(|profile| profile.urgent_reply(event, payload, &text))?;
    session.urgent_shown.set(Some(notice));
    Some(reply)
}

/// The hook output that allows a request to read a file in the session's own inbox folder.
pub fn allow_inbox_read(session: &SessionState, event: &str, payload: &str) -> Option<String> {
    let (path, allow) = session.with_profile(|profile| profile.asks_to_read(event, payload))?;
    let inbox = session.home.inbox_of(session.id).canonicalize().ok()?;
    fs::canonicalize(path).ok()?.starts_with(inbox).then_some(allow)
}
