//! A machine: its agents, its shims, and the guest that connects them with the host.

use std::collections::BTreeMap;

use crate::LOCAL;
use recado_core::wire::{Answer, Caller, Ending, GuestToHost, HostToGuest, Order, Report};
use recado_core::{
    Access, Activity, Call, CallId, Effect, Incoming, Input, MachineId, Notice, Presence, Reply,
    SessionId, Time,
};

use super::shim::{Handover, Shim};
use super::{Side, Simulation, work};
use crate::pipe::Pipe;
use crate::tool;

/// An agent's process, and what its guest keeps on disk about it.
#[derive(Default)]
pub struct Agent {
    launch: u32,
    pub ending: Option<Ending<'static>>,
    pub presence: Presence,
    /// Whether it takes no notice of notices.
    deaf: bool,
    owed: Option<Notice>,
    noticed: Option<Notice>,
    pub turn_ended: Time,
}

pub struct Guest {
    pub machine: MachineId,
    /// Whether it has a connection. The host may not know that it has lost one.
    pub linked: bool,
    /// Whether its `start` command runs.
    pub summoned: bool,
    pub up: Pipe,
    pub down: Pipe,
    pub agents: BTreeMap<SessionId, Agent>,
    pub shims: Vec<Shim>,
}

impl Guest {
    pub fn new(machine: MachineId) -> Self {
        let (up, down, agents, shims) = Default::default();
        Self { machine, linked: false, summoned: false, up, down, agents, shims }
    }

    pub fn running(&self) -> impl Iterator<Item = SessionId> {
        self.agents.iter().filter(|(_, agent)| agent.ending.is_none()).map(|(&id, _)| id)
    }

    /// Takes one of the host's effects. Of a result's words, only the message's id or the code matter.
    pub fn pass_on(&mut self, effect: &Effect<'_>) {
        match *effect {
            Effect::Start(_) => self.summoned = true,
            _ if !self.linked => {}
            Effect::Order(_, id, order) => self.down.put(&HostToGuest::Order(id, order)),
            Effect::Launch { session, number, notice, .. } => {
                let order = Order::Launch { number, notice, plan: "" };
                self.down.put(&HostToGuest::Order(session, order));
            }
            Effect::Reply(_, caller, id, ref reply) => {
                let sent;
                let mut answer = Answer::default();
                match reply {
                    Reply::Refused(it) => {
                        (answer.json, answer.refused) = (it.code().as_str(), true)
                    }
                    Reply::Inbox(_, mail) => answer.unread.clone_from(&mail.messages),
                    Reply::Sent { message, mail, .. } => {
                        sent = message.to_string();
                        (answer.json, answer.unread) = (&sent, mail.messages.clone());
                    }
                    _ => {}
                }
                self.down.put(&HostToGuest::Answer(caller, id, answer));
            }
            _ => {}
        }
    }

    pub fn report(&mut self, id: SessionId, report: Report<'_>) {
        if self.linked {
            self.up.put(&GuestToHost::Report(id, report));
        }
    }

    /// Reports the state of an agent.
    pub fn introduce(&mut self, id: SessionId) {
        let Agent { launch, ending, presence, noticed, .. } = self.agents[&id];
        match ending {
            Some(ending) => self.report(id, Report::Ended { launch, ending }),
            None => {
                self.report(id, Report::Alive { launch, presence });
                noticed.inspect(|&notice| self.report(id, Report::Noticed(notice)));
            }
        }
    }

    /// Opens a connection with the roll call.
    pub fn dial(&mut self, now: Time) {
        (self.linked, self.summoned) = (true, false);
        Vec::from_iter(self.agents.keys().copied()).into_iter().for_each(|id| self.introduce(id));
        self.up.put(&GuestToHost::RollCalled);
        self.shims.iter().for_each(Shim::connected);
        self.flush(now);
    }

    /// The connection is lost, with all that was on it.
    pub fn hang_up(&mut self) {
        (self.linked, self.up, self.down) = Default::default();
        self.agents.values_mut().for_each(|agent| agent.owed = None);
    }

    pub fn flush(&mut self, now: Time) {
        for shim in self.shims.iter().filter(|_| self.linked) {
            let agent =
                if let Caller::Session(id) = shim.caller { self.agents.get(&id) } else { None };
            shim.write(&mut self.up, now, agent.map_or(Time(0), |it| it.turn_ended));
        }
    }

    pub fn kill_shim(&mut self, caller: Caller) {
        for shim in self.shims.extract_if(.., |shim| shim.caller == caller) {
            if self.linked {
                self.up.put(&GuestToHost::Closed(caller, shim.link));
            }
        }
    }

    pub fn end(&mut self, id: SessionId, ending: Ending<'static>) {
        if let Some(agent) = self.agents.get_mut(&id).filter(|agent| agent.ending.is_none()) {
            agent.ending = Some(ending);
            self.kill_shim(Caller::Session(id));
            self.introduce(id);
        }
    }

    /// Sets the notice that an agent is owed. One that it has had is reported again instead.
    fn owe(&mut self, id: SessionId, notice: Option<Notice>) {
        let Some(agent) = self.agents.get_mut(&id) else { return };
        let given =
            agent.noticed.filter(|given| notice.is_some_and(|it| it.number == given.number));
        agent.owed = notice.filter(|_| given.is_none());
        given.inspect(|&given| self.report(id, Report::Noticed(given)));
    }
}

