//! Reading the timeline, and following it.

use std::path::Path;

use recado_api::request::Timeline;
use recado_api::{Failure, TimelineRow};
use recado_core::{Code, Kind, Prefix};
use recado_store::{Entry, Query, Result, SYSTEM_KINDS, Store};

use super::commands::CommandResult;
use super::responder::Responder;
use super::{Engine, Event, Handle, failure};

/// The search for one page of rows. It may scan the whole timeline, so it runs on another thread.
pub struct Search {
    query: Query,
    last: Option<u32>,
    wait: bool,
    responder: Responder<Vec<TimelineRow>>,
}

impl Search {
    /// Answers the command. If it is to wait and no row matches yet, the engine watches for later
    /// rows.
    pub fn run(mut self, store: &Path, engine: &Handle) {
        match self.find(store) {
            Ok((entries, newest)) if entries.is_empty() && self.wait => {
                let after = newest.max(self.query.after);
                engine.send(Event::Follow(Query { after, ..self.query }, self.responder));
            }
            Ok((entries, _)) => self.responder.send(Ok(page(entries))),
            Err(error) => self.responder.send(Err(failure(&error))),
        }
    }

    /// Returns the page, and the number of the newest row at that moment.
    fn find(&mut self, store: &Path) -> Result<(Vec<Entry>, u64)> {
        let store = Store::reader(store)?;
        store.begin()?;
        if let Some(count) = self.last {
            self.query.after = store.seq_before_last(&self.query, count)?;
        }
        Ok((store.entries(&self.query)?, store.last_seq()?))
    }
}

fn page(entries: Vec<Entry>) -> Vec<TimelineRow> {
    entries.into_iter().map(TimelineRow::from).collect()
}

impl Engine<'_> {
    pub(super) fn timeline(
        &mut self,
        filter: &Timeline,
        responder: Responder<Vec<TimelineRow>>,
    ) -> CommandResult<()> {
        let query = self.timeline_query(filter)?;
        let search = Search { query, last: filter.last, wait: filter.wait, responder };
        self.after_commit.run(|services| {
            let (store, engine) = (services.store.clone(), services.engine.clone());
            services.runtime.spawn_blocking(move || search.run(&store, &engine));
        });
        Ok(())
    }

    /// Answers the followers for which a matching row has arrived. For the others it advances the
    /// cursor, so that no row is examined twice.
    pub(super) fn answer_followers(&mut self) -> Result<()> {
        for (query, responder) in std::mem::take(&mut self.pending.followers) {
            let entries = self.world.store.entries(&query)?;
            if !entries.is_empty() {
                self.after_commit.respond(responder, Ok(page(entries)));
            } else if !responder.is_closed() {
                let after = self.world.store.last_seq()?.max(query.after);
                self.pending.followers.push((Query { after, ..query }, responder));
            }
        }
        Ok(())
    }

    fn timeline_query(&mut self, filter: &Timeline) -> CommandResult<Query> {
        let invalid = |message| Failure::new(Code::Invalid, message);
        let decision = filter.decision.as_ref().map(|name| {
            name.parse().map_err(|why| invalid(format!("'{name}' is not a decision; {why}")))
        });
        let kind = filter.kind.as_ref().map(|name| {
            let kinds: Vec<_> =
                Kind::ALL.iter().map(|kind| kind.as_str()).chain(SYSTEM_KINDS).collect();
            let known = kinds
                .iter()
                .find(|kind| kind.eq_ignore_ascii_case(name.trim()))
                .map(|kind| kind.to_string());
            known.ok_or_else(|| {
                invalid(format!("'{name}' is not a kind; expected one of: {}", kinds.join(", ")))
            })
        });
        let exchange = filter.delegation.as_ref().map(|id| {
            Prefix::parse(id).ok_or_else(|| {
                invalid(format!("'{id}' is not an exchange's id; give six or more of its digits"))
            })
        });
        let machine = filter.machine.as_deref().map(str::trim).map(|name| {
            let known = self.world.store.machine_names();
            // A VM that was rejected is recorded under its vsock address.
            let is_known =
                name.starts_with("vsock") || known.iter().any(|it| it.eq_ignore_ascii_case(name));
            is_known.then(|| name.to_owned()).ok_or_else(|| {
                let message =
                    format!("'{name}' is not a machine; expected one of: {}", known.join(", "));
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
