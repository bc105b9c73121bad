//! What holds in every test: of each effect as it is emitted, and of the broker after each step.

use recado_core::wire::Caller;
use recado_core::{
    Broker, Class, Effect, Envelope, Exchange, Inbound, Kind, Landing, LandingStatus, Life,
    MessageState, Party, Record, Refusal, Reply, Status,
};

use crate::{MemoryWorld, Records};

/// Checks an effect against the records as they are just before it.
pub fn check_effect(records: &Records, effect: &Effect<'_>) {
    match effect {
        Effect::Store(Record::Exchange(after)) => {
            let remote =
                records.sessions.get(&after.asker).is_some_and(|it| it.remote_id.is_some());
            // A peer's verdict can race with a question, or be on a delivery that the peer approved
            // late.
            if !(remote && matches!(after.phase, Status::Accepted | Status::Rejected)) {
                check_transition(records.exchanges.get(&after.id), after);
            }
        }
        Effect::Store(Record::Envelope(after)) => check_envelope(records, after),
        Effect::Store(Record::Landing(after)) => {
            check_landing(records.landings.get(&after.id), after)
        }
        Effect::Reply(_, caller, _, reply) => check_reply(records, *caller, reply),
        _ => {}
    }
}

/// Checks an exchange's transition against the table of allowed ones. A record is created before
/// its opening is screened, so it begins as `starting`, and may go from there to `held`.
fn check_transition(before: Option<&Exchange>, after: &Exchange) {
    use Status::*;
    let Some(before) = before else { return assert_eq!(after.status(), Starting) };
    let allowed = match (before.status(), after.status()) {
        // A delegation is reopened when its work goes back to its author, and a lapsed request when
        // a peer approves a steer in it.
        (from, to) if from.is_final() => to == Working && (!after.request || from == Lapsed),
        (from, to) if from == to => true,
        (Starting, Held) => before.phase == Sending,
        (Held | Waiting, Starting) => true,
        (Starting | Held, Waiting) => before.phase.is_unseen() && !after.after.is_empty(),
        (Starting, Working) => before.phase == Starting,
        (Working | Delivered, Asking) => before.phase == after.phase,
        (Asking, Working) => before.phase == Working,
        (Working | Asking, Delivered) | (Delivered, Working | Accepted | Rejected) => true,
        (Delivered, Lapsed) => before.request && before.reply_read.is_some(),
        (_, Cancelled) => true,
        (_, Failed) => before.phase != Delivered,
        _ => false,
    };
    assert!(allowed, "no row of the table leads from {before:?} to {after:?}");
}

/// Checks a landing's transition, and that it stays about the same commit and the same target.
fn check_landing(before: Option<&Landing>, after: &Landing) {
    use LandingStatus::*;
    let Some(before) = before else {
        return assert!(matches!(after.status, Held | Queued), "a landing begins as {after:?}");
    };
    let subject =
        |it: &Landing| (it.work, it.head, it.machine, it.target, it.options, it.runs_checks);
    assert_eq!(subject(before), subject(after), "a landing changes its subject");
    let allowed = match (before.status, after.status) {
        (from, _) if from.is_final() => false,
        (Held, Queued)
        | (Queued | Checking | Blocked, Checking)
        | (Checking, Blocked)
        | (_, Failed) => true,
        (Checking, Landed) => before.checked.is_some() && before.checked == after.checked,
        (Checking, Conflict) => before.checked.is_none(),
        (from, Denied | Stale) => from != Checking || before.checked.is_none(),
        _ => false,
    };
    assert!(allowed, "no transition leads from {before:?} to {after:?}");
}

