//! Two hosts, and the link between them. Frames are encoded, and go only when a test says so.

use recado_core::hosts::Tidings;
use recado_core::{Input, Machine, MachineId, Reach, Role, SessionId};

use crate::Scene;
use crate::pipe::Pipe;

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
    pipe: Pipe,
}

impl Way {
    fn gather(&mut self, from: &Scene) {
        let effects = &from.store.effects;
        let fresh = &effects[std::mem::replace(&mut self.seen, effects.len())..];
        fresh.iter().for_each(|effect| self.pipe.pass_on(effect, &from.store));
    }

    /// Hands on all that `from` has said. `false` if that is nothing.
    fn carry(&mut self, from: &Scene, to: &mut Scene) -> bool {
        self.gather(from);
        let any = !self.pipe.is_empty();
        while let Some(frame) = self.pipe.take() {
            to.happen(Input::Heard(HOST, &frame.tidings(), to.verdict));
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
        broker.sessions().for_each(|it| self.to_near.pipe.tell(Tidings::Listed(broker.card(it))));
    }

    /// The link is lost, with all that was on it.
    pub fn cut(&mut self) {
        for (scene, way) in [(&mut self.near, &mut self.to_far), (&mut self.far, &mut self.to_near)]
        {
            scene.happen(Input::Disconnected(HOST));
            *way = Way { seen: scene.store.effects.len(), pipe: Pipe::default() };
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
