//! Reading the timeline, and following it.

use std::path::Path;

use recado_core::{Code, Kind, Prefix};

use super::actions::Action;
use super::commands::Met;
use super::event::Responder;
use super::{Engine, Event, Handle, failure};
use crate::operator::{Failure, Filter, Response};
use crate::store::{Entry, Query, Result, Store};
use crate::wording::{self, OTHER_KINDS};

/// The search for one page. It may read the whole record, so it is not the engine's to do.
pub struct Search {
    query: Query,
    last: Option<u32>,
    wait: bool,
    responder: Responder,
}

impl Search {
    /// Answers, or leaves the engine to watch the rows that come after those searched.
    pub fn run(mut self, store: &Path, engine: &Handle) {
        match self.find(store) {
            Ok((entries, newest)) if entries.is_empty() && self.wait => {
                let after = newest.max(self.query.after);
                engine.send(Event::Follow(Query { after, ..self.query }, self.responder));
            }
            Ok((entries, _)) => _ = self.responder.try_send(page(entries)),
            Err(error) => _ = self.responder.try_send(Err(failure(&error))),
        }
    }

    /// The page, and the newest row that there was at that moment.
    fn find(&mut self, store: &Path) -> Result<(Vec<Entry>, u64)> {
        let store = Store::reader(store)?;
        store.begin()?;
        if let Some(count) = self.last {
            self.query.after = store.before_last(&self.query, count)?;
        }
        Ok((store.entries(&self.query)?, store.last_seq()?))
    }
}

fn page(entries: Vec<Entry>) -> Response {
    Ok(entries.into_iter().map(wording::row).collect())
}

impl Engine<'_> {
    pub(super) fn timeline(&mut self, filter: &Filter, responder: &Responder) -> Met<()> {
        let (query, responder) = (self.query(filter)?, responder.clone());
        let search = Search { query, last: filter.last, wait: filter.wait, responder };
        self.actions.push(Action::Search(Box::new(search)));
        Ok(())
    }

    /// Answers those who wait for a row that has come. No row is looked at twice for the others.
    pub(super) fn feed_followers(&mut self) -> Result<()> {
        for (query, responder) in std::mem::take(&mut self.waiting.followers) {
            let entries = self.ledger.store.entries(&query)?;
            if !entries.is_empty() {
                self.actions.push(Action::Respond(responder, page(entries)));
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
        let machine = filter.machine.as_deref().map(str::trim).map(|name| {
            let known = self.ledger.store.machine_names();
            // A VM that was turned away is on the record by its address.
            let is_known =
                name.starts_with("vsock") || known.iter().any(|it| it.eq_ignore_ascii_case(name));
            is_known.then(|| name.to_owned()).ok_or_else(|| {
                let message =
                    format!("'{name}' is no machine; expected one of: {}", known.join(", "));
                Failure::new(Code::NotFound, message)
            })
        });
        Ok(Query {
            after: filter.after,
            session: filter.session.as_deref().map(|address| self.resolve(address)).transpose()?,
            machine: machine.transpose()?,
            decision: decision.transpose()?,
            kind: kind.transpose()?,
            exchange: exchange.transpose()?,
            since: filter.since,
            until: filter.until,
            text: filter.text.clone(),
        })
    }
}
