//! The operator's commands that list sessions, exchanges and messages.

use recado_api::{
    ExchangeRow, HeldMessage, LIST_LIMIT, MachineRow, Message, Session, UndecidedCounts, request,
};
use recado_core::Party;

use super::Engine;
use super::commands::CommandResult;

impl Engine<'_> {
    pub(super) fn list_sessions(
        &mut self,
        request: &request::ListSessions,
    ) -> CommandResult<Vec<Session>> {
        let archived = if request.all { self.world.store.archived_sessions()? } else { Vec::new() };
        let sessions = self.broker.sessions().chain(self.broker.mirrored()).chain(&archived);
        Ok(sessions.map(|session| self.renderer().session(session)).collect::<Result<_, _>>()?)
    }

    pub(super) fn list_exchanges(
        &mut self,
        request: &request::ListExchanges,
    ) -> CommandResult<Vec<ExchangeRow>> {
        let party = request.session.as_deref().map(|address| self.resolve(address)).transpose()?;
        let mut exchanges = self.world.store.recently_finished(party, LIST_LIMIT)?;
        let open = self
            .broker
            .exchanges()
            .filter(|it| party.is_none_or(|id| [it.asker, it.worker].contains(&id)));
        exchanges.extend(open.cloned());
        exchanges.sort_by_key(|exchange| exchange.id);
        let (renderer, party) = (self.renderer(), party.map(|id| id.to_string()));
        let mirrored = renderer.mirrors.exchanges();
        let mirrored = mirrored
            .filter(|it| party.is_none() || [&it.asker.id, &it.worker.id].contains(&&party));
        let own = exchanges.iter().map(|exchange| renderer.exchange(exchange));
        own.chain(mirrored.cloned().map(Ok)).map(|exchange| Ok(exchange?.into())).collect()
    }

    /// The messages of an exchange or a session, or one message.
    pub(super) fn show(
        &mut self,
        request::Show { id }: &request::Show,
    ) -> CommandResult<Vec<Message>> {
        let message =
            id.parse().ok().map(|id| self.world.store.envelope(id)).transpose()?.flatten();
        let messages = match (message, self.broker.find_exchange(Party::Operator, id, self.world)) {
            (Some(envelope), _) => vec![envelope.id],
            (None, Ok(exchange)) => self.world.store.messages_in(exchange.id)?,
            (None, Err(_)) => {
                let session = self.resolve_or_explain(id, |id| {
                    format!(
                        "'{id}' is no session, no one exchange, and not the whole id of a message; \
                         `recado sessions --all` and `recado delegations` list them"
                    )
                })?;
                self.world.store.messages_of(session, LIST_LIMIT)?
            }
        };
        Ok(messages
            .into_iter()
            .map(|id| self.renderer().stored_message(id))
            .collect::<Result<_, _>>()?)
    }

    /// The held messages, oldest first. With `all`, the latest expired and withheld ones are
    /// included.
    pub(super) fn list_held(
        &mut self,
        request: &request::ListHeld,
    ) -> CommandResult<Vec<HeldMessage>> {
        let mut held =
            if request.all { self.world.store.recently_undecided(LIST_LIMIT)? } else { Vec::new() };
        held.extend(self.broker.held());
        held.sort_by_key(|envelope| envelope.id);
        Ok(held.iter().map(|it| self.renderer().held(it)).collect::<Result<_, _>>()?)
    }

    pub(super) fn count_undecided(
        &mut self,
        _: &request::CountUndecided,
    ) -> CommandResult<UndecidedCounts> {
        let (expired, withheld) = self.world.store.count_undecided()?;
        Ok(UndecidedCounts { expired, withheld })
    }

    pub(super) fn list_machines(
        &mut self,
        _: &request::ListMachines,
    ) -> CommandResult<Vec<MachineRow>> {
        let machines =
            self.broker.machines().map(|it| MachineRow::Machine(self.renderer().machine(it)));
        Ok(machines.chain(self.broker.hosts().map(|it| self.renderer().host(it).into())).collect())
    }
}
