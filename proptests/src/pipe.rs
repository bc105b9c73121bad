//! One direction of a connection: a queue of encoded frames.

use std::collections::VecDeque;

use recado_core::hosts::{HostToHost, PeerEvent, PeerMessage};
use recado_core::{Effect, wire};

use crate::MemoryWorld;

/// A frame, with its length prefix.
pub struct Frame(Vec<u8>);

impl Frame {
    pub fn of(content: &impl wire::Encodable) -> Self {
        let mut bytes = vec![0; wire::size(content).expect("it fits")];
        wire::encode(content, &mut bytes).expect("it fits");
        Self(bytes)
    }

    pub fn read<'a, T: wire::Decodable<'a>>(&'a self) -> T {
        let (&prefix, body) = self.0.split_first_chunk().expect("a prefix");
        assert_eq!(wire::body_length(prefix), Ok(body.len()));
        wire::decode(body).expect("what was written can be read")
    }

    pub fn event(&self) -> PeerEvent<'_> {
        let HostToHost::Event(event, _) = self.read() else { panic!("not an event") };
        event
    }
}

#[derive(Default)]
pub struct Pipe(VecDeque<Frame>);

impl Pipe {
    pub fn put(&mut self, content: &impl wire::Encodable) {
        self.0.push_back(Frame::of(content));
    }

    pub fn take(&mut self) -> Option<Frame> {
        self.0.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn put_event(&mut self, event: PeerEvent<'_>) {
        self.put(&HostToHost::Event(event, ""));
    }

    /// Queues the frame for an effect, if that is addressed to a peer.
    pub fn pass_on(&mut self, effect: &Effect<'_>, store: &MemoryWorld) {
        match effect {
            Effect::TellPeer(_, event) => self.put_event(event.clone()),
            Effect::Forward(_, peer_message) => {
                let text = store.text(peer_message.message);
                let has_files = store.records.envelopes[&peer_message.message].files;
                let files = has_files.then_some("file").into_iter().collect();
                self.put_event(PeerEvent::Message(PeerMessage {
                    text,
                    files,
                    ..peer_message.clone()
                }))
            }
            _ => {}
        }
    }
}
