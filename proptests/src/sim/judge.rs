//! The promises, after each step of one host, and for each result that reaches an agent.

use std::collections::{BTreeMap, BTreeSet};

use recado_core::hosts::{Fate, Tidings};
use recado_core::limits::NOTICES;
use recado_core::wire::{Answer, Caller, Order, Report};
use recado_core::{
    Call, CallId, Code, Decision, Effect, Envelope, Exchange, Halt, Hold, Inbound, Incoming, Input,
    Kind, Life, MessageId, Party, Record, Reply, Route, SessionId, Standing, State, Status,
};

use super::limits::Limits;
use super::model::{Expected, Model, Passage};
use super::{MACHINES, PEER, Side};
use crate::{Entry, Scene};

/// What has really happened to one message on one host.
#[derive(Clone, Copy, Debug, Default)]
pub struct Account {
    standing: Option<Standing>,
    /// The next id as of the step that brought it there. Later notes have this id, or a higher one.
    pub since: u64,
    relayed: bool,
    /// Whether it, or its copy on the other host, has waited for an operator.
    delayed: bool,
    /// Whether an operator has revived it, or its copy, after it was withheld or had expired.
    pub overruled: bool,
    /// Whether its sender has a result which says that it was accepted.
    pub accepted: bool,
    /// Whether an agent has a result with it.
    pub seen: bool,
    /// Its copy on the other host, once that is relayed.
    pub copy: Option<MessageId>,
    spooled: bool,
    landed: bool,
    notices: u8,
}

#[derive(Default)]
pub struct Judge {
    model: Model,
    limits: Limits,
    /// By id.
    accounts: Vec<Account>,
    /// The messages that were withheld, or have expired.
    pub withheld: Vec<MessageId>,
    /// The calls whose callers were told that they are refused.
    pub refused: BTreeMap<CallId, Code>,
    /// The message of each call that was relayed; for a `close` or `cancel`, with its text and without.
    pub applied: BTreeMap<(CallId, bool), MessageId>,
    /// The latest message that each sender has had relayed to each recipient, here or there.
    latest: BTreeMap<(Party, Party), MessageId>,
    /// The sessions that have been archived at some time.
    pub archived: BTreeSet<SessionId>,
    /// The number of each session's last notice.
    noticed: BTreeMap<SessionId, u32>,
    /// Of the current step: what is to become of its call, who makes it, and the next id before it.
    expected: Option<Expected>,
    caller: Option<Party>,
    next_id: u64,
}

/// The other host.
type Other<'a> = (&'a Scene, &'a mut Judge);

/// Whether a message is worth a notice.
pub fn wakes(envelope: &Envelope) -> bool {
    !matches!(envelope.kind, Kind::Report | Kind::Close)
}

pub fn came_from_afar(envelope: &Envelope) -> bool {
    envelope.origin == PEER && envelope.from != Party::Recado
}

impl Judge {
    pub fn new(side: Side) -> Self {
        Self { model: Model::new(side), ..Self::default() }
    }

    pub fn account(&self, id: MessageId) -> Account {
        self.accounts.get(id.0 as usize).copied().unwrap_or_default()
    }

    fn entry(&mut self, id: MessageId) -> &mut Account {
        self.accounts.resize(self.accounts.len().max(id.0 as usize + 1), Account::default());
        &mut self.accounts[id.0 as usize]
    }

    pub fn copied(&mut self, id: MessageId, route: Route) {
        let account = self.entry(id);
        assert!(
            account.spooled || route != Route::FromSpool,
            "files that were never taken: {id:?}"
        );
        *(if route == Route::ToSpool { &mut account.spooled } else { &mut account.landed }) = true;
    }

    /// A caller has a result, with these messages.
    pub fn result(
        &mut self,
        scene: &Scene,
        caller: Caller,
        call: CallId,
        answer: &Answer<'_>,
        seen: &[MessageId],
    ) {
        if answer.refused {
            let code = answer.json.parse().expect("a code");
            // Neither says that an earlier copy of the call did nothing.
            let gone = matches!(caller, Caller::Session(id) if self.archived.contains(&id));
            if code != Code::OutcomeUnknown && !(code == Code::Archived && gone) {
                self.refused.insert(call, code);
            }
        } else if let Ok(id) = answer.json.parse() {
            self.entry(id).accepted = true;
        }
        assert!(seen.is_sorted(), "a result is out of order: {seen:?}");
        for &id in seen {
            let to = scene.store.records.envelopes[&id].to.session().map(Caller::Session);
            assert!(
                to == Some(caller) && self.account(id).relayed,
                "another's mail is shown: {id:?}"
            );
            self.entry(id).seen = true;
        }
    }

