//! The checks on a message, in their order, and its acceptance. Nothing changes until all pass.

use super::arguments::check_arguments;
use crate::broker::{Body, NewSession, Step};
use crate::delivery::IdentifiedCall;
use crate::model::{
    Address, After, Call, Delegation, Digest, Envelope, Exchange, ExchangeId, Hold, HoldSet, Kind,
    Life, Limit, MachineId, MessageId, Name, Party, Refusal, SessionId, State, Status, require,
};

/// Where a message is going.
pub(crate) enum Target<'a> {
    /// To an existing session, outside any exchange or to open a request.
    Session(SessionId),
    /// To a delegate that is yet to be created, with the reasons to ask the operator first, and the
    /// delegations that it comes after.
    Delegate(NewSession<'a>, HoldSet, After),
    /// To the other end of an exchange; for an answer, about this question.
    Within(Exchange, Option<MessageId>),
}

impl Step<'_, '_> {
    /// Checks identity, arguments, `send`, reach, state and limits, `refuse` and the brakes, and
    /// then accepts the message. Screening, holds and files follow in `transit`.
    pub fn send(&mut self, identified: IdentifiedCall<'_>) -> Result<(), Refusal> {
        let (from, call) = (identified.from, identified.call);
        let kind = call.kind().filter(|&kind| may_send(from, kind)).ok_or(Refusal::NoIdentity)?;
        check_arguments(call)?;
        if kind.opens_contact() {
            self.check_may_open_contact(from)?;
        }

        let blank = Envelope::new(MessageId(0), kind, from, Party::Recado, self.now);
        let mut envelope = Envelope {
            origin: identified.incoming.machine,
            digest: Digest::of(call.texts()),
            files: !call.files().is_empty(),
            watched: matches!(call, Call::SendMessage { notify_when_idle: true, .. })
                && from.session().is_some(),
            urgent: blank.urgent || matches!(call, Call::SendMessage { urgent: true, .. }),
            ..blank
        };
        let mut stem = None;
        let target = self.resolve_target(identified, &mut stem)?;
        let machine = self.check_target(&mut envelope, &target)?;
        envelope.hops = identified.hops.unwrap_or_else(|| self.broker.hops_for(&envelope));
        if let (Target::Within(exchange, _), true) = (&target, kind.ends_exchange()) {
            return self.conclude(identified, envelope, exchange);
        }
        require(!self.world.is_full(), Refusal::StoreFull)?;
        if envelope.files || kind == Kind::Brief {
            self.broker.check_machine_on(machine)?;
        }
        self.broker.check_message_capacity(&envelope)?;
        if identified.member.is_none() {
            self.broker.check_call_capacity(from)?;
        }
        if let Some(to) = envelope.to.session() {
            self.broker.check_backlog(from, to)?;
            self.broker.check_not_refused(&envelope, to)?;
            self.check_brakes(&envelope, to)?;
            self.broker.check_inbox(&envelope, to)?;
        }
        // File names are screened too, and only the sender's machine can list them.
        let screening = identified.incoming.screened.filter(|_| !envelope.files);
        if screening.is_none_or(|screening| self.broker.withholds(&envelope, screening)) {
            self.check_withheld_rate(&envelope)?;
        }

        let envelope = self.accept(identified, envelope, target)?;
        self.apply_brakes(&envelope);
        match screening {
            Some(screening) => self.finish_screening(envelope, screening),
            None => self.save_message(envelope),
        }
        Ok(())
    }

    /// Checks the sender's `send` setting. A peer host has done so for its own sessions.
    pub fn check_may_open_contact(&self, from: Party) -> Result<(), Refusal> {
        let is_exempt = from == Party::Operator || self.broker.host_of(from).is_some();
        require(is_exempt || self.broker.scopes(from).send().value, Refusal::Disabled("send"))
    }

