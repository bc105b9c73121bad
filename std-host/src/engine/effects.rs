//! From the broker's effects on the world to actions that wait for the commit.

use recado_core::wire::{self, Answer, Caller, Ending, HostToGuest, Order, Overflow, Report};
use recado_core::{CallId, Incoming, MachineId, Notice, Reply, SessionId};
use recado_shim::frames;

use super::Engine;
use super::actions::Action;
use super::ledger::Deferred;
use crate::store::Result;
use crate::verdicts::Hearsay;
use crate::wording::{Asked, Outcome};

impl Engine<'_> {
    /// Deals with what the last step deferred. `current` is the call that it was for, if any.
    pub(super) fn take_effects(&mut self, current: Option<Incoming<'_>>) -> Result<()> {
        for effect in self.ledger.take_deferred()? {
            match effect {
                Deferred::Reply(machine, caller, id, reply) => {
                    let is_current = |it: &Incoming<'_>| {
                        (it.caller, it.link, it.request.number) == (caller, id.link, id.number)
                    };
                    self.reply(machine, caller, id, *reply, current.filter(is_current))?;
                }
                Deferred::Order(machine, session, order) => {
                    self.send(machine, &HostToGuest::Order(session, order))
                }
                Deferred::Launch { machine, session, number, notice } => {
                    self.launch(machine, session, number, notice)?
                }
                Deferred::Screen(envelope) if envelope.files => self.carry(&envelope, None)?,
                Deferred::Screen(envelope) => self
                    .actions
                    .push(Action::Screen(self.ledger.store.message(envelope.id)?.into())),
                Deferred::Copy(envelope, route) => self.carry(&envelope, Some(route))?,
                Deferred::Discard(envelope) => self.discard(&envelope)?,
                Deferred::Cross(host, crossing) => self.cross(host, *crossing)?,
                Deferred::Tell(host, tidings) => self.tell_host(host, *tidings)?,
                Deferred::Start(machine) => self.start_machine(machine),
                Deferred::Needs(session, need) => self.begin_need(session, need)?,
            }
        }
        Ok(())
    }

    fn reply(
        &mut self,
        machine: MachineId,
        caller: Caller,
        id: CallId,
        reply: Reply,
        current: Option<Incoming<'_>>,
    ) -> Result<()> {
        let asked = Asked {
            from: caller.on(machine),
            id,
            inbox: self.links.get(&machine).map_or("", |link| link.inbox()),
            call: current.map(|incoming| &incoming.request.call),
        };
        let (from, outcome) = (asked.from, self.view().outcome(asked, reply)?);
        match self.waiting.take_call(from, id) {
            Some(responder) => self.respond_with(responder, outcome),
            None => self.answer(machine, caller, id, outcome),
        }
        Ok(())
    }

    pub(super) fn answer(
        &mut self,
        machine: MachineId,
        caller: Caller,
        id: CallId,
        outcome: Outcome,
    ) {
        let Outcome { result, refused, unread, overflow } = outcome;
        let overflow = overflow.iter().map(|(path, text)| Overflow { path, text }).collect();
        let answer = Answer { json: &result.to_string(), refused, unread, overflow };
        self.send(machine, &HostToGuest::Answer(caller, id, answer));
    }

    fn launch(
        &mut self,
        machine: MachineId,
        session: SessionId,
        number: u32,
        notice: Option<Notice>,
    ) -> Result<()> {
        let (plan, notice) = self.plan(session, notice)?;
        let plan = serde_json::to_string(&plan).unwrap_or_default();
        let order = HostToGuest::Order(session, Order::Launch { number, notice, plan: &plan });
        if wire::size(&order).is_ok() {
            self.send(machine, &order);
            return Ok(());
        }
        let cause = "its arguments and environment are too large";
        let ended = Report::Ended { launch: number, ending: Ending::NotStarted(cause) };
        self.report(machine, session, ended, &Hearsay::own(cause))
    }

    /// Queues a frame for a machine's guest, if it has one. Another host has none.
    pub(super) fn send(&mut self, machine: MachineId, frame: &HostToGuest<'_>) {
        if self.ledger.store.host_name(machine).is_none() {
            self.queue_frame(machine, frame);
        }
    }

    /// Queues a frame on a machine's link, or another host's, if there is one.
    pub(super) fn queue_frame(&mut self, machine: MachineId, frame: &impl wire::Encodable) {
        let Some(link) = self.links.get(&machine) else { return };
        match (frames::encode(frame), self.actions.last_mut()) {
            // So that a commit's frames leave in one write.
            (Ok(bytes), Some(Action::Send(same, earlier))) if same == link => earlier.extend(bytes),
            (Ok(bytes), _) => self.actions.push(Action::Send(link.clone(), bytes)),
            (Err(error), _) => tracing::error!("a frame was dropped: {error}"),
        }
    }
}