fn check_envelope(records: &Records, after: &Envelope) {
    let before = records.envelopes.get(&after.id).map(|it| it.state);
    let recipient = after.to.session().and_then(|id| records.sessions.get(&id));
    if before.is_none() && after.kind == Kind::Note {
        let can_read =
            recipient.is_some_and(|it| !matches!(it.life, Life::Planned | Life::Archived));
        assert_eq!(after.state == MessageState::Unread, can_read, "a note is dropped: {after:?}");
    }
    let earlier = records.envelopes.get(&after.id);
    if earlier.is_some_and(Envelope::awaits_late_decision) {
        let waits = matches!(after.state, MessageState::Held | MessageState::Spooling);
        let decided = after.approved || waits || after.state == MessageState::Denied;
        assert!(decided, "only the operator revives a message: {after:?}");
    }
    let is_over = |it: &Envelope| match it.state {
        MessageState::Refused => !it.stopped_on_peer,
        state => state == MessageState::Denied,
    };
    assert!(!earlier.is_some_and(is_over), "a rejected message changes: {after:?}");

    // Unless `inbound` is `accept`, only the operator can release a message from a `bypass`
    // session.
    let sender = after.from.session().and_then(|id| records.sessions.get(&id));
    let released = before == Some(MessageState::Held) && after.state == MessageState::Unread;
    if let (true, Some(sender), Some(recipient)) = (released, sender, recipient) {
        let leaves_bypass = (sender.class, recipient.class) == (Class::Bypass, Class::Prompts);
        let is_theirs = |it: &Exchange| {
            !it.request
                && [it.asker, it.worker].iter().all(|id| [sender.id, recipient.id].contains(id))
        };
        let waived = after.approved
            || records.exchanges.values().any(is_theirs)
            || recipient.policy.inbound == Some(Inbound::Accept)
            || records.trusted.contains(&(after.from, recipient.id));
        assert!(
            after.kind != Kind::Message || !leaves_bypass || waived,
            "a hold is passed: {after:?}"
        );
    }
}

/// Checks that a caller sees only its own mail and its own exchanges.
fn check_reply(records: &Records, caller: Caller, reply: &Reply) {
    let session = if let Caller::Session(id) = caller { Some(id) } else { None };
    if let Reply::Inbox(_, mail) | Reply::Sent { mail, .. } = reply {
        for envelope in mail.messages.iter().map(|id| records.envelopes[id]) {
            assert_eq!(Some(envelope.to), session.map(Party::Session), "another's mail");
            assert_eq!(envelope.state, MessageState::Unread);
        }
        assert!(mail.reply.is_none_or(|id| mail.messages.contains(&id)));
    }
    if let Reply::Inbox(Some(exchange), _)
    | Reply::History(Some(exchange))
    | Reply::Concluded { exchange, .. }
    | Reply::Refused(Refusal::WrongRole(exchange) | Refusal::WrongState(exchange, _)) = reply
    {
        // An exchange whose opening was refused is deleted, even while its asker waits on it.
        let Some(exchange) = records.exchanges.get(exchange) else { return };
        let known =
            caller == Caller::Operator || session.is_some_and(|id| exchange.is_known_to(id));
        assert!(known, "{caller:?} learns of {exchange:?}");
    }
}

/// Checks the broker's invariants, and that it holds exactly the records that the store says are
/// live.
pub fn check_step(broker: &Broker<'_>, store: &MemoryWorld) {
    assert_eq!(broker.check_invariants(), Ok(()));
    let Records { sessions, exchanges, envelopes, landings, .. } = &store.records;
    assert!(broker.landings().eq(landings.values().filter(|it| !it.status.is_final())));
    for &id in &store.live_sessions {
        assert_eq!(broker.session(id), sessions.get(&id));
    }
    let live_sessions =
        |id| assert!(store.live_sessions.contains(&id), "{id:?} is stored as history");
    broker.sessions().chain(broker.proxies()).for_each(|it| live_sessions(it.id));
    let open = broker.exchanges().inspect(|&it| assert_eq!(it, &exchanges[&it.id]));
    let live = broker.envelopes().inspect(|&it| assert_eq!(it, &envelopes[&it.id]));
    assert_eq!((open.count(), live.count()), (store.open_exchanges, store.live_messages));
}
