//! Room in the tables: what is set aside for work that must not fail, and each machine's share.

use crate::limits::{BLOCKED_CALLS, IN_TRANSIT, SESSIONS, UNREAD, UNREAD_AGAIN, UNREAD_NOTES};
use crate::refusal::require;
use crate::{Broker, Envelope, Kind, Limit, MachineId, Party, Refusal, SessionId, Standing};

/// A session's message, and the three notes that its sender may get while it still takes a place:
/// held, relayed, not getting read. Any later note takes the message's own place.
const PER_MESSAGE: usize = 4;
/// The host's own messages in an exchange: a reminder, a stall, and one for each end at the end.
const PER_EXCHANGE: usize = 4;
/// An exchange's delivery, and its `close` or `cancel`.
const PER_ROUND: usize = 2 * PER_MESSAGE;

/// The places that are taken or promised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    /// The sum of every message's [`weight`].
    pub messages: usize,
    /// Open questions, each of which is promised an answer.
    pub questions: usize,
}

/// The places that a message takes, with those of the notes that it may yet cause. It gives one up
/// for each note that is made, so a note never eats into the room that others were promised.
pub(crate) fn weight(envelope: &Envelope) -> usize {
    let causes_notes = matches!(
        (envelope.from, envelope.kind),
        (Party::Session(_), _) | (Party::Operator, Kind::Answer)
    );
    let places = match envelope.standing {
        _ if !causes_notes => return 1,
        Standing::Screening | Standing::Spooling => PER_MESSAGE,
        // Another host may yet hold it.
        standing if standing.in_transit() && envelope.hold.is_none() => PER_MESSAGE,
        standing if standing.is_pending() => PER_MESSAGE - 1,
        _ => PER_MESSAGE - 2,
    };
    places - usize::from(envelope.told)
}

/// A machine may take more of a table only while it has less than is still free. It can never take
/// more than half, so there is always some left for the next. The host's own machine is trusted.
fn within_share(machine: MachineId, taken: impl FnOnce() -> usize, free: usize) -> bool {
    free > 0 && (machine == MachineId::LOCAL || taken() < free)
}

impl Broker<'_> {
    pub(crate) fn check_seat_room(&self, machine: MachineId) -> Result<(), Refusal> {
        let free = self.seats.free().min(SESSIONS.saturating_sub(self.own_seats()));
        require(within_share(machine, || self.seats_on(machine), free), Limit::Sessions)
    }

    /// Stand-ins leave this host's own sessions their room: the limit, or half of a smaller table.
    pub(crate) fn check_stand_in_room(&self, host: MachineId) -> Result<(), Refusal> {
        let capacity = self.seats.rows().len() + self.seats.free();
        let promised = SESSIONS.min(capacity / 2).saturating_sub(self.own_seats());
        let free = self.seats.free().saturating_sub(promised);
        require(within_share(host, || self.seats_on(host), free), Limit::Sessions)
    }

    fn own_seats(&self) -> usize {
        self.seats.rows().len() - self.originals.rows().len()
    }

    fn seats_on(&self, machine: MachineId) -> usize {
        self.seats.rows().iter().filter(|seat| seat.session.machine == machine).count()
    }

    pub(crate) fn check_exchange_room(&self, machine: MachineId) -> Result<(), Refusal> {
        let taken = || {
            self.exchanges().filter(|it| self.machine_of(it.asker.into()) == Some(machine)).count()
        };
        require(within_share(machine, taken, self.exchanges.free()), Limit::Room)
    }

    /// Checks that one more call of this caller can block.
    pub(crate) fn check_call_room(&self, caller: Party) -> Result<(), Refusal> {
        let own = self.blocked(caller).count();
        // The same rule as for machines, so that many callers together cannot starve another.
        require(own < BLOCKED_CALLS && own < self.calls.free(), Limit::Calls)
    }

    /// Checks that the host has a place for this message, and for all that it may bring about.
    pub(crate) fn check_message_room(&self, envelope: &Envelope) -> Result<(), Refusal> {
        let exchanges = self.exchanges.rows().len() + usize::from(envelope.kind.opens_exchange());
        let firm = self.load.messages + weight(envelope) + exchanges * PER_EXCHANGE;
        if envelope.reserved {
            return require(firm <= self.slips.capacity(), Limit::Room);
        }
        let questions = self.load.questions + usize::from(envelope.kind == Kind::Ask);
        let promised = firm + exchanges * PER_ROUND + questions * PER_MESSAGE;
        let free = (self.slips.capacity() + 1).saturating_sub(promised);
        let taken = || self.berths.get(envelope.origin).map_or(0, |berth| berth.load);
        require(within_share(envelope.origin, taken, free), Limit::Room)
    }

    /// Checks that a sender is not piling up work for the host.
    pub(crate) fn check_backlog(&self, from: Party, to: SessionId) -> Result<(), Refusal> {
        let in_transit = self.mailbox(to).filter(|it| it.from == from && it.standing.in_transit());
        require(in_transit.count() < IN_TRANSIT, Limit::InTransit)?;
        from.session().map_or(Ok(()), |id| self.check_unread_notes(id))
    }

    pub(crate) fn check_unread_notes(&self, id: SessionId) -> Result<(), Refusal> {
        let notes = self.mailbox(id).filter(|it| it.kind == Kind::Note);
        require(notes.count() < UNREAD_NOTES, Limit::Notes)
    }

    /// Checks that a recipient has room for this message. Reports have room of their own.
    pub(crate) fn check_inbox(&self, envelope: &Envelope, to: SessionId) -> Result<(), Refusal> {
        let most = if envelope.standing == Standing::Read { UNREAD_AGAIN } else { UNREAD };
        let competes = |other: &&Envelope| {
            other.id != envelope.id
                && !other.reserved
                && (matches!(other.standing, Standing::Unread | Standing::HeldThere)
                    || other.standing.in_transit())
                && (other.kind == Kind::Report) == (envelope.kind == Kind::Report)
        };
        require(
            envelope.reserved || self.mailbox(to).filter(competes).count() < most,
            Refusal::InboxFull(to),
        )
    }

    /// The room that messages from a machine take, counted afresh.
    pub(crate) fn load_from(&self, machine: MachineId) -> usize {
        self.envelopes().filter(|envelope| envelope.origin == machine).map(weight).sum()
    }
}
