//! Shows that each invariant check can fail, by giving it a broker that breaks the rule.

use crate::broker::tables::Tables;
use crate::broker::tables::fixtures::{self, NOW};
use crate::broker::{Broker, Storage};
use crate::model::limits::{DEPTH, NOTICES, RESUMES};
use crate::model::{
    Envelope, Exchange, ExchangeId, Kind, Life, MessageId, MessageState, Presence, Question,
    Session, SessionId, Status,
};

const ANN: SessionId = SessionId(1);
const BOB: SessionId = SessionId(2);
const EXCHANGE: ExchangeId = ExchangeId(3);
const OPENING: MessageId = MessageId(4);
const NEXT_ID: u64 = 1000;

/// The rule that `damage` breaks, in a broker where `ann`'s request is unread with `bob`.
fn broken_by(damage: impl FnOnce(&mut Broker<'_>)) -> &'static str {
    let mut storage = Storage::<1, 2, 70, 256, 1, 1>::new();
    let mut broker = storage.broker(NEXT_ID);
    for (id, name) in [(ANN, "ann"), (BOB, "bob")] {
        let session = Session { depth: DEPTH, ..fixtures::session(id, name) };
        broker.add_session(session, NOW);
    }
    broker.add_exchange(Exchange::new(EXCHANGE, true, ANN, BOB, OPENING, NOW));
    broker.add_message(Envelope {
        exchange: Some(EXCHANGE),
        state: MessageState::Unread,
        ..Envelope::new(OPENING, Kind::Request, ANN.into(), BOB.into(), NOW)
    });
    assert_eq!(broker.check_invariants(), Ok(()));
    damage(&mut broker);
    broker.check_invariants().err().unwrap_or("nothing")
}

fn ann<'b>(broker: &'b mut Broker<'_>) -> &'b mut Session {
    broker.tables.sessions.unchecked_mut(ANN)
}

fn opening<'b>(broker: &'b mut Broker<'_>) -> &'b mut Envelope {
    let Tables { sessions, mailboxes, .. } = &mut broker.tables;
    mailboxes.unchecked_mut(&sessions.get(BOB).unwrap().mailbox, OPENING)
}

fn exchange<'b>(broker: &'b mut Broker<'_>) -> &'b mut Exchange {
    broker.tables.exchanges.unchecked_mut(EXCHANGE)
}

fn add_messages(broker: &mut Broker<'_>, count: u64, kind: Kind, state: MessageState) {
    for id in (0..count).map(|it| MessageId(10 + 200 * kind as u64 + it)) {
        broker.add_message(Envelope {
            state,
            ..Envelope::new(id, kind, BOB.into(), ANN.into(), NOW)
        });
    }
}

fn request(broker: &mut Broker<'_>, count: u64, phase: Status) {
    let reply_read = (phase == Status::Delivered).then_some(NOW);
    for id in (10..10 + count).map(ExchangeId) {
        let new = Exchange::new(id, true, BOB, ANN, MessageId(0), NOW);
        broker.add_exchange(Exchange { phase, reply_read, ..new });
    }
}

#[test]
fn each_rule_is_named_when_it_is_broken() {
    type Damage = fn(&mut Broker<'_>);
    let cases: &[(Damage, &str)] = &[
        (|it| it.mark_dirty(ANN), "every session is settled"),
        (
            |it| exchange(it).questions.push(Question { id: OPENING, asked: NOW }).unwrap(),
            "the load",
        ),
        (|it| ann(it).life = Life::Archived, "a session is live"),
        (|it| it.next_id = BOB.0, "a session is live"),
        (|it| ann(it).depth += 1, "delegations nest"),
        (|it| ann(it).remote_id = Some(BOB), "a proxy"),
        (|it| ann(it).nickname = "bob".parse().ok(), "a name means"),
        (|it| ann(it).life = Life::Planned, "a session is planned"),
        (
            |it| {
                ann(it).life = Life::Ended;
                it.agent_mut(ANN).unwrap().observe(Presence::default(), NOW);
            },
            "only a running session",
        ),
        (|it| request(it, 33, Status::Delivered), "answered requests"),
        (|it| request(it, 65, Status::Working), "open exchanges"),
        (|it| add_messages(it, 101, Kind::Message, MessageState::Unread), "an inbox"),
        (|it| add_messages(it, 101, Kind::Report, MessageState::Unread), "an inbox"),
        (|it| add_messages(it, 101, Kind::Message, MessageState::Held), "held messages"),
        (|it| opening(it).state = MessageState::Read, "a mailbox"),
        (|it| opening(it).to = ANN.into(), "a mailbox"),
        (|it| opening(it).notices = NOTICES + 1, "counters"),
        (|it| opening(it).resumes = RESUMES + 1, "counters"),
        (|it| opening(it).exchange = None, "a finished exchange"),
        (|it| exchange(it).phase = Status::Failed, "an exchange is open"),
        (|it| exchange(it).phase = Status::Asking, "an exchange is open"),
        (|it| exchange(it).asker = BOB, "its asker has"),
        (|it| exchange(it).worker = ANN, "who owes"),
        (|it| exchange(it).worker = SessionId(9), "who owes"),
        (|it| exchange(it).phase = Status::Held, "it is unseen"),
        (|it| exchange(it).opening = MessageId(9), "it starts"),
    ];
    for (damage, rule) in cases {
        let named = broken_by(damage);
        assert!(named.starts_with(rule), "expected `{rule}`, and `{named}` was broken");
    }
}

#[test]
fn what_is_just_within_the_limits_breaks_nothing() {
    let broken = broken_by(|it| {
        request(it, 32, Status::Delivered);
        add_messages(it, 100, Kind::Message, MessageState::Unread);
        add_messages(it, 100, Kind::Report, MessageState::Unread);
    });
    assert_eq!(broken, "nothing");
}
