//! Messages with files: jobs for the carrier, what comes of them, and clearing up.

use std::collections::HashSet;

use recado_core::wire::{HostToGuest, Order};
use recado_core::{CallId, Code, Envelope, Input, Kind, MachineId, MessageId, Route, SessionId};

use super::Engine;
use super::actions::Action;
use crate::files::{Done, Job, Setback, Tallied, Task};
use crate::store::{Dossier, Message, Result};
use crate::wording;

impl Engine<'_> {
    /// Has a message's files copied by a route, or without one surveyed.
    pub(super) fn carry(&mut self, envelope: &Envelope, route: Option<Route>) -> Result<()> {
        let ends = [Some(envelope.origin), self.broker.machine_of(envelope.to)];
        let [from, to] = ends.map(|machine| self.links.get(&machine?).cloned());
        let task = match route {
            None => from.map(Task::Survey),
            Some(Route::Direct) => from.zip(to).map(|(from, to)| Task::Direct { from, to }),
            Some(Route::ToSpool) => from.map(Task::ToSpool),
            Some(Route::FromSpool) => to.map(Task::FromSpool),
        };
        let Some((task, recipient)) = task.zip(envelope.to.session()) else {
            return self.failed(envelope, Code::Unavailable, "a guest was lost; send it again");
        };
        let store = &self.ledger.store;
        let dossier = envelope.from.session().map(|id| store.dossier(id)).transpose()?;
        let call = store.call_of(envelope.id)?;
        let from_afar = self.broker.came_from_afar(envelope);
        let original = call.filter(|_| from_afar).map(CallId::crossing);
        let call = call.filter(|_| envelope.kind == Kind::Message && !from_afar);
        self.actions.push(Action::Carry(Box::new(Job {
            task,
            recipient,
            message: Message { envelope: *envelope, ..store.message(envelope.id)? },
            folder: dossier.as_ref().and_then(Dossier::real_folder).map(str::to_owned),
            call: call.map(|call| (envelope.from.into(), call)),
            original,
        })));
        Ok(())
    }

    pub(super) fn carried(
        &mut self,
        envelope: &Envelope,
        outcome: &std::result::Result<Done, Setback>,
    ) -> Result<()> {
        let (id, store) = (envelope.id, &self.ledger.store);
        // Its exchange may have ended meanwhile; or the store has failed, and a stage was done twice.
        let current = |to: &_| {
            self.broker.mailbox(*to).any(|it| (it.id, it.standing) == (id, envelope.standing))
        };
        let Some(to) = envelope.to.session().filter(current) else { return Ok(()) };
        match outcome {
            Ok(Done::Surveyed(verdict, Tallied { survey, secrets, left_out })) => {
                store.amend_details(id, |details| {
                    details.snippet = verdict.snippet.clone();
                    details.secret = wording::secrets(&verdict.secrets, secrets, &details.paths);
                    details.survey = Some(survey.clone());
                    details.content.left_out = left_out.clone();
                })?;
                let mut verdict = verdict.for_broker();
                verdict.hidden_path = survey.hidden;
                verdict.secret |= !secrets.is_empty();
                self.tell(Input::Screened(to, id, verdict))
            }
            Ok(Done::Spooled) => self.tell(Input::Copied(to, id)),
            Ok(Done::Landed(paths, left_out)) => {
                store.amend_details(id, |details| {
                    details.content.files = Some(paths.clone());
                    details.content.left_out = left_out.clone();
                })?;
                self.actions.push(Action::Discard(id));
                self.tell(Input::Copied(to, id))
            }
            Err(Setback { code, cause, .. }) => self.failed(envelope, *code, cause),
        }
    }

    /// Stops a message's copy, and has its files removed wherever they are.
    pub(super) fn discard(&mut self, envelope: &Envelope) -> Result<()> {
        self.actions.push(Action::Discard(envelope.id));
        let store = &self.ledger.store;
        let surveyed = store.details(envelope.id)?.survey.is_some();
        if let Some(to) = envelope.to.session().filter(|_| surveyed)
            && let Some(machine) = store.add_litter(envelope.id, to)?
        {
            self.order_discards(machine, vec![(envelope.id, to)])?;
        }
        Ok(())
    }

    /// Repeats the orders to discard that a machine has not confirmed.
    pub(super) fn clear_litter(&mut self, machine: MachineId) -> Result<()> {
        self.order_discards(machine, self.ledger.store.litter(machine)?)
    }

    /// Has a machine remove these messages' files, except where a session works in them. Its guest
    /// knows only of the sessions that run.
    pub(super) fn order_discards(
        &mut self,
        machine: MachineId,
        messages: Vec<(MessageId, SessionId)>,
    ) -> Result<()> {
        let folders = if messages.is_empty() { Vec::new() } else { self.folders_in_use(machine)? };
        let names = folders.iter().flat_map(|(_, folder)| folder);
        let in_use: HashSet<MessageId> = names.filter_map(|it| it.to_str()?.parse().ok()).collect();
        for (message, to) in messages.into_iter().filter(|(it, _)| !in_use.contains(it)) {
            self.send(machine, &HostToGuest::Order(to, Order::Discard(message)));
        }
        Ok(())
    }

    /// Clears the spool of what a host that was killed left there.
    pub(super) fn sweep_spool(&mut self) -> Result<()> {
        let spooled = self.broker.envelopes().filter(|it| it.files && it.standing.is_pending());
        let mut kept = self.ledger.store.expired_with_files()?;
        kept.extend(spooled.map(|envelope| envelope.id));
        self.actions.push(Action::Sweep(kept));
        Ok(())
    }
}
