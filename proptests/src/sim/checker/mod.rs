//! Checks the promises after each step of one host, and for each result that reaches an agent.

mod groups;
mod landings;
mod messages;

use std::collections::{BTreeMap, BTreeSet};

use recado_core::hosts::{DeliveryStatus, PeerEvent};
use recado_core::limits::NOTICES;
use recado_core::wire::{Answer, Caller, Order, Report};
use recado_core::{
    Call, CallId, Code, Effect, Envelope, Exchange, ExchangeId, Halt, Incoming, Input, Kind, Life,
    MessageId, MessageState, Party, Record, Reply, Route, SessionId, State, Status, StepOutcome,
};

use self::groups::GroupChecker;
use self::landings::LandingChecker;
use super::model::{Expected, Model};
use super::privileges::PrivilegeChecker;
use super::prompts::PromptChecker;
use super::{MACHINES, PEER, Side, teams};
use crate::TestHost;

/// What has really happened to one message on one host.
#[derive(Clone, Copy, Debug, Default)]
pub struct MessageHistory {
    state: Option<MessageState>,
    /// The broker's next id before the step that brought the message into its state. Later notes
    /// have this id, or a higher one.
    pub since: u64,
    relayed: bool,
    /// Whether the message, or its copy on the peer, has waited for an operator.
    delayed: bool,
    /// Whether an operator approved the message, or its copy, after it was withheld or had expired.
    pub approved_late: bool,
    /// Whether the sender got a result which says that the message was accepted.
    pub accepted: bool,
    /// Whether an agent got a result that contains the message.
    pub seen: bool,
    /// The message's copy on the peer, once that is relayed.
    pub copy: Option<MessageId>,
    spooled: bool,
    received: bool,
    notices: u8,
}

#[derive(Default)]
pub struct Checker {
    model: Model,
    privileges: PrivilegeChecker,
    landings: LandingChecker,
    groups: GroupChecker,
    pub prompts: PromptChecker,
    /// Indexed by message id.
    histories: Vec<MessageHistory>,
    /// The messages that were withheld, or have expired.
    pub withheld: Vec<MessageId>,
    /// The calls whose callers were told that they are refused.
    pub refused: BTreeMap<CallId, Code>,
    /// The relayed message of each call to each recipient. The flag tells a bare `close` or `cancel` from its
    /// separate text.
    pub applied: BTreeMap<(CallId, bool, Party), MessageId>,
    /// The latest relayed message from each sender to each recipient, on either host.
    latest: BTreeMap<(Party, Party), MessageId>,
    /// The sessions that have been archived at some time.
    pub archived: BTreeSet<SessionId>,
    /// The exchanges whose end both sides have learnt of, even if they were reopened since.
    pub ended: BTreeSet<ExchangeId>,
    /// The number of each session's last notice.
    noticed: BTreeMap<SessionId, u32>,
    /// For the current step: the predicted result of its call, the caller, and the next id before
    /// it.
    expected: Option<Expected>,
    caller: Option<Party>,
    next_id: u64,
}

/// The peer host, and its checker.
type Other<'a> = (&'a TestHost, &'a mut Checker);

/// Whether a message justifies a notice.
pub fn wakes(envelope: &Envelope) -> bool {
    !envelope.quiet && !matches!(envelope.kind, Kind::Report | Kind::Close)
}

pub fn is_from_peer(envelope: &Envelope) -> bool {
    envelope.origin == PEER && envelope.from != Party::Recado
}

impl Checker {
    pub fn new(side: Side) -> Self {
        Self { model: Model::new(side), ..Self::default() }
    }

    pub fn history(&self, id: MessageId) -> MessageHistory {
        self.histories.get(id.0 as usize).copied().unwrap_or_default()
    }

    fn entry(&mut self, id: MessageId) -> &mut MessageHistory {
        self.histories
            .resize(self.histories.len().max(id.0 as usize + 1), MessageHistory::default());
        &mut self.histories[id.0 as usize]
    }

    pub fn copied(&mut self, id: MessageId, route: Route) {
        let history = self.entry(id);
        assert!(
            history.spooled || route != Route::FromSpool,
            "files that were never taken: {id:?}"
        );
        *(if route == Route::ToSpool { &mut history.spooled } else { &mut history.received }) =
            true;
    }

