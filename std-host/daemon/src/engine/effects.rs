//! Carries out the broker's effects that go beyond the store. Their I/O waits for the commit.

use recado_core::wire::{self, Answer, Caller, HostToGuest, Overflow};
use recado_core::{CallId, Effect, Incoming, MachineId, Reply};
use recado_ipc::frames;
use recado_store::Result;

use super::Engine;
use super::launch::Launch;
use crate::render::{CallContext, ToolResult};

impl Engine<'_> {
    /// Carries out the effects of the last step. `current` is the call that caused it, if any.
    pub(super) fn run_effects(&mut self, current: Option<Incoming<'_>>) -> Result<()> {
        for effect in self.world.take_deferred()? {
            match effect {
                Effect::Reply(machine, caller, id, reply) => {
                    let is_current = |it: &Incoming<'_>| {
                        (it.caller, it.link, it.request.number) == (caller, id.link, id.number)
                    };
                    self.reply(machine, caller, id, reply, current.filter(is_current))?;
                }
                Effect::GroupResult(from, call, member, result) => {
                    self.add_group_result((from, call), member, result)
                }
                Effect::CheckMerged(exchange) => self.check_merged(exchange)?,
                Effect::Order(machine, session, order) => {
                    self.send_to_guest(machine, &HostToGuest::Order(session, order))
                }
                Effect::Launch { machine, session, number, notice } => {
                    self.launch(Launch { machine, session, number, notice })?
                }
                Effect::Screen(envelope) => match self.world.delivered_branch(&envelope)? {
                    Some(delegation) => self.start_delivery(envelope, &delegation)?,
                    None => self.start_screening(&envelope)?,
                },
                Effect::Land(landing, step) => self.start_landing_step(landing, step)?,
                Effect::StopChecks(machine, landing) => self.stop_checks(machine, landing)?,
                Effect::Copy(envelope, route) => self.start_transfer(&envelope, Some(route))?,
                Effect::Discard(envelope) => self.discard(&envelope)?,
                Effect::Forward(host, peer_message) => self.forward_message(host, peer_message)?,
                Effect::TellPeer(host, event) => self.send_event_to_host(host, event)?,
                Effect::Start(machine) => self.start_machine(machine),
                Effect::Needs(session, need) => self.begin_need(session, need)?,
                // The world has already written these to the store.
                Effect::Store(_)
                | Effect::ForgetSession(_)
                | Effect::ForgetExchange(_)
                | Effect::ForgetContact(..)
                | Effect::ReserveIds(_)
                | Effect::Trust(..)
                | Effect::Allow(..)
                | Effect::Row(_) => {}
            }
        }
        Ok(())
    }

    /// Renders a reply, and routes it to the operator's command or to the caller's guest.
    fn reply(
        &mut self,
        machine: MachineId,
        caller: Caller,
        id: CallId,
        reply: Reply,
        current: Option<Incoming<'_>>,
    ) -> Result<()> {
        if let (Reply::Work(work), Some(incoming)) = (&reply, current) {
            return self.start_work_call(incoming, *work);
        }
        let concluded =
            if let Reply::Concluded { exchange, .. } = reply { Some(exchange) } else { None };
        let context = CallContext {
            from: caller.on(machine),
            id,
            inbox: self.links.get(&machine).map_or("", |link| link.inbox()),
            call: current.map(|incoming| &incoming.request.call),
        };
        let tool_result = match reply {
            Reply::Group => self.finish_group_send(context.from, id)?,
            reply => self.renderer().tool_result(context, reply)?,
        };
        match concluded {
            Some(exchange) => {
                self.answer_with_unmerged((machine, caller, id), exchange, tool_result)?
            }
            None => self.answer_call(machine, caller, id, tool_result),
        }
        Ok(())
    }

    /// Gives a result to the operator's command that made the call, or else to the caller's guest.
    pub(super) fn answer_call(
        &mut self,
        machine: MachineId,
        caller: Caller,
        id: CallId,
        tool_result: ToolResult,
    ) {
        match self.pending.take_call(caller.on(machine), id) {
            Some(responder) => self.respond_with(responder, tool_result),
            None => self.send_answer(machine, caller, id, tool_result),
        }
    }

    pub(super) fn send_answer(
        &mut self,
        machine: MachineId,
        caller: Caller,
        id: CallId,
        tool_result: ToolResult,
    ) {
        let ToolResult { result, refused, unread, overflow } = tool_result;
        let overflow = overflow.iter().map(|(path, text)| Overflow { path, text }).collect();
        let answer = Answer { json: &result.to_string(), refused, unread, overflow };
        self.send_to_guest(machine, &HostToGuest::Answer(caller, id, answer));
    }

    /// Queues a frame for a machine's guest, if that is connected. Another host is never sent one.
    pub(super) fn send_to_guest(&mut self, machine: MachineId, frame: &HostToGuest<'_>) {
        if self.world.store.host_name(machine).is_none() {
            self.queue_frame(machine, frame);
        }
    }

    /// Queues a frame for a machine or another host, if its link is up.
    pub(super) fn queue_frame(&mut self, machine: MachineId, frame: &impl wire::Encodable) {
        let Some(link) = self.links.get(&machine) else { return };
        match frames::encode(frame) {
            Ok(bytes) => self.after_commit.write(link, bytes),
            Err(error) => tracing::error!("a frame was dropped: {error}"),
        }
    }
}
