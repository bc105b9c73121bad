//! Admission control for the tables: capacity that is reserved for work that must not fail, and
//! each machine's fair share.

use crate::broker::Broker;
use crate::broker::tables::{SLOTS_PER_MESSAGE, Tables, weight};
use crate::model::limits::{IN_TRANSIT, SESSIONS, UNREAD, UNREAD_NOTES, UNREAD_WITH_RETURNED};
use crate::model::{
    Envelope, Kind, Limit, MachineId, MessageId, MessageState, Party, Refusal, SessionId, Time,
    require,
};

/// Slots for the host's own messages in an exchange: a reminder, a stall, and one for each end when
/// it finishes.
const SLOTS_PER_EXCHANGE: usize = 4;
/// Slots for an exchange's delivery, and for its `close` or `cancel`.
const SLOTS_PER_ROUND: usize = 2 * SLOTS_PER_MESSAGE;

/// Slots for the notes on a landing's outcome: one to whoever asked, and one to its author.
const SLOTS_PER_LANDING: usize = 2;

/// Whether a machine may take another slot: only while it holds fewer than are still free. So it
/// never gets more than half, and some are always left for the next machine. The host's own machine
/// is trusted with all of them.
fn within_share(machine: MachineId, taken: impl FnOnce() -> usize, free: usize) -> bool {
    free > 0 && (machine == MachineId::LOCAL || taken() < free)
}

impl Broker<'_> {
    pub(crate) fn check_session_capacity(&self, machine: MachineId) -> Result<(), Refusal> {
        let sessions = &self.tables().sessions;
        let free = sessions.free().min(SESSIONS.saturating_sub(sessions.own_count()));
        require(within_share(machine, || self.sessions_on(machine), free), Limit::Sessions)
    }

    /// Checks that a peer may have another proxy. This host's own sessions have slots reserved:
    /// their limit, or half of a smaller table.
    pub(crate) fn check_proxy_capacity(&self, host: MachineId) -> Result<(), Refusal> {
        let sessions = &self.tables().sessions;
        let reserved = SESSIONS.min(sessions.capacity() / 2).saturating_sub(sessions.own_count());
        let free = sessions.free().saturating_sub(reserved);
        require(within_share(host, || self.sessions_on(host), free), Limit::Sessions)
    }

    fn sessions_on(&self, machine: MachineId) -> usize {
        self.tables().sessions.iter().filter(|entry| entry.session().machine == machine).count()
    }

    pub(crate) fn check_exchange_capacity(&self, machine: MachineId) -> Result<(), Refusal> {
        let taken = || {
            self.exchanges().filter(|it| self.machine_of(it.asker.into()) == Some(machine)).count()
        };
        require(within_share(machine, taken, self.tables().exchanges.free()), Limit::Capacity)
    }

    /// Checks that there is room for a landing and its notes. One that `replaces` another takes over
    /// that one's room.
    pub(crate) fn check_landing_capacity(
        &self,
        requester: Party,
        replaces: bool,
    ) -> Result<(), Refusal> {
        requester.session().map_or(Ok(()), |id| self.check_unread_notes(id))?;
        if replaces {
            return Ok(());
        }
        let origin = self.machine_of(requester).ok_or(Refusal::NoIdentity)?;
        let taken = || {
            self.landings()
                .filter(|it| self.machine_of(it.requester).is_none_or(|on| on == origin))
                .count()
        };
        require(within_share(origin, taken, self.tables().landings.free()), Limit::Landings)?;
        // An ordinary message takes at least as many slots as a landing.
        let message = Envelope::new(MessageId(0), Kind::Message, requester, requester, Time(0));
        self.check_message_capacity(&Envelope { origin, ..message })
    }

    /// Checks that one more call of this caller can block.
    pub(crate) fn check_call_capacity(&self, caller: Party) -> Result<(), Refusal> {
        require(self.tables().blocked.has_capacity(self.call_list(caller), caller), Limit::Calls)
    }

    /// Checks that the mailbox table can take this message, and every note and reply that it may
    /// cause.
    pub(crate) fn check_message_capacity(&self, envelope: &Envelope) -> Result<(), Refusal> {
        let Tables { machines, mailboxes, exchanges: open, landings, .. } = self.tables();
        let exchanges = open.len() + usize::from(envelope.kind.opens_exchange());
        let committed = mailboxes.load()
            + weight(envelope)
            + exchanges * SLOTS_PER_EXCHANGE
            + landings.len() * SLOTS_PER_LANDING;
        if envelope.reserved {
            return require(committed <= mailboxes.capacity(), Limit::Capacity);
        }
        let questions = open.questions() + usize::from(envelope.kind == Kind::Ask);
        let reserved = committed + exchanges * SLOTS_PER_ROUND + questions * SLOTS_PER_MESSAGE;
        let free = (mailboxes.capacity() + 1).saturating_sub(reserved);
        let taken = || machines.load(envelope.origin);
        require(within_share(envelope.origin, taken, free), Limit::Capacity)
    }

    /// Checks that a sender is not piling up work for the host.
    pub(crate) fn check_backlog(&self, from: Party, to: SessionId) -> Result<(), Refusal> {
        let in_transit = self.mailbox(to).filter(|it| it.from == from && it.state.in_transit());
        require(in_transit.count() < IN_TRANSIT, Limit::InTransit)?;
        from.session().map_or(Ok(()), |id| self.check_unread_notes(id))
    }

    pub(crate) fn check_unread_notes(&self, id: SessionId) -> Result<(), Refusal> {
        let notes = self.mailbox(id).filter(|it| it.kind == Kind::Note);
        require(notes.count() < UNREAD_NOTES, Limit::Notes)
    }

    /// Checks that a recipient's inbox can take this message. Reports are counted separately.
    pub(crate) fn check_inbox(&self, envelope: &Envelope, to: SessionId) -> Result<(), Refusal> {
        let limit =
            if envelope.state == MessageState::Read { UNREAD_WITH_RETURNED } else { UNREAD };
        let competes = |other: &&Envelope| {
            other.id != envelope.id
                && !other.reserved
                && (matches!(other.state, MessageState::Unread | MessageState::HeldOnPeer)
                    || other.state.in_transit())
                && (other.kind == Kind::Report) == (envelope.kind == Kind::Report)
        };
        require(
            envelope.reserved || self.mailbox(to).filter(competes).count() < limit,
            Refusal::InboxFull(to),
        )
    }
}
