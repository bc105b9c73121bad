//! A machine: its agents, its shims, and the guest that connects them with the host.

use std::collections::BTreeMap;

use crate::LOCAL;
use recado_core::wire::{Answer, Caller, Ending, GuestToHost, HostToGuest, Order, Report};
use recado_core::{
    Access, Activity, Call, CallId, Effect, Incoming, Input, MachineId, Notice, Presence, Reply,
    SessionId, Time,
};

use super::shim::{Handover, Shim};
use super::{Side, Simulation, jobs, prompts};
use crate::pipe::Pipe;
use crate::tool;

/// An agent's process, and what its guest keeps on disk about it.
#[derive(Default)]
pub struct Agent {
    launch: u32,
    pub ending: Option<Ending<'static>>,
    pub presence: Presence,
    /// Whether the agent ignores its notices.
    ignores_notices: bool,
    owed: Option<Notice>,
    noticed: Option<Notice>,
    pub turn_ended: Time,
    /// Whether each open permission prompt is answerable, by its token.
    pub prompts: BTreeMap<u64, bool>,
}

pub struct Guest {
    pub machine: MachineId,
    /// Whether the guest has a connection. The host may not know yet that it is lost.
    pub linked: bool,
    /// Whether the machine's `start` command is running.
    pub start_requested: bool,
    pub up: Pipe,
    pub down: Pipe,
    pub agents: BTreeMap<SessionId, Agent>,
    pub shims: Vec<Shim>,
}

impl Guest {
    pub fn new(machine: MachineId) -> Self {
        let (up, down, agents, shims) = Default::default();
        Self { machine, linked: false, start_requested: false, up, down, agents, shims }
    }

    pub fn running(&self) -> impl Iterator<Item = SessionId> {
        self.agents.iter().filter(|(_, agent)| agent.ending.is_none()).map(|(&id, _)| id)
    }

    /// Queues the frame for one of the host's effects. A result's JSON is only the message's id, or
    /// the error code.
    pub fn pass_on(&mut self, effect: &Effect<'_>) {
        match *effect {
            Effect::Start(_) => self.start_requested = true,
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
    pub fn report_state(&mut self, id: SessionId) {
        let Agent { launch, ending, presence, noticed, .. } = self.agents[&id];
        match ending {
            Some(ending) => self.report(id, Report::Ended { launch, ending }),
            None => {
                for (token, answerable) in self.agents[&id].prompts.clone() {
                    self.report(id, prompts::prompt_opened(token, answerable));
                }
                self.report(id, Report::Alive { launch, presence });
                noticed.inspect(|&notice| self.report(id, Report::Noticed(notice)));
            }
        }
    }

    /// Opens a connection, and sends the sync.
    pub fn dial(&mut self, now: Time) {
        (self.linked, self.start_requested) = (true, false);
        Vec::from_iter(self.agents.keys().copied())
            .into_iter()
            .for_each(|id| self.report_state(id));
        self.up.put(&GuestToHost::Synced);
        self.shims.iter().for_each(Shim::connected);
        self.flush(now);
    }

    /// Drops the connection, and every frame on it.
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
            self.report_state(id);
        }
    }

    /// Sets the notice that an agent is owed. If the agent has already had it, the guest reports
    /// that again instead.
    fn owe(&mut self, id: SessionId, notice: Option<Notice>) {
        let Some(agent) = self.agents.get_mut(&id) else { return };
        let given =
            agent.noticed.filter(|given| notice.is_some_and(|it| it.number == given.number));
        agent.owed = notice.filter(|_| given.is_none());
        given.inspect(|&given| self.report(id, Report::Noticed(given)));
    }
}

