//! Which machine may open contact with which.

use heapless::Vec;

use crate::broker::Step;
use crate::limits::{DAY, MACHINES};
use crate::refusal::require;
use crate::{
    Broker, Cause, Envelope, Exchange, ExchangeId, Kind, Machine, MachineId, Party, Refusal, Role,
    Session, SessionId, Standing,
};

/// The machines that a machine may open contact with. It always reaches itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// Every machine.
    #[default]
    All,
    /// These.
    Only(Vec<MachineId, MACHINES, u8>),
}

impl Broker<'_> {
    /// The other sessions that `caller` may open contact with.
    pub fn peers(&self, caller: Party) -> impl Iterator<Item = &Session> {
        self.sessions()
            .chain(self.mirrored())
            .filter(move |it| Party::Session(it.id) != caller && self.reaches(caller, it.machine))
    }

    /// Whether `caller` may be told who its peers are.
    pub fn may_list(&self, caller: Party) -> bool {
        caller == Party::Operator || self.scopes(caller).list().value
    }

    /// The machines that `caller` may open contact with.
    pub fn reachable(&self, caller: Party) -> impl Iterator<Item = &Machine> {
        self.machines().filter(move |machine| self.reaches(caller, machine.id))
    }

    /// Whether `from` may open contact with a machine.
    pub fn reaches(&self, from: Party, to: MachineId) -> bool {
        self.operator_reaches(from, to)
            || self.machine_of(from).is_some_and(|from| self.machine_reaches(from, to))
    }

    /// The operator reaches all that this host does.
    fn operator_reaches(&self, from: Party, to: MachineId) -> bool {
        from == Party::Operator && self.role(to) != Role::Near
    }

    /// A mirror works one way, and leads no further.
    fn machine_reaches(&self, from: MachineId, to: MachineId) -> bool {
        let reach = self.machine(from).map(|machine| &machine.reach);
        match (self.role(from), self.role(to), reach) {
            (Role::Guest, Role::Guest, _) if from == to => true,
            (Role::Guest, Role::Guest, Some(Reach::Only(machines))) => machines.contains(&to),
            (Role::Guest, Role::Guest | Role::Far, Some(Reach::All)) => true,
            (Role::Near, Role::Guest, _) => true,
            _ => false,
        }
    }
}

impl Step<'_, '_> {
    /// Checks that `from`, on the machine `origin`, may send this kind of message to a session on
    /// `machine`. Whatever belongs to an open exchange may.
    pub fn check_reach(
        &mut self,
        kind: Kind,
        (from, origin): (Party, MachineId),
        (to, machine): (SessionId, MachineId),
    ) -> Result<(), Refusal> {
        if !kind.opens_contact()
            || self.broker.operator_reaches(from, machine)
            || self.broker.machine_reaches(origin, machine)
        {
            return Ok(());
        }
        // A reply borrows the reach of the message that it answers, for as long as that lasts.
        let replies = kind == Kind::Message
            && self.broker.machine_reaches(machine, origin)
            && from
                .session()
                .is_some_and(|from| self.world.wrote(to.into(), from, self.now - DAY, None));
        require(replies, Refusal::OutOfReach)
    }

    /// Cancels the exchanges that are out of reach, and stops the messages. Left to the check at
    /// their end, those would still start a machine, copy files into it, or trouble the operator.
    pub fn enforce_reach(&mut self) {
        while let Some(id) = self.first_out_of_reach() {
            self.call_off(id, Cause::ReachCut);
        }
        self.each_seat(|_| true, Self::stop_out_of_reach);
    }

    /// An archived worker counts: it can be restored, and steered again.
    fn first_out_of_reach(&mut self) -> Option<ExchangeId> {
        let Self { broker, world, .. } = self;
        let cut = |exchange: &&Exchange| {
            let worker = broker.live_or_archived(exchange.worker, *world);
            worker.is_some_and(|worker| !broker.reaches(exchange.asker.into(), worker.machine))
        };
        broker.exchanges().find(cut).map(|exchange| exchange.id)
    }

    fn stop_out_of_reach(&mut self, to: SessionId) {
        let Some(machine) = self.broker.machine_of(to.into()) else { return };
        let stop = |step: &mut Self, envelope: Envelope| {
            let from = (envelope.from, envelope.origin);
            if let Err(refusal) = step.check_reach(envelope.kind, from, (to, machine)) {
                step.turn_down(envelope, Cause::Refused(refusal));
            }
        };
        let can_stop = |it: Standing| it.is_pending() && !it.is_abroad();
        self.each_slip(to, |slip| can_stop(slip.envelope.standing), stop);
    }
}
