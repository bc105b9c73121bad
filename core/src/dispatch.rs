//! A call comes in: who is calling, was it applied before, and which rules take it from here.

use crate::blocked::{Awaited, Blocked};
use crate::broker::Step;
use crate::limits::MAX_TIMEOUT;
use crate::refusal::require;
use crate::table::Chain;
use crate::timeline::Flood;
use crate::wire::{Caller, Request};
use crate::{
    Broker, Call, CallId, Code, Digest, Effect, Envelope, ExchangeId, Incoming, Kind, Life, Lookup,
    MachineId, Party, Refusal, Reply, Role, Screened, SessionId, Span, Standing,
};

/// What the broker keeps for one caller: a session, or all the scripts of a machine.
pub(crate) struct Desk {
    pub calls: Chain,
    pub contacts: Chain,
    pub flood: Flood,
}

impl Desk {
    pub fn new() -> Self {
        Self { calls: Chain::EMPTY, contacts: Chain::EMPTY, flood: Flood::default() }
    }
}

/// A call whose caller is known.
#[derive(Clone, Copy)]
pub(crate) struct Asked<'a> {
    pub from: Party,
    pub id: CallId,
    pub call: &'a Call<'a>,
    pub incoming: Incoming<'a>,
    /// For a message from another host, the hops that were counted there.
    pub hops: Option<u32>,
}

impl Asked<'_> {
    pub fn session(&self) -> Result<SessionId, Refusal> {
        self.from.session().ok_or(Refusal::NoIdentity)
    }
}

impl Broker<'_> {
    pub(crate) fn desk(&self, party: Party) -> Option<&Desk> {
        match party {
            Party::Session(id) => self.seats.get(id).map(|seat| &seat.desk),
            _ => self.berths.get(self.machine_of(party)?).map(|berth| &berth.desk),
        }
    }

    pub(crate) fn desk_mut(&mut self, party: Party) -> Option<&mut Desk> {
        match party {
            Party::Session(id) => self.seats.get_mut(id).map(|seat| &mut seat.desk),
            _ => self.berths.get_mut(self.machine_of(party)?).map(|berth| &mut berth.desk),
        }
    }

    /// Whether a machine's guest is believed about a session: only if that is its own.
    pub fn speaks_for(&self, machine: MachineId, id: SessionId) -> bool {
        self.session(id).is_some_and(|it| {
            it.machine == machine && it.life != Life::Planned && it.original.is_none()
        })
    }

    /// Who is calling, if this machine is believed about that.
    fn identify(&self, machine: MachineId, caller: Caller) -> Option<Party> {
        Some(caller.on(machine)).filter(|party| match *party {
            Party::Session(id) => self.speaks_for(machine, id),
            Party::Script(_) => self.machine(machine).is_some_and(|it| it.role == Role::Guest),
            Party::Operator | Party::Recado => true,
        })
    }
}

impl Step<'_, '_> {
    pub fn call(&mut self, incoming: Incoming<'_>) {
        let id = CallId { link: incoming.link, number: incoming.request.number };
        let Some(from) = self.broker.identify(incoming.machine, incoming.caller) else {
            return self.refuse_stranger(incoming, id);
        };
        let asked = Asked { from, id, call: &incoming.request.call, incoming, hops: None };
        if incoming.request.again {
            // The repeat takes the place of the first, if that is still blocked or has mail.
            self.drop_calls(from, |call| call == id);
        }
        if let Err(refusal) = self.dispatch(asked) {
            self.record_refusal(asked, refusal);
            self.reply(from, id, Reply::Refused(refusal));
        }
    }

    fn refuse_stranger(&mut self, incoming: Incoming<'_>, id: CallId) {
        let archived = match incoming.caller {
            Caller::Session(session) => self.world.archived(Lookup::Id(session)),
            _ => None,
        };
        // A delegate can be archived between reading its last result and its shim saying so.
        let reply =
            match (archived.filter(|it| it.machine == incoming.machine), &incoming.request.call) {
                (Some(_), Call::Read(_) | Call::Unread(_)) => Reply::Done,
                (Some(_), _) => Reply::Refused(Refusal::CallerArchived),
                (None, _) => Reply::Refused(Refusal::NoIdentity),
            };
        self.emit(Effect::Reply(incoming.machine, incoming.caller, id, reply));
    }

    fn dispatch(&mut self, asked: Asked<'_>) -> Result<(), Refusal> {
        let reply = match *asked.call {
            Call::Status => Reply::Status,
            Call::ListPeers { .. } => {
                require(self.broker.may_list(asked.session()?.into()), Refusal::Disabled("list"))?;
                Reply::Peers
            }
            Call::ListDelegations => asked.session().map(|_| Reply::Exchanges)?,
            Call::ReadInbox { exchange, history } => {
                let (session, only) = (asked.session()?, self.filter(asked, exchange)?);
                let wants = |it: &Envelope| {
                    !asked.incoming.orphaned && only.is_none_or(|id| it.exchange == Some(id))
                };
                if history && !asked.incoming.orphaned {
                    Reply::History(only)
                } else {
                    Reply::Inbox(only, self.broker.lend(session, asked.id, self.now, wants))
                }
            }
            Call::Wait { exchange, .. } => {
                asked.session()?;
                let only = self.filter(asked, exchange)?;
                return self.block(asked, Awaited::Mail(only));
            }
            Call::Read(ref messages) => {
                self.confirm_read(asked.session()?, messages);
                Reply::Done
            }
            Call::Unread(ref messages) => {
                self.mark_unread(asked.session()?, messages);
                Reply::Done
            }
            _ => return self.send_once(asked),
        };
        self.reply(asked.from, asked.id, reply);
        Ok(())
    }

