//! Predicts which calls are refused, and with what code, by running the checks in their documented
//! order.

use recado_core::limits::{DEPTH, TITLE_CHARS, UNREAD};
use recado_core::wire::Caller;
use recado_core::{
    Call, CallId, Code, Connection, Delegation, Digest, Envelope, Exchange, Inbound, Incoming,
    Kind, Life, Limit, MachineId, MessageState, Party, Prefix, Refusal, Screening, Session, Span,
    State, Status, Time, WorkState,
};

use super::{Model, Rules};
use crate::sim::{MACHINES, PEER, teams};
use crate::{LOCAL, VM};

/// The milliseconds in which one message is refilled, at 30 a minute.
const REFILL: u64 = 2000;

/// The predicted result of a call.
#[derive(Debug, Default)]
pub struct Expected {
    /// The code of the first check that the call fails.
    refusal: Option<Code>,
    /// Whether the call gets as far as a table that may be full.
    needs_capacity: bool,
    /// Whether the call gets as far as brakes that the model does not track for it.
    may_be_braked: bool,
    /// Whether a tick is overdue, which may archive the recipient as the message arrives.
    late: bool,
}

impl Expected {
    pub fn admits(&self, refusal: Option<Refusal>) -> bool {
        let tolerated = match refusal {
            Some(Refusal::Limit(Limit::Depth | Limit::Delegates(_))) | None => false,
            Some(Refusal::Limit(_)) => self.needs_capacity,
            Some(Refusal::RateLimited(_) | Refusal::InboxFull(_)) => self.may_be_braked,
            Some(Refusal::Archived(_)) => self.late,
            Some(_) => false,
        };
        tolerated || refusal.map(Refusal::code) == self.refusal
    }
}

fn check(passes: bool, otherwise: Code) -> Result<(), Code> {
    if passes { Ok(()) } else { Err(otherwise) }
}

fn only<T>(mut all: impl Iterator<Item = T>, otherwise: Code) -> Result<Option<T>, Code> {
    let first = all.next();
    check(all.next().is_none(), otherwise).map(|()| first)
}

impl Model {
    pub fn clock_shows(&mut self, now: Time) {
        if now < self.latest {
            self.rate_uncertain_until = self.latest + Span::minutes(1);
        }
        self.latest = self.latest.max(now);
    }

    /// Charges a new message to its sender's rate.
    pub fn sent(&mut self, envelope: &Envelope, burst: u32, now: Time) {
        let Some(to) = envelope.to.session().filter(|_| burst > 0 && !envelope.reserved) else {
            return;
        };
        if envelope.kind != Kind::Brief {
            let refilled_at = self.refilled_at.entry((envelope.from, to)).or_default();
            let spent = now + Span::millis(REFILL * u64::from(burst));
            *refilled_at = now.max(spent.min(*refilled_at)) + Span::millis(REFILL);
        }
    }

    pub fn archived(&mut self, session: &Session) {
        self.refilled_at.retain(|&(from, _), _| from != session.id.into());
    }
}

impl<'a> Rules<'a> {
    /// Predicts a call's result, unless it repeats a call that has made a message.
    pub fn expect(self, incoming: Incoming<'_>) -> Option<Expected> {
        let late = self.host.broker().deadline().is_some_and(|at| at <= self.host.now);
        let mut expected = Expected { late, ..Expected::default() };
        let id = CallId { link: incoming.link, number: incoming.request.number };
        expected.refusal = match self.caller(incoming) {
            Ok(_) if incoming.request.call.recipients().is_some() => return None,
            Ok(from) if self.host.store.made_by(from, id).is_some() => return None,
            Ok(from) => self.predict(from, incoming, &mut expected).err(),
            Err(Code::Archived)
                if matches!(incoming.request.call, Call::Read(_) | Call::Unread(_)) =>
            {
                None
            }
            Err(code) => Some(code),
        };
        Some(expected)
    }

