//! What the operator has listed: sessions, exchanges and messages.

use recado_core::{Code, Party, Prefix};
use serde_json::{Value, json};

use super::Engine;
use super::commands::{Met, Unmet};
use crate::operator::{Failure, LISTED};

impl Engine<'_> {
    pub(super) fn sessions(&self, all: bool) -> Met<Value> {
        let archived = if all { self.ledger.store.archived_sessions()? } else { Vec::new() };
        let sessions = self.broker.sessions().chain(self.broker.mirrored()).chain(&archived);
        Ok(sessions.map(|session| self.view().session(session)).collect::<Result<_, _>>()?)
    }

    pub(super) fn delegations(&mut self, address: Option<&str>) -> Met<Value> {
        let party = address.map(|address| self.resolve(address)).transpose()?;
        let mut exchanges = self.ledger.store.lately_finished(party, LISTED)?;
        let open = self
            .broker
            .exchanges()
            .filter(|it| party.is_none_or(|id| [it.asker, it.worker].contains(&id)));
        exchanges.extend(open.cloned());
        exchanges.sort_by_key(|exchange| exchange.id);
        let (view, party) = (self.view(), party.map(|id| id.to_string()));
        let mirrored = view.mirrors.exchanges();
        let mirrored = mirrored
            .filter(|it| party.is_none() || [&it.asker.id, &it.worker.id].contains(&&party));
        let rows = exchanges.iter().map(|exchange| view.delegation(exchange));
        Ok(rows
            .chain(mirrored.map(|it| Ok(view.mirrored_delegation(it))))
            .collect::<Result<_, _>>()?)
    }

    /// The messages of an exchange or a session, or one message.
    pub(super) fn show(&mut self, id: &str) -> Met<Value> {
        let message =
            id.parse().ok().map(|id| self.ledger.store.envelope(id)).transpose()?.flatten();
        let messages = match (message, self.broker.find_exchange(Party::Operator, id, self.ledger))
        {
            (Some(envelope), _) => vec![envelope.id],
            (None, Ok(exchange)) => self.ledger.store.messages_in(exchange.id)?,
            (None, Err(_)) => {
                let session = self.resolve(id).map_err(|unmet| nothing_to_show(id, unmet))?;
                self.ledger.store.messages_of(session, LISTED)?
            }
        };
        Ok(messages.into_iter().map(|id| self.view().shown(id)).collect::<Result<_, _>>()?)
    }

    /// The held messages, oldest first. With `all`, the latest expired and withheld ones come too.
    pub(super) fn held(&self, all: bool) -> Met<Value> {
        let mut held = if all { self.ledger.store.lately_undecided(LISTED)? } else { Vec::new() };
        held.extend(self.broker.held());
        held.sort_by_key(|envelope| envelope.id);
        Ok(held.iter().map(|it| self.view().held(it)).collect::<Result<_, _>>()?)
    }

    pub(super) fn count_undecided(&self) -> Met<Value> {
        let (expired, withheld) = self.ledger.store.count_undecided()?;
        Ok(json!({ "expired": expired, "withheld": withheld }))
    }
}

/// What looks like an id and is no session's may as well have been meant for something else.
fn nothing_to_show(id: &str, unmet: Unmet) -> Unmet {
    match (Prefix::parse(id), unmet) {
        (Some(id), Unmet::Failure(failure)) if failure.error == Code::NotFound.as_str() => {
            let message = format!(
                "'{id}' is no session, no one exchange, and not the whole id of a message; \
                 `recado sessions --all` and `recado delegations` list them"
            );
            Failure::new(Code::NotFound, message).into()
        }
        (_, unmet) => unmet,
    }
}
