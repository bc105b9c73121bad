//! The far end: what it shows of itself to the hosts that mirror it.
//!
//! A new link gets all of it, and from then on only what differs. It is compared only while such a
//! link is up, after an input, and after a rest that grows with what the last comparison cost.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use recado_core::hosts::{Card, HostToHost, Tidings};
use recado_core::{Exchange, ExchangeId, MachineId, Role, SessionId};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::engine::Engine;
use crate::engine::rest::Rest;
use crate::operator::view;
use crate::store::Result;
use crate::wording;

/// The shortest rest between two comparisons.
const REST: Duration = Duration::from_millis(50);
/// The exchanges that one host shows another: the newest that are open, and then finished ones.
pub(super) const EXCHANGES: usize = 256;
const FINISHED: u32 = 20;

/// What is listed of a session besides its card.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Particulars {
    pub title: Option<String>,
    pub machine: Option<String>,
    pub agent: String,
    pub folder: Option<String>,
}

/// An exchange as it now is, or none if it is shown no longer.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Change {
    pub id: ExchangeId,
    pub exchange: Option<view::Exchange>,
}

/// What the hosts that mirror this one have been told.
#[derive(Default)]
pub struct Listing {
    /// Each with its [`Particulars`], as JSON.
    sessions: BTreeMap<SessionId, (Card, String)>,
    /// Each as a [`Change`], in JSON.
    exchanges: BTreeMap<ExchangeId, String>,
    stirred: bool,
    rest: Rest,
}

impl Listing {
    /// Notes that the broker may have changed.
    pub fn stir(&mut self) {
        self.stirred = true;
    }
}

impl Engine<'_> {
    /// How long until the next comparison, if one is wanted.
    pub(in crate::engine) fn listing_due_in(&self) -> Option<Duration> {
        let Listing { stirred, rest, .. } = self.hosts.listing;
        (stirred && !self.hosts.near.is_empty()).then(|| rest.left())
    }

    /// Tells the hosts that mirror this one what has changed since they were last told.
    pub(in crate::engine) fn update_listing(&mut self) -> Result<()> {
        let began = Instant::now();
        let (sessions, exchanges) = (self.own_sessions()?, self.own_exchanges()?);
        let before = std::mem::take(&mut self.hosts.listing);

        // What has gone makes room, and gives up its name, before anything new comes.
        let ended = gone(&before.exchanges, &exchanges);
        let ended: Vec<_> =
            ended.map(|id| json!(Change { id, exchange: None }).to_string()).collect();
        let frames = gone(&before.sessions, &sessions)
            .map(|id| HostToHost::Tidings(Tidings::Unlisted(id), ""))
            .chain(changed(&before.sessions, &sessions).map(listed))
            .chain(ended.iter().map(|json| HostToHost::Exchanges(json)))
            .chain(changed(&before.exchanges, &exchanges).map(|json| HostToHost::Exchanges(json)));
        let linked = self.links.keys().copied();
        let near: Vec<_> = linked.filter(|&id| self.broker.role(id) == Role::Near).collect();
        for frame in frames {
            near.iter().for_each(|&host| self.send_host(host, &frame));
        }

        let rest = Rest::after(began, REST);
        self.hosts.listing = Listing { sessions, exchanges, stirred: false, rest };
        Ok(())
    }

    /// Tells one host all that the others know.
    pub(super) fn list_all(&mut self, host: MachineId) {
        let listing = std::mem::take(&mut self.hosts.listing);
        let exchanges = listing.exchanges.values().map(|json| HostToHost::Exchanges(json));
        for frame in listing.sessions.values().map(listed).chain(exchanges) {
            self.send_host(host, &frame);
        }
        self.hosts.listing = listing;
    }

    fn own_sessions(&self) -> Result<BTreeMap<SessionId, (Card, String)>> {
        let store = &self.ledger.store;
        let rows = self.broker.sessions().map(|session| {
            let dossier = store.dossier(session.id)?;
            let particulars = Particulars {
                folder: Some(wording::folder_of(&dossier).to_owned()),
                machine: Some(store.machine_name(session.machine).to_owned()),
                title: dossier.title,
                agent: dossier.agent,
            };
            Ok((session.id, (self.broker.card(session), json!(particulars).to_string())))
        });
        rows.collect()
    }

    fn own_exchanges(&mut self) -> Result<BTreeMap<ExchangeId, String>> {
        let finished = self.ledger.store.lately_finished(None, FINISHED)?;
        let mut open: Vec<&Exchange> = self.broker.exchanges().collect();
        open.reverse();
        let mut rows = BTreeMap::new();
        for exchange in open.into_iter().chain(&finished) {
            if rows.len() == EXCHANGES {
                break;
            }
            let relayed = self.ledger.store.was_relayed(exchange.opening)?;
            if self.broker.may_mirror(exchange, relayed, self.ledger) {
                let (id, row) = (exchange.id, self.view().exchange_row(exchange)?);
                rows.insert(id, json!(Change { id, exchange: Some(row) }).to_string());
            }
        }
        self.ledger.check()?;
        Ok(rows)
    }
}

fn listed((card, particulars): &(Card, String)) -> HostToHost<'_> {
    HostToHost::Tidings(Tidings::Listed(card.clone()), particulars)
}

fn gone<K: Ord + Copy, V>(
    before: &BTreeMap<K, V>,
    now: &BTreeMap<K, V>,
) -> impl Iterator<Item = K> {
    before.keys().copied().filter(|key| !now.contains_key(key))
}

fn changed<'a, K: Ord, V: PartialEq>(
    before: &BTreeMap<K, V>,
    now: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = &'a V> {
    now.iter().filter(|&(key, value)| before.get(key) != Some(value)).map(|(_, value)| value)
}
