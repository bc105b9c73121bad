//! The link between the two hosts.

use std::collections::BTreeMap;

use recado_core::hosts::{PeerEvent, SessionSummary};
use recado_core::{Effect, Input, SessionId};

use super::{FAR, NEAR, PEER, Side, Simulation, jobs};
use crate::MemoryWorld;
use crate::pipe::Pipe;

#[derive(Default)]
pub struct Tunnel {
    /// Whether frames get through. A host may not know that they do not.
    pub open: bool,
    /// The frames on their way to each side.
    pub to: [Pipe; 2],
    /// The far host's sessions, as the near host has been told them.
    listing: BTreeMap<SessionId, SessionSummary>,
}

impl Tunnel {
    pub fn pass_on(&mut self, from: Side, effect: &Effect<'_>, store: &MemoryWorld) {
        if self.open {
            self.to[1 - from].pass_on(effect, store);
        }
    }
}

impl Simulation<'_> {
    pub(super) fn open_tunnel(&mut self) {
        self.tunnel = Tunnel { open: true, ..Tunnel::default() };
        self.update_listing();
        for side in [NEAR, FAR] {
            self.stop_fetching(side);
            _ = self.step(side, Input::Connected(PEER));
        }
    }

    /// Cuts the tunnel, after some of its frames have arrived.
    pub(super) fn cut_tunnel(&mut self) {
        self.tunnel.open = false;
        for side in [NEAR, FAR] {
            while !self.rng.one_in(3) && self.deliver_to_peer(side).is_some() {}
            self.tunnel.to[side] = Pipe::default();
            if !self.fault(4) {
                self.stop_fetching(side);
                _ = self.step(side, Input::Disconnected(PEER));
            }
        }
    }

    /// Has the far host report the changes to its sessions.
    pub(super) fn update_listing(&mut self) {
        let (broker, tunnel) = (self.nodes[FAR].host.broker(), &mut self.tunnel);
        if !tunnel.open {
            return;
        }
        for (id, _) in tunnel.listing.extract_if(.., |&id, _| broker.session(id).is_none()) {
            tunnel.to[NEAR].put_event(PeerEvent::Unlisted(id));
        }
        for summary in broker.sessions().map(|session| broker.summary(session)) {
            if tunnel.listing.insert(summary.id, summary.clone()).as_ref() != Some(&summary) {
                tunnel.to[NEAR].put_event(PeerEvent::Listed(summary));
            }
        }
    }

    /// Delivers the peer's next frame to a host, if there is one.
    pub(super) fn deliver_to_peer(&mut self, to: Side) -> Option<()> {
        let frame = self.tunnel.to[to].take()?;
        let event = frame.event();
        let screened = match &event {
            PeerEvent::Message(it) if !self.fault(6) => {
                Some(jobs::screening_result(to, it.text, false))
            }
            _ => None,
        };
        _ = self.step(to, Input::FromPeer(PEER, &event, screened));
        Some(())
    }
}
