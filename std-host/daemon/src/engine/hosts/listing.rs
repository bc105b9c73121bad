//! What a far host (one that is mirrored) tells its near hosts (those that mirror it) about its
//! sessions and exchanges.
//!
//! A new link gets the whole listing, and after that only the differences. The listing is rebuilt
//! only while such a link is up, only after an input, and no more often than the [`Throttle`]
//! allows.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use recado_core::hosts::{HostToHost, PeerEvent, SessionSummary};
use recado_core::{Exchange, ExchangeId, MachineId, MachineRole, SessionId};
use recado_store::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::engine::Engine;
use crate::engine::throttle::Throttle;
use crate::render;

/// The shortest interval between two updates.
const MIN_INTERVAL: Duration = Duration::from_millis(50);
/// How many exchanges one host shows another: the newest open ones, and then finished ones.
pub(super) const LISTED_EXCHANGES: usize = 256;
const LISTED_FINISHED: u32 = 20;

/// The details of a listed session that core has no rules about.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ListedDetails {
    pub title: Option<String>,
    pub machine: Option<String>,
    pub agent: String,
    pub folder: Option<String>,
}

/// An exchange's current state, or `None` if it is no longer listed.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ExchangeChange {
    pub id: ExchangeId,
    pub exchange: Option<recado_api::Exchange>,
}

/// What the hosts that mirror this one were last told.
#[derive(Default)]
pub struct Listing {
    /// Each session, with its [`ListedDetails`] as JSON.
    sessions: BTreeMap<SessionId, (SessionSummary, String)>,
    /// Each exchange, as a [`ExchangeChange`] in JSON.
    exchanges: BTreeMap<ExchangeId, String>,
    is_dirty: bool,
    throttle: Throttle,
}

impl Listing {
    /// Notes that the broker may have changed.
    pub fn mark_dirty(&mut self) {
        self.is_dirty = true;
    }
}

impl Engine<'_> {
    /// How long until the next update, if one is needed.
    pub(in crate::engine) fn listing_due_in(&self) -> Option<Duration> {
        let Listing { is_dirty, throttle, .. } = self.hosts.listing;
        (is_dirty && !self.hosts.near.is_empty()).then(|| throttle.remaining())
    }

    /// Tells the hosts that mirror this one what has changed since they were last told.
    pub(in crate::engine) fn update_listing(&mut self) -> Result<()> {
        let began = Instant::now();
        let (sessions, exchanges) = (self.own_sessions()?, self.own_exchanges()?);
        let before = std::mem::take(&mut self.hosts.listing);

        // Removals go first, so that they free their capacity and their names for what is added.
        let ended = removed_keys(&before.exchanges, &exchanges);
        let ended: Vec<_> =
            ended.map(|id| json!(ExchangeChange { id, exchange: None }).to_string()).collect();
        let frames = removed_keys(&before.sessions, &sessions)
            .map(|id| HostToHost::Event(PeerEvent::Unlisted(id), ""))
            .chain(changed_values(&before.sessions, &sessions).map(listed_frame))
            .chain(ended.iter().map(|json| HostToHost::Exchanges(json)))
            .chain(
                changed_values(&before.exchanges, &exchanges)
                    .map(|json| HostToHost::Exchanges(json)),
            );
        let linked = self.links.keys().copied();
        let near: Vec<_> = linked.filter(|&id| self.broker.role(id) == MachineRole::Near).collect();
        for frame in frames {
            near.iter().for_each(|&host| self.send_to_host(host, &frame));
        }

        let throttle = Throttle::after(began, MIN_INTERVAL);
        self.hosts.listing = Listing { sessions, exchanges, is_dirty: false, throttle };
        Ok(())
    }

    /// Sends the whole listing to a host that has just connected.
    pub(super) fn send_full_listing(&mut self, host: MachineId) {
        let listing = std::mem::take(&mut self.hosts.listing);
        let exchanges = listing.exchanges.values().map(|json| HostToHost::Exchanges(json));
        for frame in listing.sessions.values().map(listed_frame).chain(exchanges) {
            self.send_to_host(host, &frame);
        }
        self.hosts.listing = listing;
    }

    fn own_sessions(&self) -> Result<BTreeMap<SessionId, (SessionSummary, String)>> {
        let store = &self.world.store;
        let rows = self.broker.sessions().map(|session| {
            let details = store.session_details(session.id)?;
            let listed_details = ListedDetails {
                folder: Some(render::folder_of(&details).to_owned()),
                machine: Some(store.machine_name(session.machine).to_owned()),
                title: details.title,
                agent: details.agent,
            };
            Ok((session.id, (self.broker.summary(session), json!(listed_details).to_string())))
        });
        rows.collect()
    }

    fn own_exchanges(&mut self) -> Result<BTreeMap<ExchangeId, String>> {
        let finished = self.world.store.recently_finished(None, LISTED_FINISHED)?;
        let mut open: Vec<&Exchange> = self.broker.exchanges().collect();
        open.reverse();
        let mut rows = BTreeMap::new();
        for exchange in open.into_iter().chain(&finished) {
            if rows.len() == LISTED_EXCHANGES {
                break;
            }
            let relayed = self.world.store.was_relayed(exchange.opening)?;
            if self.broker.may_mirror(exchange, relayed, self.world) {
                let (id, row) = (exchange.id, self.renderer().exchange(exchange)?);
                rows.insert(id, json!(ExchangeChange { id, exchange: Some(row) }).to_string());
            }
        }
        self.world.check()?;
        Ok(rows)
    }
}

fn listed_frame((summary, listed_details): &(SessionSummary, String)) -> HostToHost<'_> {
    HostToHost::Event(PeerEvent::Listed(summary.clone()), listed_details)
}

fn removed_keys<K: Ord + Copy, V>(
    before: &BTreeMap<K, V>,
    now: &BTreeMap<K, V>,
) -> impl Iterator<Item = K> {
    before.keys().copied().filter(|key| !now.contains_key(key))
}

fn changed_values<'a, K: Ord, V: PartialEq>(
    before: &BTreeMap<K, V>,
    now: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = &'a V> {
    now.iter().filter(|&(key, value)| before.get(key) != Some(value)).map(|(_, value)| value)
}
