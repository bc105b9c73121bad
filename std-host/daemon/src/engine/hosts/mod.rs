//! Other hosts: their frames become inputs to the broker, and its effects become frames.
//!
//! | module | job |
//! |---|---|
//! | `registry` | which hosts the broker knows, and by which names |
//! | `listing` | what a far host says about its sessions and exchanges |
//! | `mirrors` | what a near host keeps of that |

mod listing;
mod mirrors;
mod registry;

use std::collections::BTreeMap;

use recado_core::hosts::{DeliveryStatus, HostToHost, PeerEvent, PeerMessage};
use recado_core::{CallId, Code, Decision, Input, MachineId, MachineRole, MessageId, Party};
use recado_store::{Entry, Result};
use recado_sys::clock::now;

use self::listing::Listing;
use super::Engine;
use super::world::RECORD_BYTES;
use crate::hosts::{Event, Peer};
use crate::link::Link;
use crate::received::{PeerFrame, Received};

/// The state that lasts only as long as the links do.
#[derive(Default)]
pub(super) struct Hosts {
    /// The names of the connected hosts that mirror this one, by their keys.
    near: BTreeMap<String, String>,
    pub listing: Listing,
}

impl Engine<'_> {
    pub(super) fn host_event(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Connected(link, peer, _permit) => {
                self.charge_to(link, |it| it.host_connected(link, peer))
            }
            Event::Frame(received) => self.charge_to(&received.link, |it| it.peer_frame(received)),
            Event::Disconnected(link) => self.charge_to(link, |it| it.host_disconnected(link)),
            Event::Problem(name, cause) => match self.note_problem(name, cause) {
                Some(host) => self.record_link(host, Decision::Refused, cause),
                None => Ok(()),
            },
            Event::FilesRequested(link, message, allowed) => {
                if self.is_forwarding(link, *message)? {
                    let allowed = allowed.clone();
                    self.after_commit.run(move |_| _ = allowed.try_send(()));
                }
                Ok(())
            }
        }
    }

    /// Handles an event whose transaction has failed. Every link is closed after such a failure,
    /// and the next one begins with a sync.
    pub(super) fn reject_host_event(&mut self, event: &Event) {
        match event {
            Event::Connected(link, ..) => self.after_commit.close(link.clone()),
            Event::Problem(name, cause) => _ = self.note_problem(name, cause),
            Event::Frame(_) | Event::Disconnected(_) | Event::FilesRequested(..) => {}
        }
    }

    fn host_connected(&mut self, link: &Link, peer: &Peer) -> Result<()> {
        let host = match peer {
            Peer::Far => self.far_host(link.machine()),
            Peer::Near { key } => self.register_near_host(key, link.machine())?,
        };
        let Some(host) = host else {
            self.after_commit.close(link.clone());
            return Ok(());
        };
        self.after_commit.close(self.links.remove(&host));
        if self.broker.role(host) == MachineRole::Near {
            // The hosts that are already connected get the differences, and this one the whole
            // listing.
            self.update_listing()?;
            self.links.insert(host, link.clone());
            self.send_full_listing(host);
        } else {
            self.links.insert(host, link.clone());
        }
        self.world.mirrors.linked(host, link.release());
        self.record_link(host, Decision::Relayed, "the link is up")?;
        self.apply_input(Input::Connected(host))
    }

    fn host_disconnected(&mut self, link: &Link) -> Result<()> {
        let Some(host) = self.linked_machine(link) else { return Ok(()) };
        self.links.remove(&host);
        self.forget_near_host(host);
        self.world.mirrors.unlinked(host);
        self.record_link(host, Decision::Refused, "the link is down")?;
        self.apply_input(Input::Disconnected(host))
    }

    /// Remembers why a far host cannot be reached, and returns its id if it is still in the
    /// settings.
    fn note_problem(&mut self, name: &str, cause: &str) -> Option<MachineId> {
        let host = self.far_host(name)?;
        self.world.mirrors.failed(host, cause);
        self.pending.watchers.mark_dirty();
        Some(host)
    }

    /// Adds a timeline row about the link to a host.
    fn record_link(&mut self, host: MachineId, decision: Decision, text: &str) -> Result<()> {
        self.world.bytes_added += RECORD_BYTES;
        let store = &self.world.store;
        store.add_entry(&Entry {
            from_name: store.machine_name(host).to_owned(),
            text: Some(text.to_owned()),
            ..store.entry(now(), "host", decision, Party::Recado, host)?
        })
    }

    fn peer_frame(&mut self, received: &Received<PeerFrame>) -> Result<()> {
        let Some(host) = self.linked_machine(&received.link) else { return Ok(()) };
        match received.frame.borrow_dependent() {
            HostToHost::Event(event, attachment) => {
                if let PeerEvent::DeliveryStatus(message, DeliveryStatus::Refused(Code::Withheld)) =
                    *event
                {
                    self.store_snippet(&received.link, message, attachment)?;
                }
                self.world.screening_result = received.screening_result.clone();
                let screened = received.screened();
                if let PeerEvent::Listed(summary) = event
                    && self.broker.proxy_of(host, summary.id).is_none()
                {
                    // A proxy session's row stays in the store, so it counts against the host's
                    // quota.
                    self.world.bytes_added += RECORD_BYTES;
                }
                let outcome = self.handle_input(Input::FromPeer(host, event, screened))?;
                if let (PeerEvent::Listed(_), Ok(Some(proxy))) = (event, outcome) {
                    self.store_listed_details(proxy, attachment, &received.cleared)?;
                }
            }
            HostToHost::Exchanges(json) if self.broker.role(host) == MachineRole::Far => {
                self.store_mirrored_exchange(host, json, &received.cleared)
            }
            _ => {}
        }
        Ok(())
    }

    /// Stores the passage that the other host's screening flagged. The sender is shown it as a
    /// quote from its own message, so it is ignored unless it really is one.
    fn store_snippet(&mut self, link: &Link, id: MessageId, snippet: &str) -> Result<()> {
        if snippet.is_empty() || !self.is_forwarding(link, id)? {
            return Ok(());
        }
        let message = self.world.store.message(id)?;
        let names = message.details.inventory.iter().flat_map(|inventory| &inventory.names);
        if !names.chain([&message.text]).any(|text| text.contains(snippet)) {
            return Ok(());
        }
        self.world.store.update_details(id, |details| details.snippet = Some(snippet.to_owned()))
    }

    /// Whether a message is on its way to the host at the other end of this link.
    fn is_forwarding(&self, link: &Link, id: MessageId) -> Result<bool> {
        let Some(host) = self.linked_machine(link) else { return Ok(false) };
        Ok(self.world.store.envelope(id)?.is_some_and(|it| self.broker.is_forwarding(&it, host)))
    }

    /// Sends a message to another host, with its text and the names of its files.
    pub(super) fn forward_message(
        &mut self,
        host: MachineId,
        peer_message: PeerMessage<'_>,
    ) -> Result<()> {
        let message = self.world.store.message(peer_message.message)?;
        let names = message.details.inventory.iter().flat_map(|inventory| &inventory.names);
        let files = names.map(String::as_str).collect();
        let peer_message = PeerMessage { text: &message.text, files, ..peer_message };
        self.send_to_host(host, &HostToHost::Event(PeerEvent::Message(peer_message), ""));
        Ok(())
    }

    /// Sends an event to another host. A refusal by screening takes the flagged passage with it.
    pub(super) fn send_event_to_host(
        &mut self,
        host: MachineId,
        event: PeerEvent<'_>,
    ) -> Result<()> {
        let snippet = match event {
            PeerEvent::DeliveryStatus(message, DeliveryStatus::Refused(Code::Withheld)) => {
                self.world.store.snippet_of(host, CallId::for_peer_message(message))?
            }
            _ => None,
        };
        self.send_to_host(host, &HostToHost::Event(event, &snippet.unwrap_or_default()));
        Ok(())
    }

    /// Queues a frame for another host, if its link is up.
    fn send_to_host(&mut self, host: MachineId, frame: &HostToHost<'_>) {
        self.queue_frame(host, frame);
    }
}
