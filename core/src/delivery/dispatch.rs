//! The entry point for calls: identifies the caller, recognises a repeat, and routes the call to
//! its rule.

use super::arguments::check_git_arguments;
use crate::broker::tables::{Awaited, BlockedCall};
use crate::broker::{Broker, Effect, Incoming, Lookup, Reply, ScreeningResult, Step};
use crate::model::limits::MAX_TIMEOUT;
use crate::model::{
    Call, CallId, Code, Digest, Envelope, ExchangeId, Kind, Life, MachineId, MachineRole, Member,
    MessageState, Party, Refusal, SessionId, Span, require,
};
use crate::protocol::wire::{Caller, Request};

/// A call whose caller has been identified.
#[derive(Clone, Copy)]
pub(crate) struct IdentifiedCall<'a> {
    pub from: Party,
    pub id: CallId,
    pub call: &'a Call<'a>,
    pub incoming: Incoming<'a>,
    /// For a message from a peer host, the hop count that the peer gave it.
    pub hops: Option<u32>,
    /// For one message of a group send, its recipient.
    pub member: Option<SessionId>,
}

impl IdentifiedCall<'_> {
    pub fn session(&self) -> Result<SessionId, Refusal> {
        self.from.session().ok_or(Refusal::NoIdentity)
    }
}

impl Broker<'_> {
    /// Whether a machine's guest is trusted about a session, which it is only about its own.
    pub fn speaks_for(&self, machine: MachineId, id: SessionId) -> bool {
        self.session(id).is_some_and(|it| {
            it.machine == machine && it.life != Life::Planned && it.remote_id.is_none()
        })
    }

    /// The caller's identity, if this machine is trusted to claim it.
    fn identify(&self, machine: MachineId, caller: Caller) -> Option<Party> {
        Some(caller.on(machine)).filter(|party| match *party {
            Party::Session(id) => self.speaks_for(machine, id),
            Party::Script(_) => {
                self.machine(machine).is_some_and(|it| it.role == MachineRole::Guest)
            }
            Party::Operator | Party::Recado => true,
        })
    }
}

impl Step<'_, '_> {
    pub fn on_call(&mut self, incoming: Incoming<'_>) {
        let id = CallId { link: incoming.link, number: incoming.request.number };
        let Some(from) = self.broker.identify(incoming.machine, incoming.caller) else {
            return self.refuse_unknown_caller(incoming, id);
        };
        let identified = IdentifiedCall {
            from,
            id,
            call: &incoming.request.call,
            incoming,
            hops: None,
            member: None,
        };
        if incoming.request.again {
            // The repeat replaces the original call, which may still be blocked or hold leases.
            self.drop_calls(from, |call| call == id);
        }
        if let Err(refusal) = self.dispatch(identified) {
            self.record_refusal(identified, refusal);
            self.refuse(identified, refusal);
        }
    }

    /// Refuses a call, or one message of a group send.
    pub fn refuse(
        &mut self,
        IdentifiedCall { from, id, member, .. }: IdentifiedCall<'_>,
        refusal: Refusal,
    ) {
        match member {
            Some(to) => self.emit(Effect::GroupResult(from, id, Member::Session(to), Err(refusal))),
            None => self.reply(from, id, Reply::Refused(refusal)),
        }
    }

    fn refuse_unknown_caller(&mut self, incoming: Incoming<'_>, id: CallId) {
        let archived = match incoming.caller {
            Caller::Session(session) => self.world.archived(Lookup::Id(session)),
            _ => None,
        };
        // A delegate can be archived after it reads its last result, and before its shim confirms
        // that.
        let reply =
            match (archived.filter(|it| it.machine == incoming.machine), &incoming.request.call) {
                (Some(_), Call::Read(_) | Call::Unread(_)) => Reply::Done,
                (Some(_), _) => Reply::Refused(Refusal::CallerArchived),
                (None, _) => Reply::Refused(Refusal::NoIdentity),
            };
        self.emit(Effect::Reply(incoming.machine, incoming.caller, id, reply));
    }

    fn dispatch(&mut self, identified: IdentifiedCall<'_>) -> Result<(), Refusal> {
        let reply = match *identified.call {
            Call::Status => Reply::Status,
            Call::ListPeers { .. } => {
                require(
                    self.broker.may_list(identified.session()?.into()),
                    Refusal::Disabled("list"),
                )?;
                Reply::Peers
            }
            Call::ListDelegations => identified.session().map(|_| Reply::Exchanges)?,
            Call::ReadInbox { exchange, history } => {
                let (session, only) =
                    (identified.session()?, self.exchange_filter(identified, exchange)?);
                let wants = |it: &Envelope| {
                    !identified.incoming.orphaned && only.is_none_or(|id| it.exchange == Some(id))
                };
                if history && !identified.incoming.orphaned {
                    Reply::History(only)
                } else {
                    Reply::Inbox(only, self.broker.lease(session, identified.id, self.now, wants))
                }
            }
            Call::Wait { exchange, .. } => {
                identified.session()?;
                let only = self.exchange_filter(identified, exchange)?;
                return self.block(identified, Awaited::Mail(only)).map(drop);
            }
            Call::Review { exchange, .. } | Call::Merge { exchange, .. } => {
                check_git_arguments(identified.call)?;
                self.find_work(identified, exchange)?
            }
            Call::Read(ref messages) => {
                self.confirm_read(identified.session()?, messages);
                Reply::Done
            }
            Call::Unread(ref messages) => {
                self.mark_unread(identified.session()?, messages);
                Reply::Done
            }
            _ if let Some(recipients) = identified.call.recipients() => {
                return self.send_to_group(identified, recipients);
            }
            _ => return self.send_once(identified),
        };
        self.reply(identified.from, identified.id, reply);
        Ok(())
    }

