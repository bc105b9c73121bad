//! What simulated agents and scripts do. They know every id, including those that they should not
//! use.

use recado_core::limits::{DEFAULT_TIMEOUT, TITLE_CHARS, UNREAD};
use recado_core::wire::{Caller, Report};
use recado_core::{
    Activity, Call, Class, Delegation, Exchange, Halt, Life, MachineId, Obstacle, Session,
    SessionId, Span, Verdict,
};

use super::guest::Guest;
use super::jobs::{HIDDEN, INJECTIONS, PLANTED, SECRET};
use super::{Side, Simulation};
use crate::tool;

impl Simulation<'_> {
    /// A random agent whose process is running.
    pub(super) fn some_agent(&mut self, side: Side) -> Option<(MachineId, SessionId)> {
        let running = |guest| Guest::running(guest).map(|id| (guest.machine, id));
        self.rng.among(self.nodes[side].guests.iter().flat_map(running))
    }

    /// Usually a live session, which is a proxy about half of the time; sometimes any that ever
    /// existed.
    pub(super) fn some_session(&mut self, side: Side) -> Option<Session> {
        let (host, rng) = (&self.nodes[side].host, &mut self.rng);
        let chosen = match rng.below(12) {
            0 => rng.among(host.store.records.sessions.values()),
            1..7 => rng.among(host.broker().proxies()),
            _ => None,
        };
        chosen.or_else(|| rng.among(host.broker().sessions())).cloned()
    }

    pub(super) fn some_text(&mut self) -> String {
        let prefix = match self.rng.below(24) {
            0 => return String::new(),
            1..4 => self.rng.of(INJECTIONS),
            4..6 => HIDDEN,
            6 => PLANTED,
            7 => SECRET,
            _ => "text",
        };
        format!("{prefix} {}", self.rng.below(32))
    }

    /// Makes a call, usually as the agent itself. Half of the time, all frames are delivered at
    /// once.
    pub(super) fn attempt(&mut self, side: Side, id: SessionId, call: &Call<'_>) -> Option<()> {
        let own = self.nodes[side].guests.iter().find(|guest| guest.running().any(|it| it == id));
        let (machine, caller) = match (own.map(|guest| guest.machine), self.rng.below(24)) {
            (_, 0 | 1) => (self.rng.machine(), self.rng.of([Caller::Script, Caller::Operator])),
            // A guest that lies about the caller.
            (Some(own), 2) => {
                (Some(self.rng.machine()).filter(|&it| it != own)?, Caller::Session(id))
            }
            (own, _) => (own?, Caller::Session(id)),
        };
        self.call(side, machine, caller, call);
        if self.rng.one_in(2) {
            self.flow();
        }
        Some(())
    }

    pub(super) fn opens_contact(&mut self, side: Side) -> Option<()> {
        let ((_, from), to) = (self.some_agent(side)?, self.some_session(side)?);
        let (id, peer) = (to.id.to_string(), &self.nodes[side].host.machines.last()?.name);
        let to = &match self.rng.below(12) {
            0 => self.rng.of(["ann", "api", ".", "nobody", ""]).to_owned(),
            1 => id[..8].to_owned(),
            2 => to.label().to_string(),
            3 if to.remote_id.is_some() => format!("{id}@{peer}"),
            _ => id,
        };
        let (text, rng) = (&self.some_text(), &mut self.rng);
        let (files, long) = (rng.files(), &"x".repeat(TITLE_CHARS + 1));
        let call = match rng.below(8) {
            0..4 => Call::SendMessage {
                to,
                text,
                files,
                notify_when_idle: rng.one_in(3),
                urgent: rng.one_in(5),
            },
            4..7 => {
                Call::Request { to, text, files, timeout: rng.of([Span::ZERO, DEFAULT_TIMEOUT]) }
            }
            _ => Call::Delegate(Delegation {
                title: if rng.one_in(20) { long } else { "work" },
                brief: text,
                agent: rng.maybe(["prompts", "bypass", "unknown"]),
                machine: rng.maybe(["local", "vm", "lab", "build"]),
                files,
                ..rng.delegation()
            }),
        };
        self.attempt(side, from, &call)
    }

    pub(super) fn speaks_in_exchange(&mut self, side: Side) -> Option<()> {
        let (text, host) = (&self.some_text(), &self.nodes[side].host);
        let rng = &mut self.rng;
        let Exchange { id, asker, worker, ref questions, .. } = *match rng.one_in(12) {
            true => rng.among(host.store.records.exchanges.values())?,
            false => rng.among(host.broker().exchanges())?,
        };
        let ask = &rng.among(questions.iter()).map_or(String::new(), |it| it.id.to_string());
        let (id, files) = (&*id.to_string(), rng.files());
        let (exchange, aside) = (Some(id).filter(|_| !rng.one_in(5)), rng.maybe([&**text]));
        let verdict = rng.of([Verdict::Accepted, Verdict::Rejected]);
        let (from, call) = match rng.below(16) {
            0..3 => (worker, Call::Ask { question: text, exchange, timeout: DEFAULT_TIMEOUT }),
            3 => (worker, Call::Report { text, exchange }),
            4..8 => (
                worker,
                Call::Deliver { summary: text, files, exchange, checkout: None, commit: None },
            ),
            8..11 if !ask.is_empty() => (asker, tool::answer(ask, text)),
            8..11 => (worker, tool::read_inbox()),
            11..13 => (asker, Call::Steer { exchange: id, text, files }),
            13 => (asker, Call::Close { exchange: id, verdict, note: aside }),
            14 if rng.one_in(2) => (asker, Call::Cancel { exchange: id, reason: aside }),
            _ => (rng.of([asker, worker]), tool::wait(Some(id))),
        };
        let from = if rng.one_in(12) { self.some_agent(side)?.1 } else { from };
        self.attempt(side, from, &call)
    }

    pub(super) fn listens(&mut self, side: Side) -> Option<()> {
        let (_, id) = self.some_agent(side)?;
        let call = match self.rng.below(8) {
            0 => Call::ListPeers { query: None, missing: None },
            1 | 2 => tool::wait(None),
            _ => tool::read_inbox(),
        };
        self.attempt(side, id, &call)
    }

    /// An agent sends one session more messages than an inbox holds.
    pub(super) fn floods(&mut self, side: Side) -> Option<()> {
        let ((machine, from), to) =
            (self.some_agent(side)?, self.some_session(side)?.id.to_string());
        let pause = self.rng.of([Span::ZERO, Span::seconds(2)]);
        for number in 0..UNREAD + 2 {
            self.pass(pause);
            self.call(side, machine, Caller::Session(from), &tool::send(&to, &number.to_string()));
            self.flow();
        }
        Some(())
    }

    pub(super) fn screen_changes(&mut self, side: Side) -> Option<()> {
        let (machine, id) = self.some_agent(side)?;
        let now = self.nodes[side].host.now;
        let (guest, rng) = (self.nodes[side].guest(machine), &mut self.rng);
        let agent = guest.agents.get_mut(&id)?;
        let (was_busy, presence) = (agent.presence.activity == Activity::Busy, &mut agent.presence);
        presence.activity = rng.of([
            Activity::Idle,
            Activity::Idle,
            Activity::Idle,
            Activity::Busy,
            Activity::Dialog,
        ]);
        let rare = rng.of([Obstacle::CopyMode, Obstacle::Unrecognised, Obstacle::Stopped]);
        presence.obstacle = rng.maybe([Obstacle::Draft, rare]);
        let is_idle = presence.activity == Activity::Idle;
        presence.halt = rng.maybe([Halt::Interrupted, Halt::UsageLimit]).filter(|_| is_idle);
        let has_reset = presence.halt == Some(Halt::UsageLimit) && rng.one_in(2);
        presence.resets = has_reset.then(|| now + Span::minutes(rng.of([1, 60])));
        (presence.shim, presence.outdated) = (!rng.one_in(10), rng.one_in(30));
        presence.class =
            rng.maybe([Class::Prompts, Class::Prompts, Class::Bypass]).or(presence.class);
        if was_busy && presence.activity == Activity::Idle {
            agent.turn_ended = self.clock;
            guest.report(id, Report::TurnEnded);
        } else if rng.one_in(4) {
            guest.report(id, Report::Prompted);
        }
        guest.report_state(id);
        Some(())
    }

    pub(super) fn notice_is_given(&mut self, side: Side) -> Option<()> {
        let sessions = self.nodes[side].host.broker().sessions();
        let running = sessions.filter(|it| it.life == Life::Running).map(|it| (it.machine, it.id));
        let running = Vec::from_iter(running);
        running.into_iter().find_map(|(machine, id)| self.type_notice(side, machine, id))
    }
}