    pub fn before(&mut self, scene: &Scene, input: Input<'_>) {
        self.model.clock_shows(scene.now);
        (self.expected, self.caller, self.next_id) = (None, None, scene.broker().next_id());
        match input {
            Input::Call(incoming) => {
                self.expected = self.model.at(scene).expect(incoming);
                self.caller = self.model.at(scene).caller(incoming).ok();
            }
            Input::Report(_, id, Report::Noticed(notice))
                if scene.broker().session(id).is_some() =>
            {
                let last = self.noticed.entry(id).or_default();
                if std::mem::replace(last, notice.number.max(*last)) < notice.number {
                    let covered = scene.broker().unread(id).filter(|it| it.id <= notice.through);
                    covered.for_each(|it| {
                        self.entry(it.id).notices = self.account(it.id).notices.saturating_add(1)
                    });
                }
            }
            Input::Heard(_, Tidings::Answered(mark), _) => {
                let worker = mark.from.and_then(|id| scene.broker().by_original(PEER, id));
                let call = CallId::of_crossing(mark.message);
                let ask = worker.and_then(|it| scene.store.made_by(it.id.into(), call));
                ask.inspect(|ask| self.model.answered_there(ask.id));
            }
            _ => {}
        }
    }

    pub fn after(&mut self, scene: &Scene, input: Input<'_>, mut other: Other<'_>) {
        self.limits.after(scene, input, &scene.store.effects);
        for effect in &scene.store.effects {
            match *effect {
                Effect::Store(Record::Envelope(ref it)) => self.moved(scene, input, it, &mut other),
                Effect::Store(Record::Exchange(ref it)) => {
                    self.model.exchange_stored(it);
                    self.check_asker_knows(scene, it);
                }
                Effect::Store(Record::Session(ref it)) if it.life == Life::Archived => {
                    self.archived.insert(it.id);
                    self.model.archived(it)
                }
                Effect::Discard(ref it) => {
                    let account = self.entry(it.id);
                    (account.spooled, account.landed) = (false, false);
                }
                Effect::Cross(_, ref it) => {
                    let files = scene.store.records.envelopes[&it.message].files;
                    assert!(
                        !files || self.account(it.message).spooled,
                        "it crosses without its files"
                    );
                }
                Effect::Trust(..) => assert!(
                    matches!(
                        input,
                        Input::Approve { always: true, .. } | Input::Overrule { always: true, .. }
                    ),
                    "trust is given by another than the operator"
                ),
                _ => {}
            }
        }
        scene.broker().exchanges().for_each(|it| self.model.check_status(it));
        self.check_notices(scene);
        match input {
            Input::Call(incoming) => self.check_reply(scene, incoming),
            Input::Configure(_) => self.check_reach(scene),
            _ => {}
        }
    }

    fn check_reply(&self, scene: &Scene, incoming: Incoming<'_>) {
        let call = CallId { link: incoming.link, number: incoming.request.number };
        let reply = scene.store.effects.iter().find_map(|effect| match effect {
            Effect::Reply(_, _, id, reply) if *id == call => Some(reply),
            _ => None,
        });
        let refusal = if let Some(&Reply::Refused(it)) = reply { Some(it) } else { None };
        let agrees = self.expected.as_ref().is_none_or(|it| it.admits(refusal));
        assert!(agrees, "the model has another result: {:?}, not {reply:?}", self.expected);
        if let (Call::ListPeers { .. }, None, Some(me)) =
            (&incoming.request.call, refusal, self.caller)
        {
            let rules = self.model.at(scene);
            let peers = rules.listed().filter(|it| rules.reaches(incoming.machine, it.machine));
            let peers = peers.filter(|it| me != it.id.into());
            assert!(scene.broker().peers(me).eq(peers), "a listing goes against reach");
            let machines = MACHINES.into_iter().filter(|&it| rules.reaches(incoming.machine, it));
            assert!(
                scene.broker().reachable(me).map(|it| it.id).eq(machines),
                "a listing goes against reach"
            );
        }
    }