    /// Resolves the call's address or id. `stem` is storage for a delegate's name, which the result
    /// borrows.
    fn resolve_target<'a>(
        &mut self,
        identified: IdentifiedCall<'a>,
        stem: &'a mut Option<Name>,
    ) -> Result<Target<'a>, Refusal> {
        let (broker, from) = (&*self.broker, identified.from);
        Ok(match *identified.call {
            _ if let Some(to) = identified.member => Target::Session(to),
            Call::SendMessage { to, .. } | Call::Request { to, .. } => {
                Target::Session(broker.resolve(from, Address::new(to), self.world)?)
            }
            Call::Delegate(ref delegation) => {
                self.plan_delegate(identified.session()?, delegation, stem)?
            }
            Call::Answer { ask, .. } => {
                let (exchange, ask) = broker.find_question(from, ask, self.world)?;
                Target::Within(exchange, Some(ask))
            }
            Call::Steer { exchange, .. }
            | Call::Close { exchange, .. }
            | Call::Cancel { exchange, .. } => {
                let exchange = broker.find_exchange(from, exchange, self.world)?;
                require(from != exchange.worker.into(), Refusal::WrongRole(exchange.id))?;
                // The other host of a request would not hear that the operator has acted.
                let is_remote = |&end: &SessionId| broker.host_of(end.into()).is_some();
                if from == Party::Operator
                    && identified.call.kind() != Some(Kind::Cancel)
                    && let Some(end) = [exchange.asker, exchange.worker].into_iter().find(is_remote)
                {
                    return Err(Refusal::Remote(end));
                }
                Target::Within(exchange, None)
            }
            Call::Ask { exchange, .. }
            | Call::Report { exchange, .. }
            | Call::Deliver { exchange, .. } => {
                let exchange = match exchange {
                    Some(id) => broker.find_exchange(from, id, self.world)?,
                    None => broker.default_exchange(identified.session()?)?,
                };
                require(from == exchange.worker.into(), Refusal::WrongRole(exchange.id))?;
                Target::Within(exchange, None)
            }
            _ => return Err(Refusal::NoIdentity),
        })
    }

    /// Works out the session that a `delegate` call asks for.
    pub fn plan_delegate<'a>(
        &mut self,
        asker: SessionId,
        delegation: &Delegation<'a>,
        stem: &'a mut Option<Name>,
    ) -> Result<Target<'a>, Refusal> {
        let asker = self.broker.session(asker).ok_or(Refusal::NoIdentity)?.clone();
        let Delegation { agent, machine, folder, nickname, .. } = *delegation;
        let machine = machine.map_or(Ok(asker.machine), |name| self.broker.machine_named(name))?;
        let agent = self.world.agent(asker.id, agent, machine).ok_or(Refusal::UnknownAgent)?;
        delegation.model_choice().check_taken(agent.takes_model, agent.takes_effort)?;
        // The asker's guest cannot judge a folder on another machine.
        let is_judged =
            delegation.requires_worktree() && (folder.is_none() || machine == asker.machine);
        if let Some(why) = delegation.context.no_worktree.filter(|_| is_judged) {
            return Err(Refusal::NoWorktree(why));
        }
        let access = agent.within(asker.can_give(machine).min(delegation.access_limit()));
        // Access beyond the asker's own is checked again whenever holds are reviewed. A lower limit
        // that only this call sets cannot be, so it is recorded now.
        let unwanted = access > delegation.access_limit();
        let findings = self.delegation_holds(&asker, delegation, machine, agent.same_program);
        let after = self.find_dependencies(asker.id, &delegation.after)?;
        let folder = folder.unwrap_or(stem.insert(asker.name).stem());
        let new_session = NewSession { machine, folder, nickname, access };
        Ok(Target::Delegate(new_session, findings.with(Hold::Wider, unwanted), after))
    }

    /// Fills in the envelope's recipient, and checks reach, state and limits. Returns the
    /// recipient's machine.
    pub fn check_target(
        &mut self,
        envelope: &mut Envelope,
        target: &Target<'_>,
    ) -> Result<MachineId, Refusal> {
        let (from, kind) = (envelope.from, envelope.kind);
        match *target {
            Target::Session(to) => {
                envelope.to = to.into();
                let recipient = self.broker.live_or_archived(to, self.world);
                let machine = recipient.ok_or(Refusal::UnknownSession)?.machine;
                self.check_reach(kind, (from, envelope.origin), (to, machine))?;
                require(self.broker.state(to) != State::Archived, Refusal::Archived(to))?;
                if let (Kind::Request, Party::Session(asker)) = (kind, from) {
                    require(asker != to, Refusal::SelfRequest)?;
                    self.broker.check_new_exchange(asker, envelope.origin)?;
                }
                Ok(machine)
            }
            Target::Delegate(new_session, findings, ref after) => {
                envelope.findings = envelope.findings.iter().chain(findings.iter()).collect();
                let asker = from.session().ok_or(Refusal::NoIdentity)?;
                require(self.broker.reaches(from, new_session.machine), Refusal::OutOfReach)?;
                self.broker.check_new_delegate(asker, !after.is_empty())?;
                self.broker.check_new_exchange(asker, envelope.origin)?;
                self.broker.check_new_session(new_session)?;
                self.broker.check_backlog(from, asker)?;
                Ok(new_session.machine)
            }
            Target::Within(ref exchange, ask) => {
                let to =
                    if from == exchange.worker.into() { exchange.asker } else { exchange.worker };
                (envelope.to, envelope.exchange, envelope.ask) =
                    (to.into(), Some(exchange.id), ask);
                envelope.reserved = self.broker.has_reserved_capacity(exchange, envelope);
                self.broker.check_transition(exchange, envelope)?;
                match self.broker.machine_of(to.into()) {
                    Some(machine) => Ok(machine),
                    None if kind.ends_exchange() => Ok(envelope.origin),
                    None => Err(Refusal::Archived(to)),
                }
            }
        }
    }

    /// Creates the message, with any exchange and delegate. These stay hidden from the recipient
    /// until the message is relayed.
    fn accept(
        &mut self,
        identified: IdentifiedCall<'_>,
        mut envelope: Envelope,
        target: Target<'_>,
    ) -> Result<Envelope, Refusal> {
        let private = matches!(&target, Target::Within(exchange, _) if !exchange.shows_checkout());
        let stripped = match (identified.call, &target) {
            (Call::Delegate(delegation), Target::Delegate(new_session, ..)) => {
                Some(Call::Delegate(delegation.seen_from(new_session.machine == envelope.origin)))
            }
            _ if private => identified.call.without_checkout(),
            _ => None,
        };
        let call = stripped.as_ref().unwrap_or(identified.call);
        self.assign_ids(&mut envelope, &target);
        envelope.id = MessageId(self.broker.new_id());
        envelope.size = self.world.store_body(&envelope, Body::Call(identified.id, call));
        self.open_exchange_for(&envelope, target);
        require(self.broker.add_message(envelope), Limit::Capacity)?;
        self.await_send_result(identified, &envelope);
        Ok(envelope)
    }

    /// Creates a brief's delegate, and gives an opening message the id of its exchange.
    pub fn assign_ids(&mut self, envelope: &mut Envelope, target: &Target<'_>) {
        if let Target::Delegate(new_session, ..) = *target {
            envelope.to =
                self.create_session(new_session, Life::Planned, envelope.from.session()).into();
        }
        if envelope.kind.opens_exchange() {
            envelope.exchange = Some(ExchangeId(self.broker.new_id()));
        }
    }

    /// Creates the exchange that a message opens, if it opens one.
    pub fn open_exchange_for(&mut self, envelope: &Envelope, target: Target<'_>) {
        let Envelope { id: opening, kind, from, to, exchange, .. } = *envelope;
        let id = exchange.filter(|_| kind.opens_exchange());
        if let (Some(id), Some(asker), Some(worker)) = (id, from.session(), to.session()) {
            let opened = Exchange::new(id, kind == Kind::Request, asker, worker, opening, self.now);
            let after = if let Target::Delegate(.., after) = target { after } else { After::new() };
            self.open_exchange(Exchange { phase: Status::Sending, after, ..opened });
        }
    }
}

/// Whether a party may send this kind of message. Exchanges are between sessions, but the operator
/// may answer, steer, close or cancel in an asker's place.
fn may_send(from: Party, kind: Kind) -> bool {
    match from {
        Party::Session(_) => true,
        Party::Operator => {
            matches!(kind, Kind::Message | Kind::Answer | Kind::Steer | Kind::Close | Kind::Cancel)
        }
        Party::Script(_) | Party::Recado => kind == Kind::Message,
    }
}
