//! Hooks, the first source of what an agent is doing. They count while the host is away, too.

use std::rc::Rc;

use recado_core::wire::Report;
use recado_core::{Activity, Class, Notice};

use super::{Guest, identity};

/// Takes in a hook that the process `pid` ran, and gives what the hook is to print.
pub async fn ran(
    guest: &Rc<Guest>,
    pid: u32,
    event: &str,
    class: Option<Class>,
    payload: &str,
) -> String {
    let Some(session) = identity::of_hook(guest, pid).await else { return String::new() };
    let heard = guest.with_profile(&session, |profile| profile.hear(event, payload));

    if let Some(id) =
        heard.conversation.filter(|id| session.record().conversation.as_ref() != Some(id))
    {
        session.amend(|record| record.conversation = Some(id.clone()));
        session.report(Report::Conversation(&id));
    }
    if let Some(mode) = heard.mode.filter(|mode| session.record().mode.as_ref() != Some(mode)) {
        session.amend(|record| record.mode = Some(mode.clone()));
        session.report(Report::Mode(&mode));
    }
    // This is the receipt for a notice, however it got to the prompt.
    let is_receipt = heard.prompt.is_some_and(|prompt| prompt.contains(Notice::TEXT));
    // Without a screen to look at, a new turn is the only sign that the prompt was emptied.
    let emptied =
        is_receipt || heard.activity == Some(Activity::Busy) && !guest.reads_screen(&session);
    session.amend(|record| {
        record.class = class.or(heard.class).or(record.class);
        record.pasted &= !emptied;
    });

    let owed = session.owed();
    let reply = owed.and_then(|_| {
        guest.with_profile(&session, |it| it.continue_turn(event, payload, Notice::TEXT))
    });
    let activity = reply.as_ref().map(|_| Activity::Busy).or(heard.activity);
    if activity.is_some() || heard.turn_ended {
        let before = session.record().activity;
        session.shift(activity.unwrap_or(before), heard.turn_ended);
    }
    session.publish();

    if let Some(notice) = owed.filter(|_| is_receipt || reply.is_some()) {
        session.noticed(notice);
    }
    reply.unwrap_or_default()
}
