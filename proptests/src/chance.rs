//! Inputs to one broker in any order, also those that no honest guest would give. What honest ones
//! bring about, end to end, is the [simulation](crate::sim)'s to judge.

use recado_core::limits::{DAY, DEFAULT_TIMEOUT};
use recado_core::wire::{Caller, Ending, Report, Request};
use recado_core::{
    Access, Activity, Brakes, Call, Class, Code, Connection, Delegation, Envelope, Exchange, Halt,
    Input, Kind, Limit, MachineId, Obstacle, Party, Policy, Presence, Reach, Record, Refusal,
    Reply, Screened, SessionId, Span, Standing, Status, Verdict,
};

use crate::dice::NICKNAMES;
use crate::{LAB, Move, Scene, Ticket, VM, tool};

impl Move {
    fn verdict(&mut self) -> Screened {
        Screened { flagged: self.one_in(10), hidden_path: self.one_in(20), secret: self.one_in(20) }
    }
}

const CONVERSATIONS: [&str; 2] = ["first", "second"];

impl Scene {
    /// Plays a move. One that finds nothing to act on does nothing.
    pub fn play(&mut self, mut dice: Move) {
        let dice = &mut dice;
        match dice.below(100) {
            0..12 => self.opens_contact(dice),
            12..34 => self.speaks_in_exchange(dice),
            34..52 => self.listens(dice),
            52..55 => self.hangs_up(dice),
            55..66 => self.work_ends(dice),
            66..78 => self.guest_reports(dice),
            78..82 => self.link_changes(dice),
            82..92 => self.operator_acts(dice),
            92..94 => self.settings_change(dice),
            _ => self.time_passes(dice),
        };
    }

    /// Mostly a live session; sometimes any that ever was.
    fn some_session(&self, dice: &mut Move) -> Option<SessionId> {
        match dice.one_in(10) {
            true => dice.among(self.store.records.sessions.keys().copied()),
            false => dice.among(self.broker().sessions().map(|it| it.id)),
        }
    }

    fn some_exchange(&self, dice: &mut Move) -> Option<Exchange> {
        let any = dice.one_in(10);
        let exchanges = self.store.records.exchanges.values();
        dice.among(exchanges.filter(|it| any || !it.phase.is_final())).cloned()
    }

    fn some_message(&self, dice: &mut Move, fits: impl Fn(&Envelope) -> bool) -> Option<Envelope> {
        dice.among(self.store.records.envelopes.values().copied().filter(fits))
    }

    /// Has a machine's guest be connected, if the dice and the settings allow.
    fn online(&mut self, dice: &mut Move, machine: MachineId) -> Option<MachineId> {
        self.broker().machine(machine)?;
        if matches!(self.broker().connection(machine), Connection::Off | Connection::Starting) {
            dice.one_in(2).then(|| self.connect(machine))?;
        }
        Some(machine)
    }

    /// Makes a call, mostly in the session's own name, and perhaps repeats it.
    fn attempt(&mut self, dice: &mut Move, from: SessionId, call: Call<'_>) -> Option<Ticket> {
        let own = (self.store.records.sessions.get(&from)?.machine, Caller::Session(from));
        let (machine, caller) = match dice.one_in(10) {
            true => (dice.machine(), dice.of([Caller::Script, Caller::Operator, own.1])),
            false => own,
        };
        let machine = self.online(dice, machine)?;
        let ticket = self.ticket(machine, caller);
        let request = Request { number: ticket.id.number, again: false, waited: Span::ZERO, call };
        self.verdict = (!dice.one_in(5)).then(|| dice.verdict());
        let before = self.lasting();
        self.carry(ticket, &request, dice.one_in(20));
        match self.reply(ticket) {
            // That leaves its mark on an exchange, so that the operator is needed.
            Some(Reply::Refused(Refusal::Withheld(_))) => {}
            Some(Reply::Refused(refusal)) => {
                assert_eq!(before, self.lasting(), "refused with {refusal:?}, yet changed");
                assert!(*refusal != Limit::Room.into() || !self.has_room(from, &request.call));
            }
            _ if dice.one_in(8) => self.repeat(ticket, request.call, Span::seconds(5)),
            _ => {}
        }
        Some(ticket)
    }

    /// Whether a call surely has its room reserved: an ending, or the first answer or delivery.
    fn has_room(&self, from: SessionId, call: &Call<'_>) -> bool {
        let first = || {
            self.broker()
                .envelopes()
                .all(|it| Some(it.kind) != call.kind() || !it.standing.is_pending())
        };
        let working = || self.broker().exchanges_of(from).all(|it| it.phase == Status::Working);
        match call.kind() {
            Some(Kind::Answer) => first(),
            Some(Kind::Deliver) => first() && working(),
            kind => kind.is_some_and(Kind::ends_exchange),
        }
    }

