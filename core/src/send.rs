//! The checks on a message, in their order, and its acceptance. Nothing changes until all pass.

use crate::broker::Step;
use crate::dispatch::Asked;
use crate::limits::{PATH_BYTES, TEXT_BYTES, TITLE_CHARS};
use crate::refusal::require;
use crate::{
    Address, Body, Call, Delegation, Digest, Envelope, Exchange, ExchangeId, Hold, Holds, Kind,
    Life, Limit, MachineId, MessageId, Name, Opening, Party, Refusal, SessionId, State, Status,
};

/// Where a message is going.
pub(crate) enum Target<'a> {
    /// To a session, outside any exchange or to open one.
    Peer(SessionId),
    /// To a session that it will bring about, with the reasons to ask the operator first.
    Delegate(Opening<'a>, Holds),
    /// To the other end of an exchange; for an answer, about this question.
    Within(Exchange, Option<MessageId>),
}

impl Step<'_, '_> {
    /// Checks identity, arguments, `send`, reach, state and limits, `refuse` and the brakes. What
    /// is left (screening, holds, files) is `transit`.
    pub fn send(&mut self, asked: Asked<'_>) -> Result<(), Refusal> {
        let (from, call) = (asked.from, asked.call);
        let kind = call.kind().filter(|&kind| may_send(from, kind)).ok_or(Refusal::NoIdentity)?;
        check_arguments(call)?;
        if kind.opens_contact() {
            require(
                from == Party::Operator
                    || self.broker.host_of(from).is_some()
                    || self.broker.scopes(from).send().value,
                Refusal::Disabled("send"),
            )?;
        }
        let blank = Envelope::new(MessageId(0), kind, from, Party::Recado, self.now);
        let mut envelope = Envelope {
            origin: asked.incoming.machine,
            digest: Digest::of(call.texts()),
            files: !call.files().is_empty(),
            watched: matches!(call, Call::SendMessage { notify_when_idle: true, .. })
                && from.session().is_some(),
            urgent: blank.urgent || matches!(call, Call::SendMessage { urgent: true, .. }),
            ..blank
        };
        let mut stem = None;
        let target = self.target(asked, &mut stem)?;
        let machine = self.check_target(&mut envelope, &target)?;
        envelope.hops = asked.hops.unwrap_or_else(|| self.broker.hops_for(&envelope));
        if let (Target::Within(exchange, _), true) = (&target, kind.ends_exchange()) {
            return self.conclude(asked, envelope, exchange);
        }
        require(!self.world.is_full(), Refusal::StoreFull)?;
        if envelope.files || kind == Kind::Brief {
            self.broker.check_machine_on(machine)?;
        }
        self.broker.check_message_room(&envelope)?;
        self.broker.check_call_room(from)?;
        if let Some(to) = envelope.to.session() {
            self.broker.check_backlog(from, to)?;
            self.broker.check_not_refused(&envelope, to)?;
            self.check_brakes(&envelope, to)?;
            self.broker.check_inbox(&envelope, to)?;
        }
        // File names are screened too, and only their machine can list them.
        let verdict = asked.incoming.screened.filter(|_| !envelope.files);
        if verdict.is_none_or(|verdict| self.broker.withholds(&envelope, verdict)) {
            self.check_withheld_rate(&envelope)?;
        }

        let envelope = self.accept(asked, envelope, target)?;
        self.apply_brakes(&envelope);
        match verdict {
            Some(verdict) => self.screened(envelope, verdict),
            None => self.save(envelope),
        }
        Ok(())
    }

