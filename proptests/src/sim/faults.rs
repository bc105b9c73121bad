//! Frames and time as they come, crashes, cuts and clocks that jump; and the calm after all that.

use recado_core::limits::DAY;
use recado_core::wire::Ending;
use recado_core::{Activity, Input, MachineId, Span};

use super::{FAR, MACHINES, NEAR, Side, Simulation};
use crate::VM;

/// More than it takes for every notice to be given and every timer but a day's to run out.
const CALM: Span = Span::minutes(8 * 60);
/// No story has this much left to do at one instant, unless it goes round in circles.
const ROUNDS: usize = 10_000;

impl Simulation<'_> {
    /// A few frames arrive on one connection, or all on all.
    pub(super) fn frames_flow(&mut self, side: Side) -> Option<()> {
        let (machine, way) = (self.dice.machine(), self.dice.below(8));
        self.update_listing();
        for _ in 0..self.dice.of([1, 1, 2, 8]) {
            match way {
                0 => return self.flow().then_some(()),
                1..4 => self.carry_up(side, machine)?,
                4..6 => self.carry_down(side, machine)?,
                _ => self.carry_across(side)?,
            }
        }
        Some(())
    }

    /// Frames arrive until there are none. `false` if there were none.
    pub(super) fn flow(&mut self) -> bool {
        for round in 0..ROUNDS {
            let mut moved = None;
            for side in [NEAR, FAR] {
                for machine in MACHINES {
                    moved = self.carry_up(side, machine).or(moved);
                    moved = self.carry_down(side, machine).or(moved);
                }
                moved = self.carry_across(side).or(moved);
            }
            if moved.is_none() {
                return round > 0;
            }
        }
        panic!("frames go round in circles");
    }

    pub(super) fn time_passes(&mut self) -> Option<()> {
        let span = Span::seconds(self.dice.of([1, 1, 2, 5, 20, 60, 200, 600]));
        let span = if self.dice.one_in(24) { DAY } else { span };
        self.pass(span);
        Some(())
    }

    /// A host's clock is set. Its next input may come before its next tick.
    pub(super) fn clock_jumps(&mut self, side: Side) -> Option<()> {
        let (span, scene) = (self.dice.of([1, 60, 600]), &mut self.sites[side].scene);
        scene.now = match self.dice.below(8) {
            0 => scene.now + DAY,
            1..4 => scene.now + Span::seconds(span),
            _ => scene.now - Span::seconds(span),
        };
        Some(())
    }

    pub(super) fn connect(&mut self, side: Side, machine: MachineId) {
        _ = self.give(side, Input::Connected(machine));
        self.sites[side].guest(machine).dial(self.clock);
    }

    pub(super) fn links_return(&mut self, side: Side) -> Option<()> {
        if self.sites[side].guest(VM).summoned && self.mishap(4) {
            self.sites[side].guest(VM).summoned = false;
            _ = self.give(side, Input::StartFailed(VM, "no such domain"));
        }
        for machine in MACHINES {
            if !self.sites[side].guest(machine).linked && !self.mishap(3) {
                self.connect(side, machine);
            }
        }
        if !self.tunnel.open && !self.mishap(2) {
            self.open_tunnel();
        }
        Some(())
    }

    pub(super) fn link_drops(&mut self, side: Side) -> Option<()> {
        if self.dice.one_in(2) {
            return self.tunnel.open.then(|| self.cut_tunnel());
        }
        let machine = self.dice.machine();
        self.cut(side, machine);
        if self.dice.one_in(4) {
            let guest = self.sites[side].guest(machine);
            // The machine is rebooted. Its guest may remember who ran there.
            guest.shims.clear();
            Vec::from_iter(guest.running()).into_iter().for_each(|id| guest.end(id, Ending::Lost));
            guest.agents.retain(|_, _| self.dice.one_in(2));
        }
        if !self.dice.one_in(4) {
            _ = self.give(side, Input::Disconnected(machine));
        }
        Some(())
    }

    /// A guest loses its connection, after some of what the host had written has reached it.
    fn cut(&mut self, side: Side, machine: MachineId) {
        while !self.dice.one_in(3) && self.carry_down(side, machine).is_some() {}
        self.sites[side].guest(machine).hang_up();
    }

    /// A host is killed. What it had not committed is a frame that never arrived. Of what it had,
    /// each connection has carried any part of the effects, from none to all.
    pub(super) fn host_crashes(&mut self, side: Side) -> Option<()> {
        for machine in MACHINES {
            while self.dice.one_in(2) && self.carry_up(side, machine).is_some() {}
        }
        MACHINES.into_iter().for_each(|machine| self.cut(side, machine));
        self.trace(side, format_args!("crashes"));
        let site = &mut self.sites[side];
        site.jobs.clear();
        site.scene.turn_page();
        site.judge.before(&site.scene, Input::Tick);
        site.scene.crash();
        self.tally.crashes += 1;
        let open = std::mem::take(&mut self.tunnel.open);
        self.commit(side, Input::Tick);
        self.tunnel.to[side] = Default::default();
        open.then(|| self.cut_tunnel())
    }

    /// An agent gives up on a call, or its shim dies, or it does.
    pub(super) fn process_dies(&mut self, side: Side) -> Option<()> {
        let (guest, dice) = (self.sites[side].guest(self.dice.machine()), &mut self.dice);
        match dice.below(4) {
            0 | 1 => dice.among(guest.shims.iter_mut().filter(|it| it.is_waiting()))?.give_up(),
            2 => guest.kill_shim(dice.among(guest.shims.iter())?.caller),
            _ => guest.end(dice.among(guest.running())?, Ending::Exited("status 1")),
        }
        guest.flush(self.clock);
        Some(())
    }

    /// Faults stop. Links return, work ends and time passes. Agents read only when they are given a
    /// notice, those that are stuck stay so, and nobody answers anybody.
    pub(super) fn calm_down(&mut self) {
        [NEAR, FAR].into_iter().for_each(|side| _ = self.links_return(side));
        let until = self.clock + CALM;
        while self.clock < until {
            assert!((0..ROUNDS).any(|_| !self.stir()), "work goes round in circles");
            self.pass(self.next_deadline().min(until - self.clock));
        }
        while self.stir() {}
    }

    /// Does some of what can be done now. `false` if that is nothing.
    fn stir(&mut self) -> bool {
        self.update_listing();
        let mut stirred = self.flow();
        for side in [NEAR, FAR] {
            stirred |= self.work_ends(side).or_else(|| self.notice_is_given(side)).is_some();
            let held = self.sites[side].scene.broker().held().next().map(|it| it.id);
            if let Some(message) = held {
                let approve = Input::Approve { message, always: false };
                _ = self.give(side, approve).or_else(|_| self.give(side, Input::Deny(message)));
                stirred = true;
            }
        }
        stirred || self.end_turns()
    }

    fn end_turns(&mut self) -> bool {
        let mut any = false;
        for guest in self.sites.iter_mut().flat_map(|site| &mut site.guests) {
            for id in Vec::from_iter(guest.running()) {
                let presence = &mut guest.agents.get_mut(&id).expect("it runs").presence;
                if matches!(presence.activity, Activity::Starting | Activity::Busy) {
                    (presence.activity, any) = (Activity::Idle, true);
                    guest.introduce(id);
                }
            }
        }
        any
    }
}