    /// The live records, less the brakes: any send may sweep away those that have run out.
    fn lasting(&self) -> Vec<Record> {
        let mut records = self.store.records.live();
        records.retain(|record| !matches!(record, Record::Contact(_)));
        records
    }

    fn opens_contact(&mut self, dice: &mut Move) -> Option<()> {
        let (from, to) = (self.some_session(dice)?, self.some_session(dice)?.to_string());
        let to = if dice.one_in(8) { dice.of(["@ann", "api", ".", "nobody", ""]) } else { &to };
        let (text, files) = (&format!("text {}", dice.below(16)), dice.files());
        let call = match dice.below(4) {
            0 | 1 => Call::SendMessage {
                to,
                text,
                files,
                notify_when_idle: dice.one_in(3),
                urgent: false,
            },
            2 => Call::Request { to, text, files, timeout: dice.of([Span::ZERO, DEFAULT_TIMEOUT]) },
            _ => Call::Delegate(Delegation {
                title: "work",
                brief: text,
                agent: dice.maybe(["prompts", "bypass", "unknown"]),
                machine: dice.maybe(["local", "vm", "lab"]),
                nickname: dice.maybe(NICKNAMES),
                files,
                ..dice.delegation()
            }),
        };
        self.attempt(dice, from, call).map(drop)
    }

    fn speaks_in_exchange(&mut self, dice: &mut Move) -> Option<()> {
        let Exchange { id, asker, worker, questions, .. } = self.some_exchange(dice)?;
        let ask = &dice.among(questions.iter()).map_or(String::new(), |it| it.id.to_string());
        let (id, text, files) =
            (&id.to_string(), &format!("text {}", dice.below(16)), dice.files());
        let (exchange, aside) = (Some(&**id).filter(|_| !dice.one_in(4)), dice.maybe([&**text]));
        let verdict = dice.of([Verdict::Accepted, Verdict::Rejected]);
        let (from, call) = match dice.below(16) {
            0..3 => (worker, Call::Ask { question: text, exchange, timeout: DEFAULT_TIMEOUT }),
            3..5 => (worker, Call::Report { text, exchange }),
            5..8 => (worker, Call::Deliver { summary: text, files, exchange, checkout: None }),
            8..11 => (asker, tool::answer(ask, text)),
            11..13 => (asker, Call::Steer { exchange: id, text, files }),
            13 => (asker, Call::Close { exchange: id, verdict, note: aside }),
            14 if dice.one_in(2) => (asker, Call::Cancel { exchange: id, reason: aside }),
            _ => (dice.of([asker, worker]), tool::wait(Some(id))),
        };
        let from = if dice.one_in(12) { self.some_session(dice)? } else { from };
        self.attempt(dice, from, call).map(drop)
    }

    fn listens(&mut self, dice: &mut Move) -> Option<()> {
        let unread = self.some_message(dice, |it| it.standing == Standing::Unread);
        let from = unread.and_then(|it| it.to.session()).or_else(|| self.some_session(dice))?;
        let call = match dice.below(16) {
            0 => Call::ListPeers { query: None },
            1 => {
                if dice.one_in(2) {
                    Call::ListDelegations
                } else {
                    Call::Status
                }
            }
            2 => Call::ReadInbox { exchange: None, history: true },
            3 => Call::Read([self.some_message(dice, |_| true)?.id].into()),
            4 => Call::Unread([self.some_message(dice, |_| true)?.id].into()),
            5..9 => tool::wait(None),
            _ => tool::read_inbox(),
        };
        let ticket = self.attempt(dice, from, call)?;
        if matches!(self.reply(ticket)?, Reply::Inbox(..)) && !dice.one_in(6) {
            self.take(ticket);
        }
        Some(())
    }

    fn hangs_up(&mut self, dice: &mut Move) -> Option<()> {
        let Ticket { machine, caller, id } = *dice.among(self.waiting.iter())?;
        let inputs = [Input::Abandon(machine, caller, id), Input::Closed(machine, caller, id.link)];
        self.input(dice.of(inputs)).ok().map(drop)
    }

    fn work_ends(&mut self, dice: &mut Move) -> Option<()> {
        let undecided = |it: &Envelope| it.standing.is_pending() || it.awaits_late_decision();
        let envelope = self.some_message(dice, undecided)?;
        let (to, id) = (envelope.to.session()?, envelope.id);
        let call = &tool::delegate("again");
        let input = match envelope.standing {
            Standing::Withheld | Standing::Expired if dice.one_in(4) => Input::Deny(id),
            Standing::Withheld | Standing::Expired => {
                Input::Overrule { message: id, call, always: dice.one_in(4) }
            }
            _ if dice.one_in(10) => Input::Failed(to, id, Code::NoSpace),
            Standing::Screening => Input::Screened(to, id, dice.verdict()),
            Standing::Held if dice.one_in(4) => Input::Deny(id),
            Standing::Held => Input::Approve { message: id, always: dice.one_in(4) },
            _ => Input::Copied(to, id),
        };
        self.input(input).ok().map(drop)
    }