    /// Checks a result that has reached a caller, with the messages in `seen`.
    pub fn on_result(
        &mut self,
        host: &TestHost,
        caller: Caller,
        call: CallId,
        answer: &Answer<'_>,
        seen: &[MessageId],
    ) {
        if answer.refused {
            let code = answer.json.parse().expect("a code");
            // Neither of these codes means that an earlier copy of the call did nothing.
            let gone = matches!(caller, Caller::Session(id) if self.archived.contains(&id));
            if code != Code::OutcomeUnknown && !(code == Code::Archived && gone) {
                self.refused.insert(call, code);
            }
        } else if let Ok(id) = answer.json.parse() {
            self.entry(id).accepted = true;
        } else {
            for id in self.groups.accepted.remove(&call).unwrap_or_default() {
                self.entry(id).accepted = true;
            }
        }
        assert!(seen.is_sorted(), "a result is out of order: {seen:?}");
        for &id in seen {
            let to = host.store.records.envelopes[&id].to.session().map(Caller::Session);
            assert!(
                to == Some(caller) && self.history(id).relayed,
                "another's mail is shown: {id:?}"
            );
            self.entry(id).seen = true;
        }
    }

    pub fn before(&mut self, host: &TestHost, input: Input<'_>) {
        self.model.clock_shows(host.now);
        self.landings.before(host, input);
        self.groups.before(self.model.at(host), input);
        (self.expected, self.caller, self.next_id) = (None, None, host.broker().next_id());
        match input {
            Input::Call(incoming) => {
                self.expected = self.model.at(host).expect(incoming);
                self.caller = self.model.at(host).caller(incoming).ok();
            }
            Input::Report(_, id, Report::Noticed(notice))
                if host.broker().session(id).is_some() =>
            {
                let last = self.noticed.entry(id).or_default();
                if std::mem::replace(last, notice.number.max(*last)) < notice.number {
                    let covered = host.broker().unread(id).filter(|it| it.id <= notice.through);
                    covered.for_each(|it| {
                        self.entry(it.id).notices = self.history(it.id).notices.saturating_add(1)
                    });
                }
            }
            Input::FromPeer(_, PeerEvent::Answered(mark), _) => {
                let worker = mark.from.and_then(|id| host.broker().proxy_of(PEER, id));
                let call = CallId::for_peer_message(mark.message);
                let ask = worker.and_then(|it| host.store.made_by(it.id.into(), call));
                ask.inspect(|ask| self.model.closed_there(ask.id));
            }
            _ => {}
        }
    }

    pub fn after(&mut self, host: &TestHost, input: Input<'_>, mut other: Other<'_>) {
        self.privileges.after(host, input, &host.store.effects);
        self.landings.after(host, input, self.next_id);
        self.groups.after(host, input);
        self.prompts.after(host, input);
        teams::check_waiting(host);
        let goes_back = matches!(
            input,
            Input::BringBack(_)
                | Input::StepDone(_, _, StepOutcome::Conflict | StepOutcome::CheckFailed)
        );
        for effect in &host.store.effects {
            match *effect {
                Effect::Store(Record::Envelope(ref it)) => {
                    self.on_message_stored(host, input, it, &mut other)
                }
                Effect::Store(Record::Exchange(ref it)) => {
                    self.model.exchange_stored(it, goes_back);
                    self.check_asker_knows(host, it);
                    self.ended.extend(
                        (it.phase.is_final() && it.phase != Status::Lapsed).then_some(it.id),
                    );
                }
                Effect::Store(Record::Session(ref it)) if it.life == Life::Archived => {
                    self.archived.insert(it.id);
                    self.model.archived(it)
                }
                Effect::Discard(ref it) => {
                    let history = self.entry(it.id);
                    (history.spooled, history.received) = (false, false);
                }
                Effect::Forward(_, ref it) => {
                    let files = host.store.records.envelopes[&it.message].files;
                    assert!(
                        !files || self.history(it.message).spooled,
                        "a message is forwarded without its files"
                    );
                }
                Effect::Trust(..) => assert!(
                    matches!(
                        input,
                        Input::Approve { always: true, .. }
                            | Input::ApproveLate { always: true, .. }
                    ),
                    "trust is given by another than the operator"
                ),
                _ => {}
            }
        }
        if let Input::FromPeer(_, &PeerEvent::DeliveryStatus(id, DeliveryStatus::Withdrawn), _) =
            input
            && host.store.records.envelopes.get(&id).is_some_and(|it| !is_from_peer(it))
        {
            self.model.closed_there(id);
        }
        host.broker().exchanges().for_each(|it| self.model.check_status(it));
        self.check_notices(host);
        match input {
            Input::Call(incoming) => self.check_reply(host, incoming),
            Input::Configure(_) => self.check_reach(host),
            _ => {}
        }
    }

