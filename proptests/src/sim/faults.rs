//! Fault injection: delayed frames, crashes, lost links and clock jumps; and the quiet period that
//! follows.

use recado_core::limits::DAY;
use recado_core::wire::Ending;
use recado_core::{Activity, Input, MachineId, Span};

use super::{FAR, MACHINES, NEAR, Side, Simulation};
use crate::VM;

/// Long enough for every notice to be given, and for every timer shorter than a day to expire.
const QUIET_PERIOD: Span = Span::minutes(8 * 60);
/// A bound on the work at one instant. Only a livelock exceeds it.
const ROUNDS: usize = 10_000;

impl Simulation<'_> {
    /// Delivers a few frames on one connection, or all frames on all of them.
    pub(super) fn frames_flow(&mut self, side: Side) -> Option<()> {
        let (machine, way) = (self.rng.machine(), self.rng.below(8));
        self.update_listing();
        for _ in 0..self.rng.of([1, 1, 2, 8]) {
            match way {
                0 => return self.flow().then_some(()),
                1..4 => self.deliver_to_host(side, machine)?,
                4..6 => self.deliver_to_guest(side, machine)?,
                _ => self.deliver_to_peer(side)?,
            }
        }
        Some(())
    }

    /// Delivers frames until none are left. Returns `false` if there were none.
    pub(super) fn flow(&mut self) -> bool {
        for round in 0..ROUNDS {
            let mut moved = None;
            for side in [NEAR, FAR] {
                for machine in MACHINES {
                    moved = self.deliver_to_host(side, machine).or(moved);
                    moved = self.deliver_to_guest(side, machine).or(moved);
                }
                moved = self.deliver_to_peer(side).or(moved);
            }
            if moved.is_none() {
                return round > 0;
            }
        }
        panic!("frames are in a livelock");
    }

    pub(super) fn time_passes(&mut self) -> Option<()> {
        let span = Span::seconds(self.rng.of([1, 1, 2, 5, 20, 60, 200, 600]));
        let span = if self.rng.one_in(24) { DAY } else { span };
        self.pass(span);
        Some(())
    }

    /// Sets a host's clock forward or back. Its next input may come before its next tick.
    pub(super) fn clock_jumps(&mut self, side: Side) -> Option<()> {
        if self.steady_clocks {
            return None;
        }
        let (span, host) = (self.rng.of([1, 60, 600]), &mut self.nodes[side].host);
        host.now = match self.rng.below(8) {
            0 => host.now + DAY,
            1..4 => host.now + Span::seconds(span),
            _ => host.now - Span::seconds(span),
        };
        Some(())
    }

    pub(super) fn connect(&mut self, side: Side, machine: MachineId) {
        _ = self.step(side, Input::Connected(machine));
        self.nodes[side].guest(machine).dial(self.clock);
    }

    pub(super) fn links_return(&mut self, side: Side) -> Option<()> {
        if self.nodes[side].guest(VM).start_requested && self.fault(4) {
            self.nodes[side].guest(VM).start_requested = false;
            _ = self.step(side, Input::StartFailed(VM, "no such domain"));
        }
        for machine in MACHINES {
            if !self.nodes[side].guest(machine).linked && !self.fault(3) {
                self.connect(side, machine);
            }
        }
        if !self.tunnel.open && !self.fault(2) {
            self.open_tunnel();
        }
        Some(())
    }

    pub(super) fn link_drops(&mut self, side: Side) -> Option<()> {
        if self.rng.one_in(2) {
            return self.tunnel.open.then(|| self.cut_tunnel());
        }
        let machine = self.rng.machine();
        self.cut(side, machine);
        if self.rng.one_in(4) {
            let guest = self.nodes[side].guest(machine);
            // The machine reboots. Its guest may remember which agents ran there.
            guest.shims.clear();
            Vec::from_iter(guest.running()).into_iter().for_each(|id| guest.end(id, Ending::Lost));
            guest.agents.retain(|_, _| self.rng.one_in(2));
        }
        if !self.rng.one_in(4) {
            _ = self.step(side, Input::Disconnected(machine));
        }
        Some(())
    }

    /// Cuts a guest's connection, after some of the host's frames have reached it.
    fn cut(&mut self, side: Side, machine: MachineId) {
        while !self.rng.one_in(3) && self.deliver_to_guest(side, machine).is_some() {}
        self.nodes[side].guest(machine).hang_up();
    }

    /// Kills a host. An uncommitted input is the same as a frame that never arrived. Of the
    /// committed effects, each connection has carried any number, from none to all.
    pub(super) fn host_crashes(&mut self, side: Side) -> Option<()> {
        for machine in MACHINES {
            while self.rng.one_in(2) && self.deliver_to_host(side, machine).is_some() {}
        }
        MACHINES.into_iter().for_each(|machine| self.cut(side, machine));
        self.trace(side, format_args!("crashes"));
        let node = &mut self.nodes[side];
        node.jobs.clear();
        node.repositories.forget_orders();
        node.host.clear_logs();
        node.checker.before(&node.host, Input::Tick);
        node.host.crash();
        self.coverage.crashes += 1;
        let open = std::mem::take(&mut self.tunnel.open);
        self.commit(side, Input::Tick);
        self.tunnel.to[side] = Default::default();
        open.then(|| self.cut_tunnel())
    }

    /// An agent abandons a call, or its shim dies, or the agent itself does.
    pub(super) fn process_dies(&mut self, side: Side) -> Option<()> {
        let (guest, rng) = (self.nodes[side].guest(self.rng.machine()), &mut self.rng);
        match rng.below(4) {
            0 | 1 => rng.among(guest.shims.iter_mut().filter(|it| it.is_waiting()))?.give_up(),
            2 => guest.kill_shim(rng.among(guest.shims.iter())?.caller),
            _ => guest.end(rng.among(guest.running())?, Ending::Exited("status 1")),
        }
        guest.flush(self.clock);
        Some(())
    }

    /// Runs without faults until nothing is left to do: links return, jobs finish and time passes.
    /// Agents read only when they get a notice, those that are stuck stay stuck, and none of them
    /// replies.
    pub(super) fn quiesce(&mut self) {
        [NEAR, FAR].into_iter().for_each(|side| _ = self.links_return(side));
        let until = self.clock + QUIET_PERIOD;
        while self.clock < until {
            assert!((0..ROUNDS).any(|_| !self.make_progress()), "work is in a livelock");
            self.pass(self.next_deadline().min(until - self.clock));
        }
        while self.make_progress() {}
    }

    /// Does some of the work that is possible now. Returns `false` if there was none.
    fn make_progress(&mut self) -> bool {
        self.update_listing();
        let mut progressed = self.flow();
        for side in [NEAR, FAR] {
            progressed |= self.finish_job(side).or_else(|| self.notice_is_given(side)).is_some();
            progressed |=
                self.finish_landings(side).or_else(|| self.merge_accepted_work(side)).is_some();
            let held = self.nodes[side].host.broker().held().next().map(|it| it.id);
            if let Some(message) = held {
                let approve = Input::Approve { message, always: false };
                _ = self.step(side, approve).or_else(|_| self.step(side, Input::Deny(message)));
                progressed = true;
            }
        }
        progressed || self.end_turns()
    }

    fn end_turns(&mut self) -> bool {
        let mut any = false;
        for guest in self.nodes.iter_mut().flat_map(|node| &mut node.guests) {
            for id in Vec::from_iter(guest.running()) {
                let presence = &mut guest.agents.get_mut(&id).expect("it runs").presence;
                if matches!(presence.activity, Activity::Starting | Activity::Busy) {
                    (presence.activity, any) = (Activity::Idle, true);
                    guest.report_state(id);
                }
            }
        }
        any
    }
}
