//! What each host's operator does.

use recado_core::{
    Access, Brakes, Call, Delegation, Envelope, Inbound, Input, MessageState, NewSession, Policy,
    Reach, Setup, Span,
};

use super::{FAR, MACHINES, NEAR, Side, Simulation};
use crate::rng::NICKNAMES;
use crate::{LAB, LOCAL, VM};

impl Simulation<'_> {
    /// Connects everything, and starts a few sessions on each host.
    pub(super) fn begin(&mut self) {
        for side in [NEAR, FAR] {
            if self.rng.one_in(2) {
                self.change_brakes(side);
            }
            self.configure(side);
            MACHINES.into_iter().for_each(|machine| self.connect(side, machine));
            for machine in [LOCAL, self.rng.machine(), self.rng.machine()] {
                let access = self.rng.of([
                    Access::Prompts,
                    Access::Prompts,
                    Access::Prompts,
                    Access::Bypass,
                ]);
                let opening = NewSession { machine, access, ..self.rng.opening() };
                _ = self.step(side, Input::Run(opening));
            }
        }
        self.flow();
        self.open_tunnel();
        self.flow();
    }

    pub(super) fn operator_decides(&mut self, side: Side) -> Option<()> {
        let (node, rng) = (&self.nodes[side], &mut self.rng);
        let withheld = node.checker.withheld.iter().rev().take(3);
        let withheld = withheld.map(|id| &node.host.store.records.envelopes[id]);
        let withheld = withheld.filter(|it| !it.stopped_on_peer);
        let undecided = node.host.broker().held().chain(withheld);
        let Envelope { id: message, state, .. } = *rng.among(undecided)?;
        let call = &Call::Delegate(Delegation { title: "work", ..Delegation::default() });
        let always = rng.one_in(6);
        let input = match state {
            _ if rng.one_in(4) => Input::Deny(message),
            MessageState::Withheld | MessageState::Expired => {
                Input::ApproveLate { message, call, always }
            }
            _ => Input::Approve { message, always },
        };
        self.step(side, input).ok().map(drop)
    }

    pub(super) fn operator_manages(&mut self, side: Side) -> Option<()> {
        let (session, rng) = (self.some_session(side), &mut self.rng);
        let input = match (rng.below(9), session.map(|it| it.id)) {
            (0..3, _) | (_, None) => Input::Run(rng.opening()),
            (3, Some(id)) => Input::Name(id, rng.maybe(NICKNAMES)),
            (4, Some(id)) => Input::Resume(id),
            (7, Some(id)) => {
                Input::SetAccess(id, rng.of([Access::ReadOnly, Access::Prompts, Access::Bypass]))
            }
            (5 | 6, Some(id)) => Input::Archive(id),
            _ => Input::Restore(*rng.among(self.nodes[side].host.store.records.sessions.keys())?),
        };
        self.step(side, input).ok().map(drop)
    }

    pub(super) fn settings_change(&mut self, side: Side) -> Option<()> {
        let session = self.some_session(side)?;
        let (host, rng) = (&mut self.nodes[side].host, &mut self.rng);
        let policy = if rng.one_in(3) { Policy::UNSET } else { rng.policy() };
        match rng.below(12) {
            0 | 1 => {
                let inbound = policy.inbound.or(rng.maybe([Inbound::Accept]));
                _ = self.step(side, Input::Set(session.id, Policy { inbound, ..policy }));
            }
            2 => _ = self.step(side, Input::Project(session.machine, session.id, policy)),
            3..6 => host.config.user = policy,
            6 => host.config.managed = policy,
            7 => self.change_brakes(side),
            _ => {
                let only = [LOCAL, VM, LAB].into_iter().filter(|_| rng.one_in(2)).collect();
                let reach = if rng.one_in(2) { Reach::All } else { Reach::Only(only) };
                host.machines[usize::from(rng.machine().0)].reach = reach;
            }
        }
        self.configure(side);
        Some(())
    }

    fn change_brakes(&mut self, side: Side) {
        let usual = Brakes::default();
        let tight = Brakes { burst: 2, ping_pong: 3, max_delegates: 2, ..usual };
        let off = Brakes { burst: 0, ping_pong: 0, duplicate_window: Span::ZERO, ..usual };
        self.nodes[side].host.config.brakes = self.rng.of([usual, tight, off, off]);
    }

    pub(super) fn configure(&mut self, side: Side) {
        let host = &self.nodes[side].host;
        let setup = Setup { config: host.config, machines: &host.machines.clone() };
        self.step(side, Input::Configure(setup)).expect("the machines fit");
    }
}
