//! Which machine may open contact with which.

use crate::broker::{Broker, Step};
use crate::model::limits::DAY;
use crate::model::{
    Cause, Envelope, Exchange, ExchangeId, Kind, Machine, MachineId, MachineRole, MessageState,
    Party, Reach, Refusal, Session, SessionId, require,
};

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

    /// The operator reaches every machine that this host reaches.
    fn operator_reaches(&self, from: Party, to: MachineId) -> bool {
        from == Party::Operator && self.role(to) != MachineRole::Near
    }

    /// Between hosts, only the near host may open contact, and reach does not extend to a third
    /// host.
    fn machine_reaches(&self, from: MachineId, to: MachineId) -> bool {
        let reach = self.machine(from).map(|machine| &machine.reach);
        match (self.role(from), self.role(to), reach) {
            (MachineRole::Guest, MachineRole::Guest, _) if from == to => true,
            (MachineRole::Guest, MachineRole::Guest, Some(Reach::Only(machines))) => {
                machines.contains(&to)
            }
            (MachineRole::Guest, MachineRole::Guest | MachineRole::Far, Some(Reach::All)) => true,
            (MachineRole::Near, MachineRole::Guest, _) => true,
            _ => false,
        }
    }
}

impl Step<'_, '_> {
    /// Checks that `from`, on the machine `origin`, may send this kind of message to a session on
    /// `machine`. A message within an open exchange always may.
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
        // For a day, a reply may go back along the path of the message that it answers, as long as
        // that path is still in reach.
        let replies = kind == Kind::Message
            && self.broker.machine_reaches(machine, origin)
            && from
                .session()
                .is_some_and(|from| self.world.wrote(to.into(), from, self.now - DAY, None));
        require(replies, Refusal::OutOfReach)
    }

    /// Cancels the exchanges and rejects the pending messages that are now out of reach. The check
    /// at relay time would stop those messages too, but only after they had started a machine,
    /// copied files into it, or asked the operator.
    pub fn enforce_reach(&mut self) {
        while let Some(id) = self.first_out_of_reach() {
            self.cancel_exchange(id, Cause::ReachCut);
        }
        self.for_each_session(|_| true, Self::stop_out_of_reach);
    }

    /// An exchange with an archived worker counts too, since the worker can be restored and steered
    /// again.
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
                step.reject(envelope, Cause::Refused(refusal));
            }
        };
        let can_stop = |it: MessageState| it.is_pending() && !it.is_on_peer();
        self.for_each_message(to, |entry| can_stop(entry.envelope.state), stop);
    }
}
