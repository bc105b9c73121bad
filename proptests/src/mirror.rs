//! Two hosts, and the link between them. Frames are encoded, and travel only when a test says so.

use recado_core::hosts::PeerEvent;
use recado_core::{Input, Machine, MachineId, MachineRole, Reach, SessionId};

use crate::TestHost;
use crate::pipe::Pipe;

/// The peer's machine id at either end. The near host calls it `build`, and the far host `laptop`.
pub const HOST: MachineId = MachineId(2);

/// A near host that mirrors a far one.
pub struct Mirror {
    pub near: TestHost,
    pub far: TestHost,
    to_far: Direction,
    to_near: Direction,
}

/// One direction of the link.
#[derive(Default)]
struct Direction {
    /// How many of the sending host's effects have been collected.
    seen: usize,
    pipe: Pipe,
}

impl Direction {
    fn gather(&mut self, from: &TestHost) {
        let effects = &from.store.effects;
        let fresh = &effects[std::mem::replace(&mut self.seen, effects.len())..];
        fresh.iter().for_each(|effect| self.pipe.pass_on(effect, &from.store));
    }

    /// Delivers every frame that `from` has sent. Returns `false` if there were none.
    fn deliver(&mut self, from: &TestHost, to: &mut TestHost) -> bool {
        self.gather(from);
        let any = !self.pipe.is_empty();
        while let Some(frame) = self.pipe.take() {
            to.apply(Input::FromPeer(HOST, &frame.event(), to.screening));
        }
        any
    }
}

impl Default for Mirror {
    /// Two hosts with no sessions, and no link yet.
    fn default() -> Self {
        let end = |name: &str, role| {
            let (mut host, name) = (TestHost::default(), name.parse().expect("a name"));
            host.machines[2] =
                Machine { id: HOST, name, role, reach: Reach::All, startable: false };
            host.configure();
            host
        };
        let (near, mut far) = (end("build", MachineRole::Far), end("laptop", MachineRole::Near));
        far.skip_ids(1000);
        Self { near, far, to_far: Direction::default(), to_near: Direction::default() }
    }
}

impl Mirror {
    /// Opens a link, on which the far host lists its sessions, and completes the sync.
    pub fn link(&mut self) {
        self.cut();
        self.list();
        self.near.apply(Input::Connected(HOST));
        self.far.apply(Input::Connected(HOST));
        self.flow();
    }

    /// Has the far host list its current sessions.
    pub fn list(&mut self) {
        self.to_near.gather(&self.far);
        let broker = self.far.broker();
        broker
            .sessions()
            .for_each(|it| self.to_near.pipe.put_event(PeerEvent::Listed(broker.summary(it))));
    }

    /// Cuts the link, and loses every frame on it.
    pub fn cut(&mut self) {
        for (host, way) in [(&mut self.near, &mut self.to_far), (&mut self.far, &mut self.to_near)]
        {
            host.apply(Input::Disconnected(HOST));
            *way = Direction { seen: host.store.effects.len(), pipe: Pipe::default() };
        }
    }

    /// Delivers frames to the far host only. Returns `false` if there were none.
    pub fn flow_out(&mut self) -> bool {
        self.to_far.deliver(&self.near, &mut self.far)
    }

    /// Delivers frames to the near host only. Returns `false` if there were none.
    pub fn flow_back(&mut self) -> bool {
        self.to_near.deliver(&self.far, &mut self.near)
    }

    /// Delivers frames both ways until none are left.
    pub fn flow(&mut self) {
        while self.flow_out() | self.flow_back() {}
    }

    /// The near host's proxy for a session of the far host.
    pub fn proxy(&self, remote_id: SessionId) -> SessionId {
        self.near.broker().proxy_of(HOST, remote_id).expect("it has a proxy").id
    }
}
