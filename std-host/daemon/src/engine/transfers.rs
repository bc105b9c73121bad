//! Messages with files: starting transfer jobs, taking their results, and deleting files that are
//! no longer wanted.

use std::collections::HashSet;

use recado_core::wire::{HostToGuest, Order};
use recado_core::{CallId, Code, Envelope, Input, Kind, MachineId, MessageId, Route, SessionId};
use recado_store::{Message, Result, SessionDetails};
use recado_transfer::validate::Validated;

use super::Engine;
use crate::render;
use crate::transfers::{Finished, Job, JobOutput, Task, TransferError};

impl Engine<'_> {
    /// Starts a job that copies a message's files along a route. Without a route, the job only
    /// inspects them.
    pub(super) fn start_transfer(
        &mut self,
        envelope: &Envelope,
        route: Option<Route>,
    ) -> Result<()> {
        let ends = [Some(envelope.origin), self.broker.machine_of(envelope.to)];
        let [from, to] = ends.map(|machine| self.links.get(&machine?).cloned());
        let task = match route {
            None => from.map(Task::Inspect),
            Some(Route::Direct) => from.zip(to).map(|(from, to)| Task::Direct { from, to }),
            Some(Route::ToSpool) => from.map(Task::ToSpool),
            Some(Route::FromSpool) => to.map(Task::FromSpool),
        };
        let Some((task, recipient)) = task.zip(envelope.to.session()) else {
            return self.fail_message(
                envelope,
                Code::Unavailable,
                "a guest was lost; send it again",
            );
        };
        let store = &self.world.store;
        let sender = envelope.from.session().map(|id| store.session_details(id)).transpose()?;
        let call = store.call_of(envelope.id)?;
        let from_peer = self.broker.is_from_peer(envelope);
        let remote_id = call.filter(|_| from_peer).map(CallId::peer_message);
        let call = call.filter(|_| envelope.kind == Kind::Message && !from_peer);
        let job = Job {
            task,
            recipient,
            message: Message { envelope: *envelope, ..store.message(envelope.id)? },
            folder: sender.as_ref().and_then(SessionDetails::real_folder).map(str::to_owned),
            call: call.map(|call| (envelope.from.into(), call)),
            remote_id,
        };
        self.after_commit.run(|services| services.transfers.start(job));
        Ok(())
    }

    pub(super) fn transfer_finished(
        &mut self,
        Finished { envelope, result }: &Finished,
    ) -> Result<()> {
        let (id, store) = (envelope.id, &self.world.store);
        // The result is stale if the exchange has ended meanwhile, or if the job was repeated after
        // the store failed.
        let is_current =
            |to: &_| self.broker.mailbox(*to).any(|it| (it.id, it.state) == (id, envelope.state));
        let Some(to) = envelope.to.session().filter(is_current) else { return Ok(()) };
        match result {
            Ok(JobOutput::Inspected(found, Validated { inventory, secrets, left_out })) => {
                store.update_details(id, |details| {
                    details.snippet = found.texts.suspect_part();
                    details.in_files = found.files.clone();
                    details.secret = render::secrets(&found.texts.secrets, secrets, &details.paths);
                    details.inventory = Some(inventory.clone());
                    details.set_left_out(left_out);
                })?;
                let mut screening_result = found.texts.for_broker();
                screening_result.flagged_file = found.flagged_file;
                screening_result.hidden_path = inventory.hidden;
                screening_result.secret |= !secrets.is_empty();
                self.apply_input(Input::Screened(to, id, screening_result))
            }
            Ok(JobOutput::Spooled) => self.apply_input(Input::Copied(to, id)),
            Ok(JobOutput::Received(paths, left_out)) => {
                store.update_details(id, |details| {
                    details.content.files = Some(paths.clone());
                    details.set_left_out(left_out);
                })?;
                self.drop_from_spool(id);
                self.apply_input(Input::Copied(to, id))
            }
            Err(TransferError { code, cause, .. }) => self.fail_message(envelope, *code, cause),
        }
    }

    /// Stops a message's transfer, and has its files deleted wherever they are.
    pub(super) fn discard(&mut self, envelope: &Envelope) -> Result<()> {
        self.drop_from_spool(envelope.id);
        let store = &self.world.store;
        let was_inspected = store.details(envelope.id)?.inventory.is_some();
        if let Some(to) = envelope.to.session().filter(|_| was_inspected)
            && let Some(machine) = store.add_pending_delete(envelope.id, to)?
        {
            self.order_discards(machine, vec![(envelope.id, to)])?;
        }
        Ok(())
    }

    /// Repeats the orders to delete files that a machine has not confirmed yet.
    pub(super) fn repeat_pending_deletes(&mut self, machine: MachineId) -> Result<()> {
        self.order_discards(machine, self.world.store.pending_deletes(machine)?)
    }

    /// Orders a machine to delete these messages' files, unless a session works in them. The host
    /// has to check that, because a guest knows only the sessions that are running.
    pub(super) fn order_discards(
        &mut self,
        machine: MachineId,
        messages: Vec<(MessageId, SessionId)>,
    ) -> Result<()> {
        let folders = if messages.is_empty() { Vec::new() } else { self.folders_in_use(machine)? };
        let names = folders.iter().flat_map(|(_, folder)| folder);
        let in_use: HashSet<MessageId> = names.filter_map(|it| it.to_str()?.parse().ok()).collect();
        for (message, to) in messages.into_iter().filter(|(it, _)| !in_use.contains(it)) {
            self.send_to_guest(machine, &HostToGuest::Order(to, Order::Discard(message)));
        }
        Ok(())
    }

    /// Removes the files that a killed host left in the spool.
    pub(super) fn clean_spool(&mut self) -> Result<()> {
        let spooled = self.broker.envelopes().filter(|it| it.files && it.state.is_pending());
        let mut kept = self.world.store.expired_with_files()?;
        kept.extend(spooled.map(|envelope| envelope.id));
        self.after_commit.run(move |services| services.transfers.reset(&kept));
        Ok(())
    }

    /// Cancels a message's transfer, and removes its files from the spool.
    pub(super) fn drop_from_spool(&mut self, message: MessageId) {
        self.after_commit.run(move |services| services.transfers.discard(message));
    }
}