    /// Finds what the call's address or id means. `stem` lends a delegate's name its storage.
    fn target<'a>(
        &mut self,
        asked: Asked<'a>,
        stem: &'a mut Option<Name>,
    ) -> Result<Target<'a>, Refusal> {
        let (broker, from) = (&*self.broker, asked.from);
        Ok(match *asked.call {
            Call::SendMessage { to, .. } | Call::Request { to, .. } => {
                Target::Peer(broker.resolve(from, Address::new(to), self.world)?)
            }
            Call::Delegate(ref delegation) => self.opening(asked.session()?, delegation, stem)?,
            Call::Answer { ask, .. } => {
                let (exchange, ask) = broker.find_question(from, ask, self.world)?;
                Target::Within(exchange, Some(ask))
            }
            Call::Steer { exchange, .. }
            | Call::Close { exchange, .. }
            | Call::Cancel { exchange, .. } => {
                let exchange = broker.find_exchange(from, exchange, self.world)?;
                require(from != exchange.worker.into(), Refusal::WrongRole(exchange.id))?;
                Target::Within(exchange, None)
            }
            Call::Ask { exchange, .. }
            | Call::Report { exchange, .. }
            | Call::Deliver { exchange, .. } => {
                let exchange = match exchange {
                    Some(id) => broker.find_exchange(from, id, self.world)?,
                    None => broker.obvious_exchange(asked.session()?)?,
                };
                require(from == exchange.worker.into(), Refusal::WrongRole(exchange.id))?;
                Target::Within(exchange, None)
            }
            _ => return Err(Refusal::NoIdentity),
        })
    }

    /// The delegate that a `delegate` asks for.
    pub fn opening<'a>(
        &mut self,
        asker: SessionId,
        delegation: &Delegation<'a>,
        stem: &'a mut Option<Name>,
    ) -> Result<Target<'a>, Refusal> {
        let asker = self.broker.session(asker).ok_or(Refusal::NoIdentity)?.clone();
        let Delegation { agent, machine, folder, nickname, .. } = *delegation;
        let machine = machine.map_or(Ok(asker.machine), |name| self.broker.machine_named(name))?;
        let agent = self.world.agent(asker.id, agent, machine).ok_or(Refusal::UnknownAgent)?;
        let access = agent.within(asker.can_give(machine).min(delegation.access_limit()));
        // Access beyond the asker's own is checked again whenever holds are reviewed. A lower limit
        // that only this call sets has to be noted now.
        let unwanted = access > delegation.access_limit();
        let findings = self.delegation_holds(&asker, delegation, machine, agent.same_program);
        let folder = folder.unwrap_or(stem.insert(asker.name).stem());
        let opening = Opening { machine, folder, nickname, access };
        Ok(Target::Delegate(opening, findings.with(Hold::Wider, unwanted)))
    }

    /// Addresses the envelope, and checks reach, state and limits. Gives the machine that it goes to.
    pub fn check_target(
        &mut self,
        envelope: &mut Envelope,
        target: &Target<'_>,
    ) -> Result<MachineId, Refusal> {
        let (from, kind) = (envelope.from, envelope.kind);
        match *target {
            Target::Peer(to) => {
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
            Target::Delegate(opening, findings) => {
                envelope.findings = envelope.findings.iter().chain(findings.iter()).collect();
                let asker = from.session().ok_or(Refusal::NoIdentity)?;
                require(self.broker.reaches(from, opening.machine), Refusal::OutOfReach)?;
                self.broker.check_new_delegate(asker)?;
                self.broker.check_new_exchange(asker, envelope.origin)?;
                self.broker.check_opening(opening)?;
                self.broker.check_backlog(from, asker)?;
                Ok(opening.machine)
            }
            Target::Within(ref exchange, ask) => {
                let to =
                    if from == exchange.worker.into() { exchange.asker } else { exchange.worker };
                (envelope.to, envelope.exchange, envelope.ask) =
                    (to.into(), Some(exchange.id), ask);
                envelope.reserved = self.broker.has_room_for(exchange, envelope);
                self.broker.check_move(exchange, envelope)?;
                match self.broker.machine_of(to.into()) {
                    Some(machine) => Ok(machine),
                    None if kind.ends_exchange() => Ok(envelope.origin),
                    None => Err(Refusal::Archived(to)),
                }
            }
        }
    }

    /// Makes the message, with its exchange and its delegate, unseen by anyone until it is relayed.
    fn accept(
        &mut self,
        asked: Asked<'_>,
        mut envelope: Envelope,
        target: Target<'_>,
    ) -> Result<Envelope, Refusal> {
        let private = matches!(&target, Target::Within(exchange, _) if !exchange.shows_checkout());
        let stripped = match (asked.call, &target) {
            (Call::Delegate(delegation), Target::Delegate(opening, _)) => {
                Some(Call::Delegate(delegation.seen_from(opening.machine == envelope.origin)))
            }
            _ if private => asked.call.without_checkout(),
            _ => None,
        };
        let call = stripped.as_ref().unwrap_or(asked.call);
        self.address(&mut envelope, target);
        envelope.id = MessageId(self.broker.new_id());
        envelope.size = self.world.keep(&envelope, Body::Call(asked.id, call));
        self.open_exchange_for(&envelope);
        require(self.broker.file(envelope), Limit::Room)?;
        self.await_outcome(asked, &envelope);
        Ok(envelope)
    }

    /// Gives an opening the id of its exchange, and a brief its delegate.
    pub fn address(&mut self, envelope: &mut Envelope, target: Target<'_>) {
        if let Target::Delegate(opening, _) = target {
            envelope.to = self.create(opening, Life::Planned, envelope.from.session()).into();
        }
        if envelope.kind.opens_exchange() {
            envelope.exchange = Some(ExchangeId(self.broker.new_id()));
        }
    }

    /// Makes the exchange that a message opens, if it opens one.
    pub fn open_exchange_for(&mut self, envelope: &Envelope) {
        let Envelope { id: opening, kind, from, to, exchange, .. } = *envelope;
        let id = exchange.filter(|_| kind.opens_exchange());
        if let (Some(id), Some(asker), Some(worker)) = (id, from.session(), to.session()) {
            let opened = Exchange::new(id, kind == Kind::Request, asker, worker, opening, self.now);
            self.open_exchange(Exchange { phase: Status::Sending, ..opened });
        }
    }
}

