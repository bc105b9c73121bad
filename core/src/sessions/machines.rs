//! Machines: their links, and starting them on demand.

use crate::broker::tables::SessionEntry;
use crate::broker::{Broker, Effect, Step};
use crate::model::limits::RECONNECT_GRACE;
use crate::model::{
    CallId, Cause, Connection, Life, Limit, Machine, MachineId, Party, Refusal, SessionId, Timer,
    require,
};
use crate::protocol::wire::{Ending, Order};

impl Broker<'_> {
    /// Checks that a machine is on, or can be started. The local machine always passes, since its
    /// guest comes back, and so does a peer, since messages to it are queued.
    pub(crate) fn check_machine_on(&self, id: MachineId) -> Result<(), Refusal> {
        let on = |machine: &Machine| self.connection(id) != Connection::Off || machine.startable;
        require(
            id == MachineId::LOCAL || self.is_host(id) || self.machine(id).is_some_and(on),
            Refusal::MachineOff(id),
        )
    }
}

impl Step<'_, '_> {
    pub fn set_machines(&mut self, machines: &[Machine]) -> Result<(), Refusal> {
        require(machines.len() <= self.broker.tables().machines.capacity(), Limit::Machines)?;
        let kept = |id: &MachineId| machines.iter().any(|machine| machine.id == *id);
        while let Some(id) =
            { self.broker.tables().machines.iter().map(|it| it.id).find(|id| !kept(id)) }
        {
            self.on_disconnected(id);
            self.clear_caller(Party::Script(id));
            self.broker.remove_machine(id);
        }
        for machine in machines.iter().cloned() {
            if self.broker.role(machine.id) != machine.role {
                self.on_disconnected(machine.id);
            }
            self.broker.put_machine(machine, self.now);
        }
        Ok(())
    }

    pub fn on_connected(&mut self, id: MachineId) {
        self.on_disconnected(id);
        self.broker.set_connection(id, Connection::Connecting, self.now);
        if self.broker.is_host(id) {
            self.start_peer_sync(id);
        }
    }

    pub fn on_synced(&mut self, id: MachineId) {
        if self.broker.connection(id) != Connection::Connecting || self.broker.is_host(id) {
            return;
        }
        self.broker.set_connection(id, Connection::Connected, self.now);
        let missing = |entry: &SessionEntry| {
            entry.session().life == Life::Running && entry.agent.presence().is_none()
        };
        self.for_each_session(
            |entry| entry.session().machine == id && missing(entry),
            |step, session| step.on_ended(session, Ending::Lost),
        );
        self.advance_landings();
        // A message to any session may have been waiting for files from this machine.
        self.mark_all_dirty();
    }

    /// Handles a lost link. The machine's sessions become unreachable, but do not end.
    pub fn on_disconnected(&mut self, id: MachineId) {
        self.broker.set_connection(id, Connection::Off, self.now);
        self.broker.abandon_steps(id);
        self.drop_calls(Party::Script(id), |_| true);
        if id == MachineId::LOCAL {
            self.drop_calls(Party::Operator, |call| call.link != CallId::DIRECT);
        }
        if self.broker.is_host(id) {
            self.reset_peer_link(id);
        }
        self.for_each_session(
            |entry| entry.session().machine == id,
            |step, session| {
                // The shims will repeat these calls, so they must not be answered.
                step.drop_calls(session.into(), |_| true);
                step.forget_presence(session);
                step.forget_prompts(session);
            },
        );
    }

    pub fn on_start_failed(&mut self, id: MachineId, cause: &str) {
        if self.broker.connection(id) != Connection::Starting {
            return;
        }
        self.broker.set_connection(id, Connection::Off, self.now);
        self.for_each_session(
            |entry| entry.session().machine == id,
            |step, session| {
                step.fail_copies(session, Cause::NotStarted(cause));
                if step.broker.session(session).is_some_and(|it| it.life == Life::Starting) {
                    step.on_ended(session, Ending::NotStarted(cause));
                }
                step.stop_resuming(session, Cause::NotStarted(cause));
            },
        );
    }

    /// Starts a machine that is off. Later requests do nothing while it is starting.
    pub fn start_machine_if_off(&mut self, id: MachineId, timer: &mut Timer) {
        let is_off = self.broker.connection(id) == Connection::Off;
        let can_start = is_off && self.broker.machine(id).is_some_and(|machine| machine.startable);
        let Some(off_since) = self.broker.disconnected_since(id).filter(|_| can_start) else {
            return;
        };
        // If agents were running there, the machine is probably on, and its guest about to
        // reconnect.
        let in_use = self.broker.sessions().any(|it| it.machine == id && it.life == Life::Running);
        if !in_use || timer.is_due(off_since + RECONNECT_GRACE) {
            self.broker.set_connection(id, Connection::Starting, self.now);
            self.emit(Effect::Start(id));
        }
    }

    /// Sends an order, if the guest is connected. Its next sync causes any missed order to be sent
    /// again.
    pub fn order(&mut self, machine: MachineId, session: SessionId, order: Order<'static>) {
        if self.broker.is_linked(machine) && !self.broker.is_host(machine) {
            self.emit(Effect::Order(machine, session, order));
        }
    }
}
