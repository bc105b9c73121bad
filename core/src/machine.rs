//! Machines: their guests' links, and starting them when there is work.

use crate::broker::Step;
use crate::dispatch::Desk;
use crate::limits::RECONNECT_GRACE;
use crate::refusal::require;
use crate::session::Seat;
use crate::table::Keyed;
use crate::time::Alarm;
use crate::wire::{Ending, Order};
use crate::word::words;
use crate::{
    Broker, CallId, Cause, Effect, Life, Limit, MachineId, Name, Party, Reach, Refusal, SessionId,
    Time,
};

/// A place where agents run, as the settings describe it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    /// Its id.
    pub id: MachineId,
    /// Its name.
    pub name: Name,
    /// What is at the other end of its link.
    pub role: Role,
    /// Where its sessions may open contact.
    pub reach: Reach,
    /// Whether it has a `start` command.
    pub startable: bool,
}

/// What serves a machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A guest of this host's.
    #[default]
    Guest,
    /// Another host, which this one mirrors. It can only reply.
    Far,
    /// Another host, which mirrors this one. It can only be replied to.
    Near,
}

words! {
    /// The state of a machine's link.
    pub enum Connection {
        /// No guest is connected.
        Off = "off",
        /// Its `start` command has been run.
        Starting = "starting",
        /// Its guest is telling which sessions live.
        Connecting = "connecting",
        /// Its guest takes orders.
        Connected = "connected",
    }
}

/// A machine, with all that hangs on it.
pub(crate) struct Berth {
    pub machine: Machine,
    pub connection: Connection,
    /// When it was last seen to be off.
    off_since: Time,
    /// Its scripts' calls; on the local machine, the operator's too.
    pub desk: Desk,
    /// The room that messages from it take.
    pub load: usize,
}

impl Keyed for Berth {
    type Key = MachineId;

    fn key(&self) -> MachineId {
        self.machine.id
    }
}

impl Broker<'_> {
    /// A machine that is in the settings.
    pub fn machine(&self, id: MachineId) -> Option<&Machine> {
        self.berths.get(id).map(|berth| &berth.machine)
    }

    /// Every machine of this host's.
    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.berths.rows().iter().map(|berth| &berth.machine).filter(|it| it.role == Role::Guest)
    }

    /// Every other host: those that this one mirrors, and those that mirror it.
    pub fn hosts(&self) -> impl Iterator<Item = &Machine> {
        self.berths.rows().iter().map(|berth| &berth.machine).filter(|it| it.role != Role::Guest)
    }

    /// What serves a machine. One that is no longer in the settings had a guest.
    pub fn role(&self, id: MachineId) -> Role {
        self.machine(id).map_or(Role::Guest, |machine| machine.role)
    }

    pub(crate) fn is_host(&self, id: MachineId) -> bool {
        id != MachineId::LOCAL && self.role(id) != Role::Guest
    }

    /// Whether a machine has a link, even one whose roll call is not over.
    pub(crate) fn is_linked(&self, id: MachineId) -> bool {
        matches!(self.connection(id), Connection::Connecting | Connection::Connected)
    }

    /// Since when a machine has not been connected.
    pub(crate) fn lost_since(&self, id: MachineId) -> Option<Time> {
        let lost = self.berths.get(id).filter(|it| it.connection != Connection::Connected);
        lost.map(|berth| berth.off_since)
    }

    /// The machine with this name, in any letter case.
    pub fn machine_named(&self, name: &str) -> Result<MachineId, Refusal> {
        let machine = self.machines().find(|machine| machine.name.is(name.trim()));
        machine.map(|machine| machine.id).ok_or(Refusal::UnknownMachine)
    }

    /// The state of a machine's link.
    pub fn connection(&self, id: MachineId) -> Connection {
        self.berths.get(id).map_or(Connection::Off, |berth| berth.connection)
    }

    /// Where a party is, unless it is archived.
    pub fn machine_of(&self, party: Party) -> Option<MachineId> {
        match party {
            Party::Session(id) => self.session(id).map(|session| session.machine),
            Party::Script(machine) => Some(machine),
            Party::Operator | Party::Recado => Some(MachineId::LOCAL),
        }
    }

    /// Checks that a machine is on, or can be started. The local guest always comes back, and
    /// messages to another host queue.
    pub(crate) fn check_machine_on(&self, id: MachineId) -> Result<(), Refusal> {
        let on = |berth: &Berth| berth.connection != Connection::Off || berth.machine.startable;
        require(
            id == MachineId::LOCAL || self.is_host(id) || self.berths.get(id).is_some_and(on),
            Refusal::MachineOff(id),
        )
    }
}