    fn guest_reports(&mut self, dice: &mut Move) -> Option<()> {
        let id = self.some_session(dice)?;
        let (own, launch) = (self.session(id).machine, self.session(id).launches);
        let machine = if dice.one_in(20) { dice.machine() } else { own };
        let presence = Presence {
            activity: dice.of([Activity::Idle, Activity::Idle, Activity::Busy, Activity::Dialog]),
            obstacle: dice.maybe([Obstacle::Draft]),
            class: dice.maybe([Class::Prompts, Class::Prompts, Class::Bypass]),
            shim: !dice.one_in(8),
            access: dice.maybe([Access::ReadOnly, Access::Prompts, Access::Bypass]),
            outdated: dice.one_in(20),
            halt: dice.maybe([Halt::Interrupted, Halt::UsageLimit]),
            resets: dice.one_in(6).then(|| self.now + Span::minutes(2)),
        };
        let report = match dice.below(14) {
            0 => Report::Placed {
                folder: "/src/api",
                branch: None,
                left_behind: false,
                setup_skipped: false,
            },
            1 => Report::Conversation(dice.of(CONVERSATIONS)),
            2 => Report::TurnEnded,
            3..6 => Report::Noticed(self.owed(id)?),
            6..8 => Report::Ended {
                launch: launch.saturating_sub(dice.one_in(8).into()),
                ending: dice.of([Ending::Lost, Ending::Exited(""), Ending::NotStarted("no agent")]),
            },
            _ => Report::Alive { launch, presence },
        };
        let machine = self.online(dice, machine)?;
        self.input(Input::Report(machine, id, report)).ok().map(drop)
    }

    fn link_changes(&mut self, dice: &mut Move) -> Option<()> {
        let machine = dice.machine();
        match dice.below(8) {
            0 => self.crash(),
            1 => self.happen(Input::Disconnected(machine)),
            2 => self.happen(Input::Connected(machine)),
            3 | 4 => self.happen(Input::RollCalled(machine)),
            5 => self.happen(Input::StartFailed(VM, "no such domain")),
            _ => self.connect(machine),
        }
        Some(())
    }

    fn operator_acts(&mut self, dice: &mut Move) -> Option<()> {
        let input = match (dice.below(12), self.some_session(dice)) {
            (0..3, _) | (_, None) => Input::Run(dice.opening()),
            (3, _) => Input::Join(dice.opening(), dice.maybe(CONVERSATIONS)),
            (4, Some(id)) => Input::Name(id, dice.maybe(NICKNAMES)),
            (5, Some(id)) => Input::Resume(id),
            (6 | 7, Some(id)) => Input::Archive(id),
            (8, _) => Input::Restore(*dice.among(self.store.records.sessions.keys())?),
            (9, Some(id)) => Input::Project(dice.machine(), id, dice.policy()),
            (_, Some(id)) => Input::Set(id, dice.policy()),
        };
        let before = self.store.records.clone();
        if let Err(refusal) = self.input(input) {
            assert_eq!(before, self.store.records, "refused with {refusal:?}, yet changed");
        }
        Some(())
    }

    fn settings_change(&mut self, dice: &mut Move) -> Option<()> {
        let tight = Brakes { burst: 2, ping_pong: 2, max_delegates: 2, ..Brakes::default() };
        match dice.below(8) {
            0 | 1 => self.config.user = dice.policy(),
            2 => self.config.user = Policy::UNSET,
            3 | 4 => self.config.brakes = dice.of([tight, Brakes::default()]),
            5 if dice.one_in(4) => self.machines.retain(|it| it.id != LAB),
            _ => {
                let only = dice.one_in(2).then(|| [dice.machine()].into_iter().collect());
                dice.among(self.machines.iter_mut())?.reach = only.map_or(Reach::All, Reach::Only);
            }
        }
        self.configure();
        Some(())
    }

    fn time_passes(&mut self, dice: &mut Move) -> Option<()> {
        match dice.below(16) {
            0 => self.pass(DAY),
            _ => self.pass(Span::seconds(dice.of([1, 5, 20, 60, 200, 600]))),
        }
        Some(())
    }

    /// Lets all that is on its way arrive, and every call run out.
    pub fn calm(&mut self) {
        let at_work = |it: &&Envelope| it.standing.is_pending() && it.standing != Standing::Held;
        while let Some(&Envelope { id, to: Party::Session(to), .. }) =
            { self.broker().envelopes().filter(at_work).min_by_key(|it| it.id) }
        {
            let before = self.store.effects.len();
            self.happen(Input::Screened(to, id, Screened::default()));
            self.happen(Input::Copied(to, id));
            assert!(self.store.effects.len() > before, "{id} is stuck");
        }
        self.pass(Span::minutes(10));
    }
}