impl Simulation<'_> {
    /// Makes a call on this machine, through the caller's shim, which is created if necessary.
    pub(super) fn call(&mut self, side: Side, machine: MachineId, caller: Caller, call: &Call<'_>) {
        let guest = self.nodes[side].guest(machine);
        let index = guest.shims.iter().position(|it| it.caller == caller).unwrap_or_else(|| {
            self.shims += 1;
            guest.shims.push(Shim::new(caller, self.shims));
            guest.shims.len() - 1
        });
        guest.shims[index].call(call, self.clock);
        guest.flush(self.clock);
    }

    /// Delivers a guest's next frame to the host, if there is one.
    pub(super) fn deliver_to_host(&mut self, side: Side, machine: MachineId) -> Option<()> {
        let frame = self.nodes[side].guest(machine).up.take()?;
        _ = match frame.read() {
            GuestToHost::Call { caller, link, orphaned, ref request } => {
                let result = jobs::screening_result(side, request.call.text().1, false);
                let screened = Some(result).filter(|_| !self.fault(6));
                let incoming = Incoming { machine, caller, link, orphaned, request, screened };
                self.step(side, Input::Call(incoming))
            }
            GuestToHost::Abandon(who, call) => self.step(side, Input::Abandon(machine, who, call)),
            GuestToHost::Closed(who, link) => self.step(side, Input::Closed(machine, who, link)),
            GuestToHost::Report(id, report) => self.step(side, Input::Report(machine, id, report)),
            GuestToHost::Synced => self.step(side, Input::Synced(machine)),
            other => unreachable!("{other:?}"),
        };
        Some(())
    }

    /// Delivers the host's next frame to a guest, if there is one.
    pub(super) fn deliver_to_guest(&mut self, side: Side, machine: MachineId) -> Option<()> {
        match self.nodes[side].guest(machine).down.take()?.read() {
            HostToGuest::Order(id, order) => self.apply_order(side, machine, id, order),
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
        let handover = match self.fault(8) {
            true => self.rng.of([Handover::Cancelled, Handover::CancelledLate]),
            false => Handover::Written,
        };
        let guest = self.nodes[side].guest(machine);
        let shim = guest.shims.iter_mut().find(|shim| shim.link == call.link)?;
        let seen = shim.answered(call.number, answer.unread.to_vec(), handover, self.clock);
        let caller = shim.caller;
        guest.flush(self.clock);
        let seen = seen?;
        self.trace(side, format_args!("{caller:?} has the result of {call:?}"));
        let node = &mut self.nodes[side];
        node.checker.on_result(&node.host, caller, call, answer, &seen);
        Some(())
    }

    fn apply_order(&mut self, side: Side, machine: MachineId, id: SessionId, order: Order<'_>) {
        let (fails, ignores_notices) = (self.fault(16), self.fault(6));
        let failure =
            self.rng.of([Ending::NotStarted("no such agent"), Ending::NoCredentials("A_KEY")]);
        // A guest may claim any access for an agent that it starts. Only the local guest is honest,
        // and only about the operator's own sessions: it reports no more than it was told to give.
        let claimed =
            self.rng.maybe([Access::ReadOnly, Access::Prompts, Access::Bypass, Access::Bypass]);
        let session = self.nodes[side].host.broker().session(id);
        let ordered =
            session.filter(|it| it.machine == LOCAL && it.parent.is_none()).map(|it| it.access);
        let access = claimed.map(|claimed| ordered.map_or(claimed, |ordered| ordered.min(claimed)));
        let guest = self.nodes[side].guest(machine);
        match (order, guest.agents.get_mut(&id)) {
            (Order::Launch { number, notice, .. }, Some(agent))
                if agent.ending.is_none() || agent.launch >= number =>
            {
                agent.launch = agent.launch.max(number);
                guest.report_state(id);
                guest.owe(id, notice);
            }
            (Order::Launch { number: launch, notice, .. }, _) => {
                let ending = fails.then_some(failure);
                let presence = Presence { shim: true, access, ..Presence::default() };
                guest.agents.insert(
                    id,
                    Agent { launch, ending, presence, ignores_notices, ..Agent::default() },
                );
                guest.report(
                    id,
                    Report::Placed {
                        folder: self.rng.of(["/src/api", "/src/web"]),
                        branch: None,
                        left_behind: false,
                        setup_skipped: false,
                        warning: None,
                    },
                );
                guest.report_state(id);
                guest.owe(id, notice);
            }
            (Order::Notice(notice), _) => guest.owe(id, notice),
            (Order::End, _) => guest.end(id, Ending::Exited("")),
            (Order::Forget, Some(Agent { ending: Some(_), .. })) => _ = guest.agents.remove(&id),
            _ => {}
        }
    }

    /// Types the notice that an agent is owed, if core says that its prompt can take one.
    pub(super) fn type_notice(
        &mut self,
        side: Side,
        machine: MachineId,
        id: SessionId,
    ) -> Option<()> {
        let guest = self.nodes[side].guest(machine);
        let agent = guest.agents.get_mut(&id).filter(|it| it.presence.takes_notice())?;
        let notice = agent.owed.take()?;
        let Presence { activity, obstacle, .. } = agent.presence;
        assert!(activity == Activity::Idle && obstacle.is_none(), "a busy prompt is typed at");
        (agent.noticed, agent.presence.activity) = (Some(notice), Activity::Busy);
        (agent.presence.halt, agent.presence.resets) = (None, None);
        let ignores_notices = agent.ignores_notices;
        guest.report_state(id);
        if !ignores_notices {
            self.call(side, machine, Caller::Session(id), &tool::read_inbox());
        }
        Some(())
    }
}
