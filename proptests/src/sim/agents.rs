//! What agents and scripts do. They know every id, also those that are none of their business.

use recado_core::limits::{DEFAULT_TIMEOUT, TITLE_CHARS, UNREAD};
use recado_core::wire::{Caller, Report};
use recado_core::{
    Activity, Call, Class, Delegation, Exchange, Halt, Life, MachineId, Obstacle, Session,
    SessionId, Span, Verdict,
};

use super::guest::Guest;
use super::work::{HIDDEN, INJECTIONS, SECRET};
use super::{Side, Simulation};
use crate::tool;

impl Simulation<'_> {
    /// An agent whose process runs.
    pub(super) fn some_agent(&mut self, side: Side) -> Option<(MachineId, SessionId)> {
        let running = |guest| Guest::running(guest).map(|id| (guest.machine, id));
        self.dice.among(self.sites[side].guests.iter().flat_map(running))
    }

    /// Mostly a live session, and as often a stand-in as not; sometimes any that ever was.
    pub(super) fn some_session(&mut self, side: Side) -> Option<Session> {
        let (scene, dice) = (&self.sites[side].scene, &mut self.dice);
        let chosen = match dice.below(12) {
            0 => dice.among(scene.store.records.sessions.values()),
            1..7 => dice.among(scene.broker().stand_ins()),
            _ => None,
        };
        chosen.or_else(|| dice.among(scene.broker().sessions())).cloned()
    }

    fn some_text(&mut self) -> String {
        let word = match self.dice.below(24) {
            0 => return String::new(),
            1..4 => self.dice.of(INJECTIONS),
            4..7 => HIDDEN,
            7 => SECRET,
            _ => "text",
        };
        format!("{word} {}", self.dice.below(32))
    }

    /// Makes a call, mostly in the agent's own name. As often as not it goes all the way at once.
    fn attempt(&mut self, side: Side, id: SessionId, call: &Call<'_>) -> Option<()> {
        let own = self.sites[side].guests.iter().find(|guest| guest.running().any(|it| it == id));
        let (machine, caller) = match (own.map(|guest| guest.machine), self.dice.below(24)) {
            (_, 0 | 1) => (self.dice.machine(), self.dice.of([Caller::Script, Caller::Operator])),
            // A guest that lies.
            (Some(own), 2) => {
                (Some(self.dice.machine()).filter(|&it| it != own)?, Caller::Session(id))
            }
            (own, _) => (own?, Caller::Session(id)),
        };
        self.call(side, machine, caller, call);
        if self.dice.one_in(2) {
            self.flow();
        }
        Some(())
    }

    pub(super) fn opens_contact(&mut self, side: Side) -> Option<()> {
        let ((_, from), to) = (self.some_agent(side)?, self.some_session(side)?);
        let (id, host) = (to.id.to_string(), &self.sites[side].scene.machines.last()?.name);
        let to = &match self.dice.below(12) {
            0 => self.dice.of(["ann", "api", ".", "nobody", ""]).to_owned(),
            1 => id[..8].to_owned(),
            2 => to.label().to_string(),
            3 if to.original.is_some() => format!("{id}@{host}"),
            _ => id,
        };
        let (text, dice) = (&self.some_text(), &mut self.dice);
        let (files, long) = (dice.files(), &"x".repeat(TITLE_CHARS + 1));
        let call = match dice.below(8) {
            0..4 => Call::SendMessage {
                to,
                text,
                files,
                notify_when_idle: dice.one_in(3),
                urgent: dice.one_in(5),
            },
            4..7 => {
                Call::Request { to, text, files, timeout: dice.of([Span::ZERO, DEFAULT_TIMEOUT]) }
            }
            _ => Call::Delegate(Delegation {
                title: if dice.one_in(20) { long } else { "work" },
                brief: text,
                agent: dice.maybe(["prompts", "bypass", "unknown"]),
                machine: dice.maybe(["local", "vm", "lab", "build"]),
                files,
                ..dice.delegation()
            }),
        };
        self.attempt(side, from, &call)
    }

    pub(super) fn speaks_in_exchange(&mut self, side: Side) -> Option<()> {
        let (text, scene) = (&self.some_text(), &self.sites[side].scene);
        let dice = &mut self.dice;
        let Exchange { id, asker, worker, ref questions, .. } = *match dice.one_in(12) {
            true => dice.among(scene.store.records.exchanges.values())?,
            false => dice.among(scene.broker().exchanges())?,
        };
        let ask = &dice.among(questions.iter()).map_or(String::new(), |it| it.id.to_string());
        let (id, files) = (&*id.to_string(), dice.files());
        let (exchange, aside) = (Some(id).filter(|_| !dice.one_in(5)), dice.maybe([&**text]));
        let verdict = dice.of([Verdict::Accepted, Verdict::Rejected]);
        let (from, call) = match dice.below(16) {
            0..3 => (worker, Call::Ask { question: text, exchange, timeout: DEFAULT_TIMEOUT }),
            3 => (worker, Call::Report { text, exchange }),
            4..8 => (worker, Call::Deliver { summary: text, files, exchange, checkout: None }),
            8..11 if !ask.is_empty() => (asker, tool::answer(ask, text)),
            8..11 => (worker, tool::read_inbox()),
            11..13 => (asker, Call::Steer { exchange: id, text, files }),
            13 => (asker, Call::Close { exchange: id, verdict, note: aside }),
            14 if dice.one_in(2) => (asker, Call::Cancel { exchange: id, reason: aside }),
            _ => (dice.of([asker, worker]), tool::wait(Some(id))),
        };
        let from = if dice.one_in(12) { self.some_agent(side)?.1 } else { from };
        self.attempt(side, from, &call)
    }

    pub(super) fn listens(&mut self, side: Side) -> Option<()> {
        let (_, id) = self.some_agent(side)?;
        let call = match self.dice.below(8) {
            0 => Call::ListPeers { query: None },
            1 | 2 => tool::wait(None),
            _ => tool::read_inbox(),
        };
        self.attempt(side, id, &call)
    }

    /// An agent writes more to one session than an inbox takes.
    pub(super) fn floods(&mut self, side: Side) -> Option<()> {
        let ((machine, from), to) =
            (self.some_agent(side)?, self.some_session(side)?.id.to_string());
        let pause = self.dice.of([Span::ZERO, Span::seconds(2)]);
        for number in 0..UNREAD + 2 {
            self.pass(pause);
            self.call(side, machine, Caller::Session(from), &tool::send(&to, &number.to_string()));
            self.flow();
        }
        Some(())
    }

    pub(super) fn screen_changes(&mut self, side: Side) -> Option<()> {
        let (machine, id) = self.some_agent(side)?;
        let now = self.sites[side].scene.now;
        let (guest, dice) = (self.sites[side].guest(machine), &mut self.dice);
        let agent = guest.agents.get_mut(&id)?;
        let (was_busy, presence) = (agent.presence.activity == Activity::Busy, &mut agent.presence);
        presence.activity = dice.of([
            Activity::Idle,
            Activity::Idle,
            Activity::Idle,
            Activity::Busy,
            Activity::Dialog,
        ]);
        let rare = dice.of([Obstacle::CopyMode, Obstacle::Unrecognised, Obstacle::Stopped]);
        presence.obstacle = dice.maybe([Obstacle::Draft, rare]);
        let is_idle = presence.activity == Activity::Idle;
        presence.halt = dice.maybe([Halt::Interrupted, Halt::UsageLimit]).filter(|_| is_idle);
        let has_reset = presence.halt == Some(Halt::UsageLimit) && dice.one_in(2);
        presence.resets = has_reset.then(|| now + Span::minutes(dice.of([1, 60])));
        (presence.shim, presence.outdated) = (!dice.one_in(10), dice.one_in(30));
        presence.class =
            dice.maybe([Class::Prompts, Class::Prompts, Class::Bypass]).or(presence.class);
        if was_busy && presence.activity == Activity::Idle {
            agent.turn_ended = self.clock;
            guest.report(id, Report::TurnEnded);
        } else if dice.one_in(4) {
            guest.report(id, Report::Prompted);
        }
        guest.introduce(id);
        Some(())
    }

    pub(super) fn notice_is_given(&mut self, side: Side) -> Option<()> {
        let sessions = self.sites[side].scene.broker().sessions();
        let running = sessions.filter(|it| it.life == Life::Running).map(|it| (it.machine, it.id));
        let running = Vec::from_iter(running);
        running.into_iter().find_map(|(machine, id)| self.type_notice(side, machine, id))
    }
}