    /// The caller's true identity.
    pub fn caller(self, incoming: Incoming<'_>) -> Result<Party, Code> {
        match incoming.caller {
            Caller::Operator if incoming.machine == LOCAL => Ok(Party::Operator),
            Caller::Operator | Caller::Script => Ok(Party::Script(incoming.machine)),
            Caller::Session(id) => {
                let own = self.session(id).filter(|it| it.machine == incoming.machine);
                check(own.ok_or(Code::NoIdentity)?.life != Life::Archived, Code::Archived)?;
                Ok(id.into())
            }
        }
    }

    fn predict(self, from: Party, incoming: Incoming<'_>, it: &mut Expected) -> Result<(), Code> {
        let call = &incoming.request.call;
        let by_operator =
            matches!(call.kind(), Some(Kind::Answer | Kind::Steer | Kind::Close | Kind::Cancel));
        let by_anyone = call.kind() == Some(Kind::Message);
        let entitled =
            from.session().is_some() || by_anyone || (by_operator && from == Party::Operator);
        check(entitled, Code::NoIdentity)?;
        match (call, call.kind()) {
            (_, Some(kind)) => self.predict_send(kind, from, incoming, it),
            (Call::ListPeers { .. }, _) => check(self.allows(from, |it| it.list), Code::Disabled),
            (&Call::Wait { exchange, .. }, _) => {
                exchange.map(|id| self.exchange(from, Some(id))).transpose()?;
                it.needs_capacity = true;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn predict_send(
        self,
        kind: Kind,
        from: Party,
        incoming: Incoming<'_>,
        expected: &mut Expected,
    ) -> Result<(), Code> {
        let (call, sender) = (&incoming.request.call, (from, incoming.machine));
        let has_files = !call.files().is_empty();
        check(has_files || kind.ends_exchange() || !call.text().1.is_empty(), Code::Invalid)?;
        let may_open = from == Party::Operator || self.allows(from, |it| it.send);
        let (to, machine) = match *call {
            Call::SendMessage { to, .. } | Call::Request { to, .. } => {
                check(!to.is_empty(), Code::Invalid)?;
                check(may_open, Code::Disabled)?;
                let to = self.addressee(sender, to)?;
                check(self.may_go(kind, sender, to), Code::OutOfReach)?;
                check(self.host.broker().state(to.id) != State::Archived, Code::Archived)?;
                check(kind == Kind::Message || from != to.id.into(), Code::Invalid)?;
                (Some(to), to.machine)
            }
            Call::Delegate(ref delegation) => {
                check(delegation.title.len() <= TITLE_CHARS, Code::TooLarge)?;
                check(may_open, Code::Disabled)?;
                (None, self.workplace(sender, delegation)?)
            }
            _ => {
                let to = self.other_end(kind, from, call, expected)?;
                if kind.ends_exchange() {
                    return Ok(());
                }
                check(to.life != Life::Archived, Code::Archived)?;
                (Some(to), to.machine)
            }
        };
        expected.needs_capacity = true;
        let is_off = self.host.broker().connection(machine) == Connection::Off;
        let stays_off = is_off && ![LOCAL, VM, PEER].contains(&machine);
        check(!stays_off || !(has_files || to.is_none()), Code::Unavailable)?;
        match to {
            Some(to) => self.predict_brakes(kind, from, to, call, expected)?,
            None => expected.may_be_braked = true,
        }
        let flagged = incoming.screened.is_some_and(|it| it.flagged) && !has_files;
        // A new delegate has its asker's settings.
        let screening = self.screening(to.map_or(from, |it| it.id.into()));
        check(
            !flagged || from == Party::Operator || screening != Screening::Withhold,
            Code::Withheld,
        )
    }

    fn predict_brakes(
        self,
        kind: Kind,
        from: Party,
        to: &Session,
        call: &Call<'_>,
        expected: &mut Expected,
    ) -> Result<(), Code> {
        check(self.inbound(kind, from, to.id.into()) != Some(Inbound::Refuse), Code::Refused)?;
        let (brakes, now) = (self.host.config.brakes, self.host.now);
        // These may use reserved capacity, and a withheld one is charged as a message to oneself.
        if matches!(kind, Kind::Answer | Kind::Deliver) {
            expected.may_be_braked = true;
            return Ok(());
        }
        if from != Party::Operator {
            let refilled_at =
                self.model.refilled_at.get(&(from, to.id)).copied().unwrap_or_default();
            let spent = (refilled_at - now).as_millis() + REFILL > REFILL * u64::from(brakes.burst);
            expected.may_be_braked = from == to.id.into() || now < self.model.rate_uncertain_until;
            check(brakes.burst == 0 || !spent || expected.may_be_braked, Code::RateLimited)?;
            let digest = Digest::of(call.texts());
            let was_accepted =
                |it: &Envelope| !matches!(it.state, MessageState::Refused | MessageState::Withheld);
            let mut recent = self.host.store.written(from, to.id, now - brakes.duplicate_window);
            let repeated = recent.any(|it| it.digest == digest && was_accepted(it));
            check(brakes.duplicate_window == Span::ZERO || !repeated, Code::Duplicate)?;
        }
        let coming = self.host.broker().mailbox(to.id).filter(|it| {
            let waits = matches!(
                it.state,
                MessageState::Spooling | MessageState::Held | MessageState::Read
            );
            !waits && !it.reserved && (it.kind == Kind::Report) == (kind == Kind::Report)
        });
        check(coming.count() < UNREAD, Code::InboxFull)
    }

    fn live(self) -> impl Iterator<Item = &'a Session> + Clone {
        let live_sessions =
            self.host.store.live_sessions.iter().filter_map(move |&id| self.session(id));
        live_sessions.filter(|it| it.life != Life::Planned)
    }

    /// The sessions that are listed to a caller with full reach.
    pub fn listed(self) -> impl Iterator<Item = &'a Session> + Clone {
        self.live().filter(|it| it.machine != PEER).chain(self.host.broker().mirrored())
    }

    pub(super) fn addressee(
        self,
        sender: (Party, MachineId),
        address: &str,
    ) -> Result<&'a Session, Code> {
        if address == "." {
            return self.session(sender.0).ok_or(Code::NoIdentity);
        }
        if let Some((id, _)) = address.split_once('@') {
            let unknown =
                if self.party_reaches(sender, PEER) { Code::NotFound } else { Code::OutOfReach };
            return self.live().find(|it| Ok(it.id) == id.parse()).ok_or(unknown);
        }
        let (id, prefix) = (address.parse(), Prefix::parse(address));
        let begins = |it: &Session| prefix.is_some_and(|prefix| it.id.starts_with(prefix));
        let exact =
            |it: &&Session| Ok(it.id) == id || (it.machine != PEER && it.is_called(address));
        if let Some(session) = self.live().find(exact) {
            return Ok(session);
        }
        let works_there =
            |it: &Session| it.life.is_alive() && it.folder == Digest::caseless(address);
        let loose =
            self.listed().filter(|it| begins(it) || works_there(it) || it.is_called(address));
        let reached = loose.clone().filter(|it| self.party_reaches(sender, it.machine));
        let found = match only(reached, Code::Ambiguous)? {
            None => only(loose.filter(|it| it.machine != PEER), Code::OutOfReach)?,
            found => found,
        };
        let sessions = self.host.store.records.sessions.values();
        let archived = sessions.filter(|it| it.life == Life::Archived && it.machine != PEER);
        let named = archived.filter(|it| begins(it) || it.is_called(address));
        found.or_else(|| named.max_by_key(|it| (it.since, it.id))).ok_or(Code::NotFound)
    }

