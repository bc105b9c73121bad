//! The link between the two hosts.

use std::collections::BTreeMap;

use recado_core::hosts::{Card, Tidings};
use recado_core::{Effect, Input, SessionId};

use super::{FAR, NEAR, PEER, Side, Simulation, work};
use crate::Store;
use crate::pipe::Pipe;

#[derive(Default)]
pub struct Tunnel {
    /// Whether frames get through. A host may not know that they do not.
    pub open: bool,
    /// The frames on their way to each side.
    pub to: [Pipe; 2],
    /// What the near host has been told of the far one's sessions.
    listing: BTreeMap<SessionId, Card>,
}

impl Tunnel {
    pub fn pass_on(&mut self, from: Side, effect: &Effect<'_>, store: &Store) {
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
            _ = self.give(side, Input::Connected(PEER));
        }
    }

    /// The tunnel is lost, after some of what was on it has arrived.
    pub(super) fn cut_tunnel(&mut self) {
        self.tunnel.open = false;
        for side in [NEAR, FAR] {
            while !self.dice.one_in(3) && self.carry_across(side).is_some() {}
            self.tunnel.to[side] = Pipe::default();
            if !self.mishap(4) {
                self.stop_fetching(side);
                _ = self.give(side, Input::Disconnected(PEER));
            }
        }
    }

    /// The far host tells what has changed among its sessions.
    pub(super) fn update_listing(&mut self) {
        let (broker, tunnel) = (self.sites[FAR].scene.broker(), &mut self.tunnel);
        if !tunnel.open {
            return;
        }
        for (id, _) in tunnel.listing.extract_if(.., |&id, _| broker.session(id).is_none()) {
            tunnel.to[NEAR].tell(Tidings::Unlisted(id));
        }
        for card in broker.sessions().map(|session| broker.card(session)) {
            if tunnel.listing.insert(card.id, card.clone()).as_ref() != Some(&card) {
                tunnel.to[NEAR].tell(Tidings::Listed(card));
            }
        }
    }

    /// A host takes the other's next frame, if there is one.
    pub(super) fn carry_across(&mut self, to: Side) -> Option<()> {
        let frame = self.tunnel.to[to].take()?;
        let tidings = frame.tidings();
        let screened = match &tidings {
            Tidings::Message(it) if !self.mishap(6) => Some(work::verdict(to, it.text, false)),
            _ => None,
        };
        _ = self.give(to, Input::Heard(PEER, &tidings, screened));
        Some(())
    }
}
