//! Two hosts, and the link between them. Frames are encoded, and go only when a test says so.

use std::collections::VecDeque;

use recado_core::hosts::{Crossing, HostToHost, Tidings};
use recado_core::{Effect, Input, Machine, MachineId, Reach, Role, SessionId, wire};

use crate::Scene;

/// The other host, at either end: `build` to the near one, and `laptop` to the far one.
pub const HOST: MachineId = MachineId(2);

/// A near host that mirrors a far one.
pub struct Mirror {
    pub near: Scene,
    pub far: Scene,
    to_far: Way,
    to_near: Way,
}

/// One direction of the link.
#[derive(Default)]
struct Way {
    /// How many of the sending end's effects have been looked at.
    seen: usize,
    frames: VecDeque<Vec<u8>>,
}

impl Way {
    fn put(&mut self, tidings: Tidings<'_>) {
        let frame = HostToHost::Tidings(tidings, "");
        let mut bytes = vec![0; wire::size(&frame).expect("it fits")];
        wire::encode(&frame, &mut bytes).expect("it fits");
        self.frames.push_back(bytes);
    }

    fn gather(&mut self, from: &Scene) {
        for effect in &from.store.effects[std::mem::take(&mut self.seen)..] {
            match effect {
                Effect::Tell(_, tidings) => self.put(tidings.clone()),
                Effect::Cross(_, crossing) => {
                    let text = from.store.text(crossing.message);
                    let has_files = from.store.records.envelopes[&crossing.message].files;
                    let files = has_files.then_some("file").into_iter().collect();
                    self.put(Tidings::Message(Crossing { text, files, ..crossing.clone() }))
                }
                _ => {}
            }
        }
        self.seen = from.store.effects.len();
    }

    /// Hands on all that `from` has said. `false` if that is nothing.
    fn carry(&mut self, from: &Scene, to: &mut Scene) -> bool {
        self.gather(from);
        let any = !self.frames.is_empty();
        for bytes in self.frames.drain(..) {
            let frame = wire::decode(&bytes[wire::PREFIX_BYTES..]);
            let Ok(HostToHost::Tidings(tidings, _)) = frame else { panic!("{frame:?}") };
            to.happen(Input::Heard(HOST, &tidings, to.verdict));
        }
        any
    }
}

impl Default for Mirror {
    /// Two hosts with no sessions, and no link yet.
    fn default() -> Self {
        let end = |name: &str, role| {
            let (mut scene, name) = (Scene::default(), name.parse().expect("a name"));
            scene.machines[2] =
                Machine { id: HOST, name, role, reach: Reach::All, startable: false };
            scene.configure();
            scene
        };
        let (near, mut far) = (end("build", Role::Far), end("laptop", Role::Near));
        far.skip_ids(1000);
        Self { near, far, to_far: Way::default(), to_near: Way::default() }
    }
}

impl Mirror {
    /// Opens a link, on which the far host lists its sessions, and lets both have their say.
    pub fn link(&mut self) {
        self.cut();
        self.list();
        self.near.happen(Input::Connected(HOST));
        self.far.happen(Input::Connected(HOST));
        self.flow();
    }

    /// The far host lists its sessions as they now are.
    pub fn list(&mut self) {
        self.to_near.gather(&self.far);
        let broker = self.far.broker();
        broker.sessions().for_each(|it| self.to_near.put(Tidings::Listed(broker.card(it))));
    }

    /// The link is lost, with all that was on it.
    pub fn cut(&mut self) {
        for (scene, way) in [(&mut self.near, &mut self.to_far), (&mut self.far, &mut self.to_near)]
        {
            scene.happen(Input::Disconnected(HOST));
            *way = Way { seen: scene.store.effects.len(), frames: VecDeque::new() };
        }
    }

    /// Frames go to the far host only. `false` if there were none.
    pub fn flow_out(&mut self) -> bool {
        self.to_far.carry(&self.near, &mut self.far)
    }

    /// Frames go to the near host only. `false` if there were none.
    pub fn flow_back(&mut self) -> bool {
        self.to_near.carry(&self.far, &mut self.near)
    }

    /// Frames go both ways until neither end has more to say.
    pub fn flow(&mut self) {
        while self.flow_out() | self.flow_back() {}
    }

    /// The near host's stand-in for a session of the far one.
    pub fn stand_in(&self, original: SessionId) -> SessionId {
        self.near.broker().by_original(HOST, original).expect("it has a stand-in").id
    }
}