    /// The machine for a delegate.
    fn workplace(
        self,
        sender: (Party, MachineId),
        job: &Delegation<'_>,
    ) -> Result<MachineId, Code> {
        let named = |name| {
            MACHINES.into_iter().find(|it| self.host.machines[usize::from(it.0)].name.is(name))
        };
        let machine = job.machine.map_or(Some(sender.1), named).ok_or(Code::NotFound)?;
        check(job.agent != Some("unknown"), Code::NotFound)?;
        for id in &job.after {
            let earlier = self.exchange(sender.0, Some(id))?;
            check(sender.0 == earlier.asker.into() && !earlier.request, Code::Invalid)?;
            let is_dropped = earlier.phase == Status::Accepted
                && self.host.broker().landing_of(earlier.worker).is_none()
                && self.host.store.state_of_work(earlier.id) == WorkState::Dropped;
            check(earlier.phase <= Status::Accepted && !is_dropped, Code::WrongState)?;
        }
        check(self.reaches(sender.1, machine), Code::OutOfReach)?;
        check(self.session(sender.0).is_some_and(|it| it.depth < DEPTH), Code::Limit)?;
        let has_room =
            teams::running_delegates(self.host) < self.host.config.brakes.max_delegates as usize;
        check(has_room || !job.after.is_empty(), Code::Limit)?;
        Ok(machine)
    }