impl Simulation<'_> {
    /// A caller on this machine makes a call, through the shim that it has or a new one.
    pub(super) fn call(&mut self, side: Side, machine: MachineId, caller: Caller, call: &Call<'_>) {
        let guest = self.sites[side].guest(machine);
        let index = guest.shims.iter().position(|it| it.caller == caller).unwrap_or_else(|| {
            self.shims += 1;
            guest.shims.push(Shim::new(caller, self.shims));
            guest.shims.len() - 1
        });
        guest.shims[index].call(call, self.clock);
        guest.flush(self.clock);
    }

    /// The host takes a guest's next frame, if there is one.
    pub(super) fn carry_up(&mut self, side: Side, machine: MachineId) -> Option<()> {
        let frame = self.sites[side].guest(machine).up.take()?;
        _ = match frame.read() {
            GuestToHost::Call { caller, link, orphaned, ref request } => {
                let verdict = work::verdict(side, request.call.text().1, false);
                let screened = Some(verdict).filter(|_| !self.mishap(6));
                let incoming = Incoming { machine, caller, link, orphaned, request, screened };
                self.give(side, Input::Call(incoming))
            }
            GuestToHost::Abandon(who, call) => self.give(side, Input::Abandon(machine, who, call)),
            GuestToHost::Closed(who, link) => self.give(side, Input::Closed(machine, who, link)),
            GuestToHost::Report(id, report) => self.give(side, Input::Report(machine, id, report)),
            GuestToHost::RollCalled => self.give(side, Input::RollCalled(machine)),
            other => unreachable!("{other:?}"),
        };
        Some(())
    }

    /// A guest takes the host's next frame, if there is one.
    pub(super) fn carry_down(&mut self, side: Side, machine: MachineId) -> Option<()> {
        match self.sites[side].guest(machine).down.take()?.read() {
            HostToGuest::Order(id, order) => self.obey(side, machine, id, order),
            HostToGuest::Answer(_, call, ref answer) => {
                _ = self.answer(side, machine, call, answer)
            }
            other => unreachable!("{other:?}"),
        }
        Some(())
    }

    fn answer(
        &mut self,
        side: Side,
        machine: MachineId,
        call: CallId,
        answer: &Answer<'_>,
    ) -> Option<()> {
        let handover = match self.mishap(8) {
            true => self.dice.of([Handover::Cancelled, Handover::CancelledLate]),
            false => Handover::Written,
        };
        let guest = self.sites[side].guest(machine);
        let shim = guest.shims.iter_mut().find(|shim| shim.link == call.link)?;
        let seen = shim.answered(call.number, answer.unread.to_vec(), handover, self.clock);
        let caller = shim.caller;
        guest.flush(self.clock);
        let seen = seen?;
        self.trace(side, format_args!("{caller:?} has the result of {call:?}"));
        let site = &mut self.sites[side];
        site.judge.result(&site.scene, caller, call, answer, &seen);
        Some(())
    }

    fn obey(&mut self, side: Side, machine: MachineId, id: SessionId, order: Order<'_>) {
        let (fails, deaf) = (self.mishap(16), self.mishap(6));
        let failure =
            self.dice.of([Ending::NotStarted("no such agent"), Ending::NoCredentials("A_KEY")]);
        // A guest may say anything of an agent that it has started. Only the local one is honest, and
        // only about the operator's own sessions: it finds no more than it was told to give.
        let claimed =
            self.dice.maybe([Access::ReadOnly, Access::Prompts, Access::Bypass, Access::Bypass]);
        let session = self.sites[side].scene.broker().session(id);
        let ordered =
            session.filter(|it| it.machine == LOCAL && it.parent.is_none()).map(|it| it.access);
        let access = claimed.map(|claimed| ordered.map_or(claimed, |ordered| ordered.min(claimed)));
        let guest = self.sites[side].guest(machine);
        match (order, guest.agents.get_mut(&id)) {
            (Order::Launch { number, notice, .. }, Some(agent))
                if agent.ending.is_none() || agent.launch >= number =>
            {
                agent.launch = agent.launch.max(number);
                guest.introduce(id);
                guest.owe(id, notice);
            }
            (Order::Launch { number: launch, notice, .. }, _) => {
                let ending = fails.then_some(failure);
                let presence = Presence { shim: true, access, ..Presence::default() };
                guest
                    .agents
                    .insert(id, Agent { launch, ending, presence, deaf, ..Agent::default() });
                guest.report(
                    id,
                    Report::Placed {
                        folder: self.dice.of(["/src/api", "/src/web"]),
                        branch: None,
                        left_behind: false,
                        setup_skipped: false,
                    },
                );
                guest.introduce(id);
                guest.owe(id, notice);
            }
            (Order::Notice(notice), _) => guest.owe(id, notice),
            (Order::End, _) => guest.end(id, Ending::Exited("")),
            (Order::Forget, Some(Agent { ending: Some(_), .. })) => _ = guest.agents.remove(&id),
            _ => {}
        }
    }

    /// Types the notice that an agent is owed, if core says that its prompt takes one.
    pub(super) fn type_notice(
        &mut self,
        side: Side,
        machine: MachineId,
        id: SessionId,
    ) -> Option<()> {
        let guest = self.sites[side].guest(machine);
        let agent = guest.agents.get_mut(&id).filter(|it| it.presence.takes_notice())?;
        let notice = agent.owed.take()?;
        let Presence { activity, obstacle, .. } = agent.presence;
        assert!(activity == Activity::Idle && obstacle.is_none(), "a busy prompt is typed at");
        (agent.noticed, agent.presence.activity) = (Some(notice), Activity::Busy);
        (agent.presence.halt, agent.presence.resets) = (None, None);
        let deaf = agent.deaf;
        guest.introduce(id);
        if !deaf {
            self.call(side, machine, Caller::Session(id), &tool::read_inbox());
        }
        Some(())
    }
}