    /// Sends idempotently: if an earlier copy of this call made a message, this one only waits for
    /// that message's result.
    pub fn send_once(&mut self, identified: IdentifiedCall<'_>) -> Result<(), Refusal> {
        let Request { again, waited, .. } = *identified.incoming.request;
        let receipt = again.then(|| match identified.member {
            Some(to) => self.world.receipt_for(identified.from, identified.id, to),
            None => self.world.receipt(identified.from, identified.id),
        });
        match receipt.flatten() {
            // The file copy failed while the caller was disconnected, and a note already says that
            // the message was not sent.
            Some(Envelope { id, state: MessageState::Refused, files: true, since, .. })
                if since > self.now - waited =>
            {
                Err(Refusal::Failed(id, Code::Unavailable))
            }
            Some(Envelope { kind, exchange: Some(exchange), .. }) if kind.ends_exchange() => {
                self.reply(
                    identified.from,
                    identified.id,
                    Reply::Concluded { exchange, set_aside: None },
                );
                Ok(())
            }
            // Storing the message again would let the operator approve it twice.
            Some(earlier @ Envelope { state: MessageState::Withheld, digest, flagged, .. })
                if digest == Digest::of(identified.call.texts())
                    // If a key is reused later, the same paths may contain other file names, which
                    // need screening.
                    && (!earlier.files || earlier.since >= self.now - waited)
                    && self.broker.withholds(&earlier, ScreeningResult { flagged, ..ScreeningResult::default() }) =>
            {
                self.refuse(identified, Refusal::Withheld(earlier.id));
                Ok(())
            }
            None | Some(Envelope { state: MessageState::Refused | MessageState::Withheld, .. }) => {
                self.send(identified)
            }
            Some(Envelope { id, kind: Kind::Message, digest, .. })
                if digest != Digest::of(identified.call.texts()) =>
            {
                Err(Refusal::KeyUsed(id))
            }
            // The message may have been withheld first, and then the exchange that it was to open
            // is gone.
            Some(Envelope { id, state: MessageState::Denied, flagged: true, .. }) => {
                Err(Refusal::TurnedDown(id))
            }
            // A session has had a note about this, but a script has no other way to learn of it.
            Some(Envelope { id, state: MessageState::Denied | MessageState::Expired, .. })
                if identified.from.session().is_none() =>
            {
                Err(Refusal::TurnedDown(id))
            }
            Some(envelope) => {
                self.check_tracked(&envelope)?;
                self.await_send_result(identified, &envelope);
                Ok(())
            }
        }
    }

    /// Refuses the repeat of a message whose recipient's proxy was archived. The first refusal may
    /// have been lost, and no note replaces it.
    fn check_tracked(&mut self, envelope: &Envelope) -> Result<(), Refusal> {
        let is_given_up =
            (envelope.kind, envelope.state) == (Kind::Message, MessageState::Withdrawn);
        let to = envelope.to.session().filter(|_| is_given_up);
        match to.and_then(|id| self.broker.live_or_archived(id, self.world)) {
            Some(to) if to.remote_id.is_some() => Err(Refusal::Untracked(to.machine)),
            _ => Ok(()),
        }
    }

    fn exchange_filter(
        &mut self,
        identified: IdentifiedCall<'_>,
        exchange: Option<&str>,
    ) -> Result<Option<ExchangeId>, Refusal> {
        exchange
            .map(|text| Ok(self.broker.find_exchange(identified.from, text, self.world)?.id))
            .transpose()
    }

    /// Blocks a call. It is answered when its caller is settled, in this step if possible.
    pub fn block(
        &mut self,
        identified: IdentifiedCall<'_>,
        on: Awaited,
    ) -> Result<BlockedCall, Refusal> {
        self.broker.check_call_capacity(identified.from)?;
        let timeout = identified.call.timeout().unwrap_or(Span::ZERO);
        let Incoming { request, orphaned, .. } = identified.incoming;
        let (began, timeout) = (self.now - request.waited, timeout.min(MAX_TIMEOUT));
        let blocked = BlockedCall {
            from: identified.from,
            call: identified.id,
            on,
            began,
            timeout,
            orphaned,
        };
        self.broker.add_blocked(blocked);
        Ok(blocked)
    }

    pub fn reply(&mut self, to: Party, call: CallId, reply: Reply) {
        if let Some(machine) = self.broker.machine_of(to).filter(|&it| !self.broker.is_host(it)) {
            self.emit(Effect::Reply(machine, to.into(), call, reply));
        }
    }

    pub fn abandon_calls(
        &mut self,
        machine: MachineId,
        caller: Caller,
        should_drop: impl Fn(CallId) -> bool,
    ) {
        if let Some(party) = self.broker.identify(machine, caller) {
            self.drop_calls(party, should_drop);
        }
    }

    /// Releases everything that is kept for a caller that is about to leave the tables.
    pub fn clear_caller(&mut self, party: Party) {
        self.drop_calls(party, |_| true);
        self.forget_contacts(party, |_| true);
        self.close_flood(party);
    }
}