    /// Sends, unless an earlier copy of this call did. Then it only waits as that one would have.
    fn send_once(&mut self, asked: Asked<'_>) -> Result<(), Refusal> {
        let Request { again, waited, .. } = *asked.incoming.request;
        match again.then(|| self.world.receipt(asked.from, asked.id)).flatten() {
            // Its copy failed while its caller was cut off, and a note has said that it was not sent.
            Some(Envelope { id, standing: Standing::Refused, files: true, since, .. })
                if since > self.now - waited =>
            {
                Err(Refusal::Failed(id, Code::Unavailable))
            }
            Some(Envelope { kind, exchange: Some(exchange), .. }) if kind.ends_exchange() => {
                self.reply(asked.from, asked.id, Reply::Concluded { exchange, set_aside: None });
                Ok(())
            }
            // A second copy on the record could be approved a second time.
            Some(earlier @ Envelope { standing: Standing::Withheld, digest, flagged, .. })
                if digest == Digest::of(asked.call.texts())
                    // Under a key that is used again, the same paths may have other names in them.
                    && (!earlier.files || earlier.since >= self.now - waited)
                    && self.broker.withholds(&earlier, Screened { flagged, ..Screened::default() }) =>
            {
                self.reply(asked.from, asked.id, Reply::Refused(Refusal::Withheld(earlier.id)));
                Ok(())
            }
            None | Some(Envelope { standing: Standing::Refused | Standing::Withheld, .. }) => {
                self.send(asked)
            }
            Some(Envelope { id, kind: Kind::Message, digest, .. })
                if digest != Digest::of(asked.call.texts()) =>
            {
                Err(Refusal::KeyUsed(id))
            }
            // It may have been withheld, and then what it was to open is gone.
            Some(Envelope { id, standing: Standing::Denied, flagged: true, .. }) => {
                Err(Refusal::TurnedDown(id))
            }
            // A session has had a note about that, and a script has no other way to learn it.
            Some(Envelope { id, standing: Standing::Denied | Standing::Expired, .. })
                if asked.from.session().is_none() =>
            {
                Err(Refusal::TurnedDown(id))
            }
            Some(envelope) => {
                self.check_tracked(&envelope)?;
                self.await_outcome(asked, &envelope);
                Ok(())
            }
        }
    }

    /// Refuses the repeat of a message whose recipient's stand-in was archived. The first refusal
    /// may have been lost, and no note says the same.
    fn check_tracked(&mut self, envelope: &Envelope) -> Result<(), Refusal> {
        let is_given_up =
            (envelope.kind, envelope.standing) == (Kind::Message, Standing::Withdrawn);
        let to = envelope.to.session().filter(|_| is_given_up);
        match to.and_then(|id| self.broker.live_or_archived(id, self.world)) {
            Some(to) if to.original.is_some() => Err(Refusal::Untracked(to.machine)),
            _ => Ok(()),
        }
    }

    fn filter(
        &mut self,
        asked: Asked<'_>,
        exchange: Option<&str>,
    ) -> Result<Option<ExchangeId>, Refusal> {
        exchange
            .map(|text| Ok(self.broker.find_exchange(asked.from, text, self.world)?.id))
            .transpose()
    }

    /// Has a call wait. Settling its caller answers it, in this step if that is possible.
    pub fn block(&mut self, asked: Asked<'_>, on: Awaited) -> Result<(), Refusal> {
        self.broker.check_call_room(asked.from)?;
        let timeout = asked.call.timeout().unwrap_or(Span::ZERO);
        let Incoming { request, orphaned, .. } = asked.incoming;
        let (began, timeout) = (self.now - request.waited, timeout.min(MAX_TIMEOUT));
        self.broker.add_blocked(Blocked {
            from: asked.from,
            call: asked.id,
            on,
            began,
            timeout,
            orphaned,
        });
        Ok(())
    }

    pub fn reply(&mut self, to: Party, call: CallId, reply: Reply) {
        if let Some(machine) = self.broker.machine_of(to).filter(|&it| !self.broker.is_host(it)) {
            self.emit(Effect::Reply(machine, to.into(), call, reply));
        }
    }

    pub fn hang_up(&mut self, machine: MachineId, caller: Caller, gone: impl Fn(CallId) -> bool) {
        if let Some(party) = self.broker.identify(machine, caller) {
            self.drop_calls(party, gone);
        }
    }

    /// Lets go of all that is kept for a caller that is about to leave the tables.
    pub fn clear_desk(&mut self, party: Party) {
        self.drop_calls(party, |_| true);
        self.forget_contacts(party, |_| true);
        self.close_flood(party);
    }
}
