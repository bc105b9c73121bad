//! What each host's operator does.

use recado_core::{
    Access, Brakes, Call, Delegation, Envelope, Inbound, Input, Opening, Policy, Reach, Setup,
    Span, Standing,
};

use super::{FAR, MACHINES, NEAR, Side, Simulation};
use crate::dice::NICKNAMES;
use crate::{LAB, LOCAL, VM};

impl Simulation<'_> {
    /// Connects everything, and starts a few sessions on each host.
    pub(super) fn begin(&mut self) {
        for side in [NEAR, FAR] {
            if self.dice.one_in(2) {
                self.change_brakes(side);
            }
            self.configure(side);
            MACHINES.into_iter().for_each(|machine| self.connect(side, machine));
            for machine in [LOCAL, self.dice.machine(), self.dice.machine()] {
                let access = self.dice.of([
                    Access::Prompts,
                    Access::Prompts,
                    Access::Prompts,
                    Access::Bypass,
                ]);
                let opening = Opening { machine, access, ..self.dice.opening() };
                _ = self.give(side, Input::Run(opening));
            }
        }
        self.flow();
        self.open_tunnel();
        self.flow();
    }

    pub(super) fn operator_decides(&mut self, side: Side) -> Option<()> {
        let (site, dice) = (&self.sites[side], &mut self.dice);
        let withheld = site.judge.withheld.iter().rev().take(3);
        let withheld = withheld.map(|id| &site.scene.store.records.envelopes[id]);
        let withheld = withheld.filter(|it| !it.stopped_there);
        let undecided = site.scene.broker().held().chain(withheld);
        let Envelope { id: message, standing, .. } = *dice.among(undecided)?;
        let call = &Call::Delegate(Delegation { title: "work", ..Delegation::default() });
        let always = dice.one_in(6);
        let input = match standing {
            _ if dice.one_in(4) => Input::Deny(message),
            Standing::Withheld | Standing::Expired => Input::Overrule { message, call, always },
            _ => Input::Approve { message, always },
        };
        self.give(side, input).ok().map(drop)
    }

    pub(super) fn operator_manages(&mut self, side: Side) -> Option<()> {
        let (session, dice) = (self.some_session(side), &mut self.dice);
        let input = match (dice.below(9), session.map(|it| it.id)) {
            (0..3, _) | (_, None) => Input::Run(dice.opening()),
            (3, Some(id)) => Input::Name(id, dice.maybe(NICKNAMES)),
            (4, Some(id)) => Input::Resume(id),
            (7, Some(id)) => {
                Input::SetAccess(id, dice.of([Access::ReadOnly, Access::Prompts, Access::Bypass]))
            }
            (5 | 6, Some(id)) => Input::Archive(id),
            _ => Input::Restore(*dice.among(self.sites[side].scene.store.records.sessions.keys())?),
        };
        self.give(side, input).ok().map(drop)
    }

    pub(super) fn settings_change(&mut self, side: Side) -> Option<()> {
        let session = self.some_session(side)?;
        let (scene, dice) = (&mut self.sites[side].scene, &mut self.dice);
        let policy = if dice.one_in(3) { Policy::UNSET } else { dice.policy() };
        match dice.below(12) {
            0 | 1 => {
                let inbound = policy.inbound.or(dice.maybe([Inbound::Accept]));
                _ = self.give(side, Input::Set(session.id, Policy { inbound, ..policy }));
            }
            2 => _ = self.give(side, Input::Project(session.machine, session.id, policy)),
            3..6 => scene.config.user = policy,
            6 => scene.config.managed = policy,
            7 => self.change_brakes(side),
            _ => {
                let only = [LOCAL, VM, LAB].into_iter().filter(|_| dice.one_in(2)).collect();
                let reach = if dice.one_in(2) { Reach::All } else { Reach::Only(only) };
                scene.machines[usize::from(dice.machine().0)].reach = reach;
            }
        }
        self.configure(side);
        Some(())
    }

    fn change_brakes(&mut self, side: Side) {
        let usual = Brakes::default();
        let tight = Brakes { burst: 2, ping_pong: 3, max_delegates: 2, ..usual };
        let off = Brakes { burst: 0, ping_pong: 0, duplicate_window: Span::ZERO, ..usual };
        self.sites[side].scene.config.brakes = self.dice.of([usual, tight, off, off]);
    }

    pub(super) fn configure(&mut self, side: Side) {
        let scene = &self.sites[side].scene;
        let setup = Setup { config: scene.config, machines: &scene.machines.clone() };
        self.give(side, Input::Configure(setup)).expect("the machines fit");
    }
}