    fn open(self) -> impl Iterator<Item = &'a Exchange> + Clone {
        self.model.exchanges.keys().filter_map(|id| self.host.store.records.exchanges.get(id))
    }

    /// The exchange that a caller means. To the caller, another session's exchange does not exist.
    fn exchange(self, from: Party, id: Option<&str>) -> Result<&'a Exchange, Code> {
        let modelled = |it: &Exchange| self.model.exchanges.get(&it.id);
        let works = |it: &&Exchange| {
            from == it.worker.into()
                && modelled(it).map_or(self.host.store.was_seen_by_worker(it.id), |it| it.seen)
        };
        let found = match id {
            Some(id) => {
                let any = id.parse().ok().and_then(|id| self.host.store.records.exchanges.get(&id));
                any.filter(|it| [it.asker.into(), Party::Operator].contains(&from) || works(it))
            }
            None => {
                let owed =
                    |it: &&Exchange| modelled(it).is_some_and(|it| it.phase != Status::Delivered);
                match only(self.open().filter(works).filter(owed), Code::Ambiguous)? {
                    None => only(self.open().filter(works), Code::Ambiguous)?,
                    found => found,
                }
            }
        };
        found.ok_or(Code::NotFound)
    }

    /// The recipient of a message within an exchange, if the exchange's status allows the message.
    fn other_end(
        self,
        kind: Kind,
        from: Party,
        call: &Call<'_>,
        expected: &mut Expected,
    ) -> Result<&'a Session, Code> {
        let (exchange, by_worker) = match *call {
            Call::Answer { ask, .. } => return self.question_sender(from, ask),
            Call::Ask { exchange, .. }
            | Call::Report { exchange, .. }
            | Call::Deliver { exchange, .. } => (self.exchange(from, exchange)?, true),
            Call::Steer { exchange, .. }
            | Call::Close { exchange, .. }
            | Call::Cancel { exchange, .. } => (self.exchange(from, Some(exchange))?, false),
            _ => unreachable!("{call:?}"),
        };
        check(by_worker == (from == exchange.worker.into()), Code::Invalid)?;
        let is_remote = [exchange.asker, exchange.worker]
            .iter()
            .any(|&id| self.host.broker().session(id).is_some_and(|it| it.machine == PEER));
        check(from != Party::Operator || kind == Kind::Cancel || !is_remote, Code::Refused)?;
        let modelled = self.model.exchanges.get(&exchange.id).ok_or(Code::WrongState)?;
        let steers = |it: &Envelope| (it.kind, it.exchange) == (Kind::Steer, Some(exchange.id));
        let allowed = match kind {
            Kind::Deliver if self.host.broker().unread(exchange.worker).any(steers) => false,
            Kind::Steer => modelled.seen,
            Kind::Close => modelled.status() == Status::Delivered,
            Kind::Cancel => true,
            _ => matches!(modelled.phase, Status::Working | Status::Delivered),
        };
        check(allowed, Code::WrongState)?;
        expected.needs_capacity = matches!(kind, Kind::Ask | Kind::Steer);
        self.session(if by_worker { exchange.asker } else { exchange.worker }).ok_or(Code::NotFound)
    }

    /// The session that asked a question which this caller may answer.
    fn question_sender(self, from: Party, ask: &str) -> Result<&'a Session, Code> {
        let ask = ask.parse().ok().and_then(|id| self.host.store.records.envelopes.get(&id));
        let ask =
            ask.filter(|it| [it.to, Party::Operator].contains(&from)).ok_or(Code::NotFound)?;
        check(
            self.model.exchanges.values().any(|it| it.questions.contains(&ask.id)),
            Code::WrongState,
        )?;
        self.session(ask.from).ok_or(Code::NotFound)
    }
}