    /// A change of settings ends what it puts out of reach, and nothing else.
    fn check_reach(&self, scene: &Scene) {
        let rules = self.model.at(scene);
        let ends = |it: &Exchange| [it.asker, it.worker].map(|id| scene.session(id));
        let reached = |it: &Exchange| rules.reaches(ends(it)[0].machine, ends(it)[1].machine);
        assert!(scene.broker().exchanges().all(reached), "an exchange outlasts its reach");
        for effect in &scene.store.effects {
            if let Effect::Store(Record::Exchange(it)) = effect
                && it.phase == Status::Cancelled
            {
                let orphaned = ends(it)[0].life == Life::Archived;
                assert!(orphaned || !reached(it), "it is cancelled within reach: {it:?}");
            }
        }
        let stoppable = |it: &&Envelope| it.standing.is_pending() && !it.standing.is_abroad();
        for it in scene.broker().envelopes().filter(stoppable) {
            let to = it.to.session().map(|id| scene.session(id)).expect("it is in a mailbox");
            assert!(
                rules.may_go(it.kind, (it.from, it.origin), to),
                "it outlasts its reach: {it:?}"
            );
        }
    }

    /// A notice is ordered only for a message that has not had them all, and not during a call.
    fn check_notices(&self, scene: &Scene) {
        let mut latest = BTreeMap::new();
        for effect in &scene.store.effects {
            if let Effect::Order(_, id, Order::Notice(notice)) = *effect {
                latest.insert(id, notice);
            }
        }
        let broker = scene.broker();
        for (id, _) in
            latest.into_iter().filter(|it| it.1.is_some() && broker.session(it.0).is_some())
        {
            let owed = |it: &Envelope| wakes(it) && self.account(it.id).notices < NOTICES;
            assert!(broker.unread(id).any(owed), "a notice too many: {id:?}");
            assert!(broker.state(id) != State::Waiting, "a notice during a call: {id:?}");
            let is_interrupted =
                broker.presence(id).is_some_and(|it| it.halt == Some(Halt::Interrupted));
            let has_news = broker.unread(id).any(|it| it.notices == 0);
            assert!(!is_interrupted || has_news, "an interrupted agent is started again: {id:?}");
        }
    }

    /// An asker is told of an ending that is not its own doing.
    fn check_asker_knows(&self, scene: &Scene, exchange: &Exchange) {
        let asker = scene.session(exchange.asker);
        let listens = asker.life != Life::Archived && asker.machine != PEER;
        let told = || {
            scene
                .broker()
                .unread(asker.id)
                .any(|it| it.exchange == Some(exchange.id) && it.id.0 >= self.next_id)
        };
        if listens && matches!(exchange.phase, Status::Failed | Status::Cancelled) {
            assert!(
                self.caller == Some(asker.id.into()) || told(),
                "it ends in silence: {exchange:?}"
            );
        }
    }

    /// A message was stored.
    fn moved(&mut self, scene: &Scene, input: Input<'_>, it: &Envelope, other: &mut Other<'_>) {
        use Standing::*;
        let before = self.account(it.id);
        if before.standing == Some(it.standing) {
            return;
        }
        if before.standing.is_none() {
            self.check_sender(scene, it, other.0);
            self.model.sent(it, scene.config.brakes.burst, scene.now);
        }
        self.check_row(scene, before, it);
        self.check_passage(scene, input, before, it);
        if !(before.relayed && it.standing == Unread) {
            self.model.message_moved(it);
        }
        let since = self.next_id;
        let account = self.entry(it.id);
        (account.standing, account.since) = (Some(it.standing), since);
        account.relayed |= it.standing == Unread;
        account.delayed |= matches!(it.standing, Held | Withheld);
        account.overruled |=
            matches!(before.standing, Some(Withheld | Expired)) && it.standing != Denied;
        let to = it.to.session().and_then(|id| scene.store.records.sessions.get(&id));
        let here = to.is_some_and(|to| to.machine != PEER);
        match it.standing {
            Withheld | Expired => self.withheld.push(it.id),
            Unread if here && !before.relayed => self.relayed(scene, it, other),
            // A fate does not tell whether a message was readable before its exchange ended there.
            Unread if matches!(input, Input::Heard(_, Tidings::Fate(_, Fate::Withdrawn), _)) => {}
            Unread if !before.relayed => assert!(before.copy.is_some(), "it never arrived: {it:?}"),
            Read => {
                let seen = before.copy.map_or(before.seen, |copy| other.1.account(copy).seen);
                assert!(seen || (!here && it.kind.ends_exchange()), "nobody has read it: {it:?}");
            }
            _ => {}
        }
    }