impl Step<'_, '_> {
    pub fn set_machines(&mut self, machines: &[Machine]) -> Result<(), Refusal> {
        let room = self.broker.berths.rows().len() + self.broker.berths.free();
        require(machines.len() <= room, Limit::Machines)?;
        let kept = |id: &MachineId| machines.iter().any(|machine| machine.id == *id);
        while let Some(id) =
            { self.broker.berths.rows().iter().map(Keyed::key).find(|id| !kept(id)) }
        {
            self.disconnected(id);
            self.clear_desk(Party::Script(id));
            self.broker.berths.remove(id);
        }
        for machine in machines.iter().cloned() {
            if self.broker.role(machine.id) != machine.role {
                self.disconnected(machine.id);
            }
            if let Some(berth) = self.broker.berths.get_mut(machine.id) {
                berth.machine = machine;
                continue;
            }
            let load = self.broker.load_from(machine.id);
            let (connection, off_since, desk) = (Connection::Off, self.now, Desk::new());
            self.broker.berths.insert(Berth { machine, connection, off_since, desk, load });
        }
        Ok(())
    }

    pub fn connected(&mut self, id: MachineId) {
        self.disconnected(id);
        self.set_connection(id, Connection::Connecting);
        if self.broker.is_host(id) {
            self.call_roll(id);
        }
    }

    pub fn roll_called(&mut self, id: MachineId) {
        if self.broker.connection(id) != Connection::Connecting || self.broker.is_host(id) {
            return;
        }
        self.set_connection(id, Connection::Connected);
        let missing = |seat: &Seat| seat.session.life == Life::Running && seat.presence.is_none();
        self.each_seat(
            |seat| seat.session.machine == id && missing(seat),
            |step, session| step.ended(session, Ending::Lost),
        );
        // Mail anywhere may have waited for files from there.
        self.touch_all();
    }

    /// A lost link is not an ending: the machine's sessions are unreachable, and nothing more.
    pub fn disconnected(&mut self, id: MachineId) {
        self.set_connection(id, Connection::Off);
        self.drop_calls(Party::Script(id), |_| true);
        if id == MachineId::LOCAL {
            self.drop_calls(Party::Operator, |call| call.link != CallId::DIRECT);
        }
        if self.broker.is_host(id) {
            self.strand(id);
        }
        self.each_seat(
            |seat| seat.session.machine == id,
            |step, session| {
                // Its shims will repeat these, so they must not be answered.
                step.drop_calls(session.into(), |_| true);
                step.forget_presence(session);
            },
        );
    }

    pub fn start_failed(&mut self, id: MachineId, cause: &str) {
        if self.broker.connection(id) != Connection::Starting {
            return;
        }
        self.set_connection(id, Connection::Off);
        self.each_seat(
            |seat| seat.session.machine == id,
            |step, session| {
                step.fail_copies(session, Cause::NotStarted(cause));
                if step.broker.session(session).is_some_and(|it| it.life == Life::Starting) {
                    step.ended(session, Ending::NotStarted(cause));
                }
                step.stop_resuming(session, Cause::NotStarted(cause));
            },
        );
    }

    /// Has a machine started, once, however many ask.
    pub fn summon(&mut self, id: MachineId, alarm: &mut Alarm) {
        let off = |berth: &&Berth| berth.connection == Connection::Off && berth.machine.startable;
        let Some(berth) = self.broker.berths.get(id).filter(off) else { return };
        // Where agents were running, the machine is probably on, and its guest about to reconnect.
        let in_use = self.broker.sessions().any(|it| it.machine == id && it.life == Life::Running);
        if !in_use || alarm.rings(berth.off_since + RECONNECT_GRACE) {
            self.set_connection(id, Connection::Starting);
            self.emit(Effect::Start(id));
        }
    }

    /// Sends an order, if there is a guest to take it. Its roll call brings on any that it missed.
    pub fn order(&mut self, machine: MachineId, session: SessionId, order: Order<'static>) {
        if self.broker.is_linked(machine) && !self.broker.is_host(machine) {
            self.emit(Effect::Order(machine, session, order));
        }
    }

    pub fn set_connection(&mut self, id: MachineId, connection: Connection) {
        if let Some(berth) = self.broker.berths.get_mut(id) {
            (berth.connection, berth.off_since) = (connection, self.now);
        }
    }
}