    fn check_reply(&self, host: &TestHost, incoming: Incoming<'_>) {
        let call = CallId { link: incoming.link, number: incoming.request.number };
        let reply = host.store.effects.iter().find_map(|effect| match effect {
            Effect::Reply(_, _, id, reply) if *id == call => Some(reply),
            _ => None,
        });
        let refusal = if let Some(&Reply::Refused(it)) = reply { Some(it) } else { None };
        let agrees = self.expected.as_ref().is_none_or(|it| it.admits(refusal));
        assert!(agrees, "the model has another result: {:?}, not {reply:?}", self.expected);
        if let (Call::ListPeers { .. }, None, Some(me)) =
            (&incoming.request.call, refusal, self.caller)
        {
            let rules = self.model.at(host);
            let peers = rules.listed().filter(|it| rules.reaches(incoming.machine, it.machine));
            let peers = peers.filter(|it| me != it.id.into());
            assert!(host.broker().peers(me).eq(peers), "a listing goes against reach");
            let machines = MACHINES.into_iter().filter(|&it| rules.reaches(incoming.machine, it));
            assert!(
                host.broker().reachable(me).map(|it| it.id).eq(machines),
                "a listing goes against reach"
            );
        }
    }

    /// Checks that a change of settings ends what it puts out of reach, and nothing else.
    fn check_reach(&self, host: &TestHost) {
        let rules = self.model.at(host);
        let ends = |it: &Exchange| [it.asker, it.worker].map(|id| host.session(id));
        let reached = |it: &Exchange| rules.reaches(ends(it)[0].machine, ends(it)[1].machine);
        assert!(host.broker().exchanges().all(reached), "an exchange outlasts its reach");
        for effect in &host.store.effects {
            if let Effect::Store(Record::Exchange(it)) = effect
                && it.phase == Status::Cancelled
            {
                let orphaned = ends(it)[0].life == Life::Archived;
                assert!(orphaned || !reached(it), "an exchange is cancelled within reach: {it:?}");
            }
        }
        let stoppable = |it: &&Envelope| it.state.is_pending() && !it.state.is_on_peer();
        for it in host.broker().envelopes().filter(stoppable) {
            let to = it.to.session().map(|id| host.session(id)).expect("it is in a mailbox");
            assert!(
                rules.may_go(it.kind, (it.from, it.origin), to),
                "a message outlasts its reach: {it:?}"
            );
        }
    }

    /// Checks that a notice is ordered only for a message with notices left, and never during a
    /// call.
    fn check_notices(&self, host: &TestHost) {
        let mut latest = BTreeMap::new();
        for effect in &host.store.effects {
            if let Effect::Order(_, id, Order::Notice(notice)) = *effect {
                latest.insert(id, notice);
            }
        }
        let broker = host.broker();
        for (id, _) in
            latest.into_iter().filter(|it| it.1.is_some() && broker.session(it.0).is_some())
        {
            let owed = |it: &Envelope| wakes(it) && self.history(it.id).notices < NOTICES;
            assert!(broker.unread(id).any(owed), "a notice too many: {id:?}");
            assert!(broker.state(id) != State::Waiting, "a notice during a call: {id:?}");
            let is_interrupted =
                broker.presence(id).is_some_and(|it| it.halt == Some(Halt::Interrupted));
            let has_news = broker.unread(id).any(|it| it.notices == 0);
            assert!(!is_interrupted || has_news, "an interrupted agent is started again: {id:?}");
        }
    }

    /// Checks that an asker is told of an ending that it did not cause.
    fn check_asker_knows(&self, host: &TestHost, exchange: &Exchange) {
        let asker = host.session(exchange.asker);
        let listens = asker.life != Life::Archived && asker.machine != PEER;
        let told = || {
            host.broker()
                .unread(asker.id)
                .any(|it| it.exchange == Some(exchange.id) && it.id.0 >= self.next_id)
        };
        if listens && matches!(exchange.phase, Status::Failed | Status::Cancelled) {
            assert!(
                self.caller == Some(asker.id.into()) || told(),
                "an exchange ends without a note to its asker: {exchange:?}"
            );
        }
    }
}
