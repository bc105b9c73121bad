//! Hooks, the first source of what an agent is doing. They count while the host is away, too.

use std::fs;
use std::rc::Rc;
use std::time::Duration;

use recado_core::limits::RECONNECT_GRACE;
use recado_core::wire::Report;
use recado_core::{Access, Activity, Class, Notice};
use tokio::time::{Instant, sleep};

use super::identity::{self, Hooked};
use super::roster::Record;
use super::session::Session;
use super::{Guest, halt};
use crate::os::Process;

/// How long a hook waits for the shim, and how long the agent then gets to load its tools.
const SHIM_START: Duration = Duration::from_millis(1750);
const HANDSHAKE: Duration = Duration::from_millis(750);
// A hook gives up on its guest after that long.
const _: () =
    assert!(SHIM_START.as_millis() + HANDSHAKE.as_millis() < RECONNECT_GRACE.as_millis() as u128);

/// A hook that came before its agent had joined.
pub struct Early {
    pub agent: Process,
    pub event: String,
    pub class: Option<Class>,
    pub payload: String,
}

/// Takes in a hook that the process `pid` ran, and gives what the hook is to print.
pub async fn ran(
    guest: &Rc<Guest>,
    pid: u32,
    event: &str,
    class: Option<Class>,
    payload: &str,
) -> String {
    match identity::of_hook(guest, pid).await {
        Some(Hooked::Session(session)) => {
            if guest.with_profile(&session, |profile| profile.awaits_shim(event, payload)) {
                await_shim(|| session.presence().shim).await;
            }
            // The agent waits for its hook, and each save takes half a millisecond.
            return session.batch(|| hear(guest, &session, event, class, payload));
        }
        Some(Hooked::Newcomer(agent, name)) => {
            guest.joins.keep(Early { agent, event: event.into(), class, payload: payload.into() });
            if guest.settings().agents.get(&name).is_some_and(|it| it.awaits_shim(event, payload)) {
                let has_shim =
                    |it: &Rc<Session>| it.record().process == Some(agent) && it.presence().shim;
                await_shim(|| guest.sessions.borrow().values().any(has_shim)).await;
            }
        }
        None => {}
    }
    String::new()
}

/// Notes what a session's hook says, and gives what the hook is to print.
pub fn hear(
    guest: &Guest,
    session: &Session,
    event: &str,
    class: Option<Class>,
    payload: &str,
) -> String {
    guest.follow_folder(session);
    if let Some(allow) = allow_own_mail(guest, session, event, payload) {
        return allow;
    }
    let heard = guest.with_profile(session, |profile| profile.hear(event, payload));
    // The mode that it started in says nothing new. Codex's is `bypassPermissions` in a sandbox too.
    let Record { access, first_mode, .. } = session.record().clone();
    let at_start = access.filter(|_| heard.mode.is_some() && heard.mode == first_mode);
    let class = class.or(at_start.map(Access::class)).or(heard.class);

    if let Some(id) =
        heard.conversation.filter(|id| session.record().conversation.as_ref() != Some(id))
    {
        session.amend(|record| record.conversation = Some(id.clone()));
        session.report(Report::Conversation(&id));
        session.prompted.set(false);
    }
    session.prompted.update(|prompted| prompted || heard.prompt.is_some());
    if let Some(mode) = heard.mode.filter(|mode| session.record().mode.as_ref() != Some(mode)) {
        session.amend(|record| record.mode = Some(mode.clone()));
        session.report(Report::Mode(&mode));
    }
    if heard
        .prompt
        .as_ref()
        .is_some_and(|it| guest.with_profile(session, |agent| agent.is_typed(it)))
    {
        session.report_prompt();
    }
    // This is the receipt for a notice, however it got to the prompt.
    let is_receipt = heard.prompt.as_ref().is_some_and(|prompt| prompt.contains(Notice::TEXT));
    // Without a screen to look at, a new turn is the only sign that the prompt was emptied.
    let emptied =
        is_receipt || heard.activity == Some(Activity::Busy) && !guest.reads_screen(session);
    session.amend(|record| {
        record.class = class.or(record.class);
        record.pasted &= !emptied;
        record.heard = true;
        record.transcript = heard.transcript.or(record.transcript.take());
        record.in_turn |= heard.activity == Some(Activity::Busy);
    });
    if let Some(text) = &heard.error {
        halt::failed(session, text);
    } else if heard.interrupted {
        halt::interrupted(session);
    } else if heard.turn_ended {
        session.amend(|record| (record.halt, record.resets) = (None, None));
    }

    let owed = session.owed();
    let reply = owed.and_then(|notice| {
        guest.with_profile(session, |it| it.continue_turn(event, payload, &notice.to_string()))
    });
    let activity = reply.as_ref().map(|_| Activity::Busy).or(heard.activity);
    if activity == Some(Activity::Idle)
        && session.record().pane.is_some()
        && !guest.reads_screen(session)
    {
        session.await_prompt();
    }
    if activity.is_some() || heard.turn_ended {
        let before = session.record().activity;
        session.shift(activity.unwrap_or(before), heard.turn_ended);
    }
    session.publish();

    if let Some(notice) = owed.filter(|_| is_receipt || reply.is_some()) {
        session.noticed(notice);
    }
    reply.or_else(|| urge(guest, session, event, payload)).unwrap_or_default()
}

/// What a hook prints to show an urgent notice in the middle of a turn, once. The notice stays owed,
/// so an agent that works on regardless gets it again when its turn ends.
fn urge(guest: &Guest, session: &Session, event: &str, payload: &str) -> Option<String> {
    let notice = session.owed().filter(|&it| it.urgent && session.urged.get() != Some(it))?;
    let text = format!("{notice} {}", Notice::URGENT);
    let reply =
        guest.with_profile(session, |profile| profile.urgent_reply(event, payload, &text))?;
    session.urged.set(Some(notice));
    Some(reply)
}

/// What a hook prints that asks to read a file in the session's own inbox folder.
fn allow_own_mail(guest: &Guest, session: &Session, event: &str, payload: &str) -> Option<String> {
    let (path, allow) =
        guest.with_profile(session, |profile| profile.asks_to_read(event, payload))?;
    let inbox = guest.home.inbox_of(session.id).canonicalize().ok()?;
    fs::canonicalize(path).ok()?.starts_with(inbox).then_some(allow)
}

async fn await_shim(is_there: impl Fn() -> bool) {
    let deadline = Instant::now() + SHIM_START;
    while !is_there() && Instant::now() < deadline {
        sleep(Duration::from_millis(25)).await;
    }
    // Nothing tells when the agent has taken in the shim's answers.
    sleep(HANDSHAKE).await;
}
