//! Reading the timeline, and following it.

use recado_core::{Code, Kind, Prefix};
use serde_json::Value;

use super::Engine;
use super::actions::Action;
use super::commands::Met;
use super::event::Responder;
use crate::operator::{Failure, Filter};
use crate::store::{Query, Result};
use crate::wording::{self, OTHER_KINDS};

impl Engine<'_> {
    pub(super) fn timeline(
        &mut self,
        filter: &Filter,
        responder: &Responder,
    ) -> Met<Option<Value>> {
        let mut query = self.query(filter)?;
        if let Some(count) = filter.last {
            query.after = self.ledger.store.before_last(&query, count)?;
        }
        if filter.wait {
            self.waiting.followers.push((query, responder.clone()));
            return Ok(None);
        }
        Ok(Some(self.ledger.store.entries(&query)?.into_iter().map(wording::row).collect()))
    }

    /// Answers those who wait for a row that has come. No row is looked at twice for the others.
    pub(super) fn feed_followers(&mut self) -> Result<()> {
        for (query, responder) in std::mem::take(&mut self.waiting.followers) {
            let entries = self.ledger.store.entries(&query)?;
            if !entries.is_empty() {
                self.actions.push(Action::Respond(
                    responder,
                    Ok(entries.into_iter().map(wording::row).collect()),
                ));
            } else if !responder.is_closed() {
                let after = self.ledger.store.last_seq()?.max(query.after);
                self.waiting.followers.push((Query { after, ..query }, responder));
            }
        }
        Ok(())
    }

    fn query(&mut self, filter: &Filter) -> Met<Query> {
        let invalid = |message| Failure::new(Code::Invalid, message);
        let decision = filter.decision.as_ref().map(|word| {
            word.parse().map_err(|why| invalid(format!("'{word}' is no decision; {why}")))
        });
        let kind = filter.kind.as_ref().map(|word| {
            let kinds: Vec<_> =
                Kind::ALL.iter().map(|kind| kind.as_str()).chain(OTHER_KINDS).collect();
            let known = kinds
                .iter()
                .find(|kind| kind.eq_ignore_ascii_case(word.trim()))
                .map(|kind| kind.to_string());
            known.ok_or_else(|| {
                invalid(format!("'{word}' is no kind; expected one of: {}", kinds.join(", ")))
            })
        });
        let exchange = filter.delegation.as_ref().map(|id| {
            Prefix::parse(id).ok_or_else(|| {
                invalid(format!("'{id}' is no exchange's id; give six or more of its digits"))
            })
        });
        Ok(Query {
            after: filter.after,
            session: filter.session.as_deref().map(|address| self.resolve(address)).transpose()?,
            machine: filter.machine.clone(),
            decision: decision.transpose()?,
            kind: kind.transpose()?,
            exchange: exchange.transpose()?,
            since: filter.since,
            until: filter.until,
            text: filter.text.clone(),
        })
    }
}