    /// A new message is from whoever made the call, or from the stand-in of whoever wrote it there.
    fn check_sender(&self, scene: &Scene, it: &Envelope, there: &Scene) {
        let Some(call) = scene.store.call(it.id) else {
            return assert!(it.from == Party::Recado, "nobody sent it: {it:?}");
        };
        if !came_from_afar(it) {
            return assert!(Some(it.from) == self.caller, "somebody speaks as another: {it:?}");
        }
        let original = &there.store.records.envelopes[&call.crossing()];
        let asker = || Some(there.store.records.exchanges[&original.exchange?].asker);
        let speaker = it.from.session().map(|id| scene.session(id).original);
        let same = speaker == original.from.session().or_else(asker).map(Some);
        assert!(same && it.from != Party::Operator, "somebody speaks as another: {it:?}");
        let to = original.to.session().and_then(|id| there.session(id).original);
        assert!(it.to.session() == to, "it goes astray: {it:?}");
        let text = scene.store.text(it.id);
        let bare = it.kind.ends_exchange() && text.is_empty();
        assert!(bare || text == there.store.text(original.id), "its text has changed: {it:?}");
    }

    /// Each decision is on the timeline, in the step that makes it.
    fn check_row(&self, scene: &Scene, before: Account, it: &Envelope) {
        let decisions: &[Decision] = match it.standing {
            Standing::Unread | Standing::Withdrawn if before.relayed => return,
            Standing::Unread => &[Decision::Relayed],
            Standing::Withdrawn => &[Decision::Relayed, Decision::Expired],
            Standing::Held | Standing::HeldThere => &[Decision::Held],
            Standing::Withheld => &[Decision::Withheld],
            Standing::Denied => &[Decision::Denied],
            Standing::Expired => &[Decision::Expired],
            Standing::Refused => &[Decision::Refused],
            _ => return,
        };
        let has = |&decision| scene.store.timeline.contains(&Entry::Message(it.id, decision));
        assert!(decisions.iter().any(has), "a decision has no row: {it:?}");
    }

    /// Screening, holds, reach and `refuse` stop what the model says, and nothing else.
    fn check_passage(&self, scene: &Scene, input: Input<'_>, before: Account, it: &Envelope) {
        use Standing::*;
        let rules = self.model.at(scene);
        let approved = matches!(input,
            Input::Approve { message, .. } | Input::Overrule { message, .. } if message == it.id);
        let passage = match (before.standing, it.standing) {
            _ if approved => None,
            (
                None | Some(Screening | Spooling | Held | Withheld),
                Landing | Ready | Crossing | Unread,
            ) => Some(Passage::Free),
            (None | Some(Screening), Spooling | Held) if it.hold != Some(Hold::PingPong) => {
                Some(Passage::Held)
            }
            (None | Some(Screening), Withheld) => Some(Passage::Withheld),
            _ => None,
        };
        let Some(to) = it.to.session().and_then(|id| scene.store.records.sessions.get(&id)) else {
            return;
        };
        if let Some(passage) = passage {
            let wanted = rules.passage(it);
            assert!(passage == wanted, "screening or a hold goes wrong: {wanted:?}, {it:?}");
        }
        let last_gate = if to.machine == PEER { Crossing } else { Unread };
        if it.standing == last_gate && !it.stopped_there && !before.relayed {
            assert!(rules.may_go(it.kind, (it.from, it.origin), to), "reach is passed: {it:?}");
            let refused = rules.inbound(it.kind, it.from, it.to) == Some(Inbound::Refuse);
            assert!(!refused || before.delayed, "`refuse` is passed: {it:?}");
        }
    }

    /// A message has become readable by an agent: once, in its turn, and with its files.
    fn relayed(&mut self, scene: &Scene, it: &Envelope, other: &mut Other<'_>) {
        let Account { landed, delayed, overruled, .. } = self.account(it.id);
        assert!(landed || !it.files, "it is readable before its files: {it:?}");
        let Some(call) = scene.store.call(it.id) else { return };
        let (home, judge, id) = match came_from_afar(it) {
            true => (other.0, &mut *other.1, call.crossing()),
            false => (scene, self, it.id),
        };
        let (original, account) = (&home.store.records.envelopes[&id], judge.entry(id));
        if came_from_afar(it) {
            let earlier = account.copy.replace(it.id);
            assert!(earlier.is_none() || it.kind.ends_exchange(), "it arrives twice: {it:?}");
        }
        (account.delayed, account.overruled) =
            (account.delayed | delayed, account.overruled | overruled);
        let Account { delayed, overruled, .. } = *account;
        if let Some(call) = home.store.call(id).filter(|_| !overruled) {
            let earlier = judge.applied.insert((call, scene.store.text(it.id).is_empty()), id);
            assert!(earlier.is_none(), "a call is applied twice: {original:?}");
        }
        if !delayed && !original.kind.ends_exchange() {
            let latest = judge.latest.insert((original.from, original.to), id);
            assert!(latest < Some(id), "it is overtaken: {original:?}, by {latest:?}");
        }
    }
}