/// Exchanges are between sessions. The operator may step in for an asker.
fn may_send(from: Party, kind: Kind) -> bool {
    match from {
        Party::Session(_) => true,
        Party::Operator => matches!(kind, Kind::Message | Kind::Answer | Kind::Cancel),
        Party::Script(_) | Party::Recado => kind == Kind::Message,
    }
}

/// Checks the title of a delegation, or of a session that the operator starts.
pub fn check_title(title: &str) -> Result<(), Refusal> {
    require(title.chars().nth(TITLE_CHARS).is_none(), Refusal::TooLong("title", TITLE_CHARS))
}

fn check_arguments(call: &Call<'_>) -> Result<(), Refusal> {
    let short =
        |name, text: &str| require(text.len() <= PATH_BYTES, Refusal::TooLong(name, PATH_BYTES));
    let long =
        |name, text: &str| require(text.len() <= TEXT_BYTES, Refusal::TooLong(name, TEXT_BYTES));
    let filled = |name, text: &str| require(!text.trim().is_empty(), Refusal::Empty(name));

    let (name, text) = call.text();
    long(name, text)?;
    if call.files().is_empty() && !call.kind().is_some_and(Kind::ends_exchange) {
        filled(name, text)?;
    }
    call.files().iter().try_for_each(|path| filled("files", path).and(short("files", path)))?;
    match call {
        Call::SendMessage { to, .. } | Call::Request { to, .. } => {
            filled("to", to).and(short("to", to))
        }
        Call::Deliver { checkout: Some(checkout), .. } => {
            short("head", checkout.head).and(short("branch", checkout.branch.unwrap_or_default()))
        }
        Call::Delegate(Delegation {
            title, contract, scope, folder, nickname, context, ..
        }) => {
            filled("title", title)?;
            check_title(title)?;
            long("contract", contract.unwrap_or_default())?;
            scope.iter().try_for_each(|path| short("scope", path))?;
            nickname.map(str::parse::<Name>).transpose().map_err(Refusal::BadName)?;
            let resolved = context.folder.into_iter().flat_map(|it| [Some(it.path), it.repository]);
            resolved.chain([*folder]).flatten().try_for_each(|path| short("folder", path))
        }
        _ => Ok(()),
    }
}
