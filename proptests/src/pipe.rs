//! One direction of a connection: frames as they are on the wire.

use std::collections::VecDeque;

use recado_core::hosts::{Crossing, HostToHost, Tidings};
use recado_core::{Effect, wire};

use crate::Store;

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

    pub fn tidings(&self) -> Tidings<'_> {
        let HostToHost::Tidings(tidings, _) = self.read() else { panic!("no tidings") };
        tidings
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

    pub fn tell(&mut self, tidings: Tidings<'_>) {
        self.put(&HostToHost::Tidings(tidings, ""));
    }

    /// Takes an effect, if it is for another host.
    pub fn pass_on(&mut self, effect: &Effect<'_>, store: &Store) {
        match effect {
            Effect::Tell(_, tidings) => self.tell(tidings.clone()),
            Effect::Cross(_, crossing) => {
                let text = store.text(crossing.message);
                let has_files = store.records.envelopes[&crossing.message].files;
                let files = has_files.then_some("file").into_iter().collect();
                self.tell(Tidings::Message(Crossing { text, files, ..crossing.clone() }))
            }
            _ => {}
        }
    }
}
