//! Random inputs to one broker in any order, including those that no honest guest would send. The
//! [simulation](crate::sim) checks the end-to-end behaviour with honest ones.

use recado_core::limits::{DAY, DEFAULT_TIMEOUT};
use recado_core::wire::{Caller, Ending, Report, Request};
use recado_core::{
    Access, Activity, Brakes, Call, Class, Code, Connection, Delegation, Envelope, Exchange, Halt,
    Input, Kind, Limit, MachineId, MessageState, Obstacle, OpenPrompt, Party, Policy, Presence,
    Reach, Record, Refusal, Reply, ScreeningResult, SessionId, Span, Status, Verdict,
};

use crate::rng::{GROUPS, NICKNAMES};
use crate::{CallHandle, LAB, SeededRng, TestHost, VM, tool};

impl SeededRng {
    fn screening_result(&mut self) -> ScreeningResult {
        ScreeningResult {
            flagged: self.one_in(10),
            flagged_file: self.one_in(20),
            hidden_path: self.one_in(20),
            secret: self.one_in(20),
        }
    }
}

const CONVERSATIONS: [&str; 2] = ["first", "second"];

impl TestHost {
    /// Applies one random action. An action that finds nothing to act on does nothing.
    pub fn play(&mut self, mut rng: SeededRng) {
        let rng = &mut rng;
        match rng.below(112) {
            0..12 => self.opens_contact(rng),
            12..34 => self.speaks_in_exchange(rng),
            34..52 => self.listens(rng),
            52..55 => self.abandons_call(rng),
            55..66 => self.finish_job(rng),
            66..78 => self.guest_reports(rng),
            78..82 => self.link_changes(rng),
            82..92 => self.operator_acts(rng),
            92..94 => self.settings_change(rng),
            94..100 => self.time_passes(rng),
            _ => self.landing_input(rng),
        };
    }

    /// Usually a live session; sometimes any that ever existed.
    fn some_session(&self, rng: &mut SeededRng) -> Option<SessionId> {
        match rng.one_in(10) {
            true => rng.among(self.store.records.sessions.keys().copied()),
            false => rng.among(self.broker().sessions().map(|it| it.id)),
        }
    }

    fn some_exchange(&self, rng: &mut SeededRng) -> Option<Exchange> {
        let any = rng.one_in(10);
        let exchanges = self.store.records.exchanges.values();
        rng.among(exchanges.filter(|it| any || !it.phase.is_final())).cloned()
    }

    fn some_message(
        &self,
        rng: &mut SeededRng,
        fits: impl Fn(&Envelope) -> bool,
    ) -> Option<Envelope> {
        rng.among(self.store.records.envelopes.values().copied().filter(fits))
    }

    /// Returns the machine if it is connected, and connects it half of the time if it is not.
    fn online(&mut self, rng: &mut SeededRng, machine: MachineId) -> Option<MachineId> {
        self.broker().machine(machine)?;
        if matches!(self.broker().connection(machine), Connection::Off | Connection::Starting) {
            rng.one_in(2).then(|| self.connect(machine))?;
        }
        Some(machine)
    }

    /// Makes a call, usually as the session itself, and sometimes repeats it.
    fn attempt(
        &mut self,
        rng: &mut SeededRng,
        from: SessionId,
        call: Call<'_>,
    ) -> Option<CallHandle> {
        let own = (self.store.records.sessions.get(&from)?.machine, Caller::Session(from));
        let (machine, caller) = match rng.one_in(10) {
            true => (rng.machine(), rng.of([Caller::Script, Caller::Operator, own.1])),
            false => own,
        };
        let machine = self.online(rng, machine)?;
        let handle = self.handle(machine, caller);
        let request = Request { number: handle.id.number, again: false, waited: Span::ZERO, call };
        self.screening = (!rng.one_in(5)).then(|| rng.screening_result());
        let before = self.durable_records();
        self.send_call(handle, &request, rng.one_in(20));
        match self.reply(handle) {
            // This refusal does change the exchange, which then needs the operator.
            Some(Reply::Refused(Refusal::Withheld(_))) => {}
            Some(Reply::Refused(refusal)) => {
                assert_eq!(before, self.durable_records(), "refused with {refusal:?}, yet changed");
                assert!(
                    *refusal != Limit::Capacity.into()
                        || !self.has_reserved_capacity(from, &request.call)
                );
            }
            _ if rng.one_in(8) => self.repeat(handle, request.call, Span::seconds(5)),
            _ => {}
        }
        Some(handle)
    }

    /// Whether a call is certain to have reserved capacity: an ending, or the first answer or
    /// delivery.
    fn has_reserved_capacity(&self, from: SessionId, call: &Call<'_>) -> bool {
        let first = || {
            self.broker()
                .envelopes()
                .all(|it| Some(it.kind) != call.kind() || !it.state.is_pending())
        };
        let working = || self.broker().exchanges_of(from).all(|it| it.phase == Status::Working);
        match call.kind() {
            Some(Kind::Answer) => first(),
            Some(Kind::Deliver) => first() && working(),
            kind => kind.is_some_and(Kind::ends_exchange),
        }
    }

    /// The live records without the contacts, since any send may delete those that have refilled.
    fn durable_records(&self) -> Vec<Record> {
        let mut records = self.store.records.live();
        records.retain(|record| !matches!(record, Record::Contact(_)));
        records
    }

    fn opens_contact(&mut self, rng: &mut SeededRng) -> Option<()> {
        let (from, to) = (self.some_session(rng)?, self.some_session(rng)?.to_string());
        let to = if rng.one_in(8) { rng.of(["@ann", "api", ".", "nobody", ""]) } else { &to };
        let to = if rng.one_in(8) { rng.of(GROUPS) } else { to };
        let earlier = rng.among(self.broker().exchanges_of(from)).filter(|_| rng.one_in(2));
        let earlier = earlier.map(|it| it.id.to_string());
        let (text, files) = (&format!("text {}", rng.below(16)), rng.files());
        let call = match rng.below(4) {
            0 | 1 => Call::SendMessage {
                to,
                text,
                files,
                notify_when_idle: rng.one_in(3),
                urgent: false,
            },
            2 => Call::Request { to, text, files, timeout: rng.of([Span::ZERO, DEFAULT_TIMEOUT]) },
            _ => Call::Delegate(Delegation {
                title: "work",
                brief: text,
                agent: rng.maybe(["prompts", "bypass", "unknown"]),
                machine: rng.maybe(["local", "vm", "lab"]),
                nickname: rng.maybe(NICKNAMES),
                after: earlier.as_deref().into_iter().collect(),
                files,
                ..rng.delegation()
            }),
        };
        self.attempt(rng, from, call).map(drop)
    }

    fn speaks_in_exchange(&mut self, rng: &mut SeededRng) -> Option<()> {
        let Exchange { id, asker, worker, questions, .. } = self.some_exchange(rng)?;
        let ask = &rng.among(questions.iter()).map_or(String::new(), |it| it.id.to_string());
        let (id, text, files) = (&id.to_string(), &format!("text {}", rng.below(16)), rng.files());
        let (exchange, aside) = (Some(&**id).filter(|_| !rng.one_in(4)), rng.maybe([&**text]));
        let verdict = rng.of([Verdict::Accepted, Verdict::Rejected]);
        let (from, call) = match rng.below(16) {
            0..3 => (worker, Call::Ask { question: text, exchange, timeout: DEFAULT_TIMEOUT }),
            3..5 => (worker, Call::Report { text, exchange }),
            5..8 => (
                worker,
                Call::Deliver { summary: text, files, exchange, checkout: None, commit: None },
            ),
            8..11 => (asker, tool::answer(ask, text)),
            11..13 => (asker, Call::Steer { exchange: id, text, files }),
            13 => (asker, Call::Close { exchange: id, verdict, note: aside }),
            14 if rng.one_in(2) => (asker, Call::Cancel { exchange: id, reason: aside }),
            _ if rng.one_in(4) => {
                (rng.of([asker, worker]), [tool::merge, tool::review][rng.below(2)](exchange))
            }
            _ => (rng.of([asker, worker]), tool::wait(Some(id))),
        };
        let from = if rng.one_in(12) { self.some_session(rng)? } else { from };
        self.attempt(rng, from, call).map(drop)
    }

    fn listens(&mut self, rng: &mut SeededRng) -> Option<()> {
        let unread = self.some_message(rng, |it| it.state == MessageState::Unread);
        let from = unread.and_then(|it| it.to.session()).or_else(|| self.some_session(rng))?;
        let call = match rng.below(16) {
            0 => Call::ListPeers { query: None, missing: None },
            1 => {
                if rng.one_in(2) {
                    Call::ListDelegations
                } else {
                    Call::Status
                }
            }
            2 => Call::ReadInbox { exchange: None, history: true },
            3 => Call::Read([self.some_message(rng, |_| true)?.id].into()),
            4 => Call::Unread([self.some_message(rng, |_| true)?.id].into()),
            5..9 => tool::wait(None),
            _ => tool::read_inbox(),
        };
        let handle = self.attempt(rng, from, call)?;
        if matches!(self.reply(handle)?, Reply::Inbox(..)) && !rng.one_in(6) {
            self.take(handle);
        }
        Some(())
    }

    fn abandons_call(&mut self, rng: &mut SeededRng) -> Option<()> {
        let CallHandle { machine, caller, id } = *rng.among(self.waiting.iter())?;
        let inputs = [Input::Abandon(machine, caller, id), Input::Closed(machine, caller, id.link)];
        self.input(rng.of(inputs)).ok().map(drop)
    }

    fn finish_job(&mut self, rng: &mut SeededRng) -> Option<()> {
        let undecided = |it: &Envelope| it.state.is_pending() || it.awaits_late_decision();
        let envelope = self.some_message(rng, undecided)?;
        let (to, id) = (envelope.to.session()?, envelope.id);
        let call = &tool::delegate("again");
        let input = match envelope.state {
            MessageState::Withheld | MessageState::Expired if rng.one_in(4) => Input::Deny(id),
            MessageState::Withheld | MessageState::Expired => {
                Input::ApproveLate { message: id, call, always: rng.one_in(4) }
            }
            _ if rng.one_in(10) => Input::Failed(to, id, Code::NoSpace),
            MessageState::Screening => Input::Screened(to, id, rng.screening_result()),
            MessageState::Held if rng.one_in(4) => Input::Deny(id),
            MessageState::Held => Input::Approve { message: id, always: rng.one_in(4) },
            _ => Input::Copied(to, id),
        };
        self.input(input).ok().map(drop)
    }

    fn guest_reports(&mut self, rng: &mut SeededRng) -> Option<()> {
        let id = self.some_session(rng)?;
        let (own, launch) = (self.session(id).machine, self.session(id).launches);
        let machine = if rng.one_in(20) { rng.machine() } else { own };
        let presence = Presence {
            activity: rng.of([Activity::Idle, Activity::Idle, Activity::Busy, Activity::Dialog]),
            obstacle: rng.maybe([Obstacle::Draft]),
            class: rng.maybe([Class::Prompts, Class::Prompts, Class::Bypass]),
            shim: !rng.one_in(8),
            access: rng.maybe([Access::ReadOnly, Access::Prompts, Access::Bypass]),
            outdated: rng.one_in(20),
            halt: rng.maybe([Halt::Interrupted, Halt::UsageLimit]),
            resets: rng.one_in(6).then(|| self.now + Span::minutes(2)),
        };
        let token = rng.below(3) as u64;
        let prompt = OpenPrompt {
            token,
            waited: Span::ZERO,
            answerable: !rng.one_in(4),
            tool: "Bash",
            detail: "ls",
        };
        let report = match rng.below(17) {
            14 => Report::PromptOpened(prompt),
            15 => Report::PromptClosed(token),
            16 => Report::Prompted,
            0 => Report::Placed {
                folder: "/src/api",
                branch: None,
                left_behind: false,
                setup_skipped: false,
                warning: None,
            },
            1 => Report::Conversation(rng.of(CONVERSATIONS)),
            2 => Report::TurnEnded,
            3..6 => Report::Noticed(self.owed_notice(id)?),
            6..8 => Report::Ended {
                launch: launch.saturating_sub(rng.one_in(8).into()),
                ending: rng.of([Ending::Lost, Ending::Exited(""), Ending::NotStarted("no agent")]),
            },
            _ => Report::Alive { launch, presence },
        };
        let machine = self.online(rng, machine)?;
        self.input(Input::Report(machine, id, report)).ok().map(drop)
    }

    fn link_changes(&mut self, rng: &mut SeededRng) -> Option<()> {
        let machine = rng.machine();
        match rng.below(8) {
            0 => self.crash(),
            1 => self.apply(Input::Disconnected(machine)),
            2 => self.apply(Input::Connected(machine)),
            3 | 4 => self.apply(Input::Synced(machine)),
            5 => self.apply(Input::StartFailed(VM, "no such domain")),
            _ => self.connect(machine),
        }
        Some(())
    }

    fn operator_acts(&mut self, rng: &mut SeededRng) -> Option<()> {
        let input = match (rng.below(14), self.some_session(rng)) {
            (0..3, _) | (_, None) => Input::Run(rng.opening()),
            (3, _) => Input::Join(rng.opening(), rng.maybe(CONVERSATIONS)),
            (4, Some(id)) => Input::Name(id, rng.maybe(NICKNAMES)),
            (5, Some(id)) => Input::Resume(id),
            (6 | 7, Some(id)) => Input::Archive(id),
            (8, _) => Input::Restore(*rng.among(self.store.records.sessions.keys())?),
            (9, Some(id)) => Input::Project(rng.machine(), id, rng.policy()),
            (12, Some(id)) => Input::AnswerPrompt {
                prompt: self.broker().prompts(id).first()?.id,
                allow: rng.one_in(2),
            },
            (13, Some(id)) => rng.of([Input::FinishedUnwatched(id), Input::Seen(id)]),
            (_, Some(id)) => Input::Set(id, rng.policy()),
        };
        let before = self.store.records.clone();
        if let Err(refusal) = self.input(input) {
            assert_eq!(before, self.store.records, "refused with {refusal:?}, yet changed");
        }
        Some(())
    }

    fn settings_change(&mut self, rng: &mut SeededRng) -> Option<()> {
        let tight = Brakes { burst: 2, ping_pong: 2, max_delegates: 2, ..Brakes::default() };
        match rng.below(8) {
            0 | 1 => self.config.user = rng.policy(),
            2 => self.config.user = Policy::UNSET,
            3 | 4 => self.config.brakes = rng.of([tight, Brakes::default()]),
            5 if rng.one_in(4) => self.machines.retain(|it| it.id != LAB),
            _ => {
                let only = rng.one_in(2).then(|| [rng.machine()].into_iter().collect());
                rng.among(self.machines.iter_mut())?.reach = only.map_or(Reach::All, Reach::Only);
            }
        }
        self.configure();
        Some(())
    }

    fn time_passes(&mut self, rng: &mut SeededRng) -> Option<()> {
        match rng.below(16) {
            0 => self.pass(DAY),
            _ => self.pass(Span::seconds(rng.of([1, 5, 20, 60, 200, 600]))),
        }
        Some(())
    }

    /// Completes all screening and copying, and lets every blocked call time out.
    pub fn finish_all_work(&mut self) {
        let is_in_progress = |it: &&Envelope| {
            let waits = (it.kind, it.state) == (Kind::Brief, MessageState::Ready);
            it.state.is_pending() && it.state != MessageState::Held && !waits
        };
        while let Some(&Envelope { id, to: Party::Session(to), .. }) =
            { self.broker().envelopes().filter(is_in_progress).min_by_key(|it| it.id) }
        {
            let before = self.store.effects.len();
            self.apply(Input::Screened(to, id, ScreeningResult::default()));
            self.apply(Input::Copied(to, id));
            assert!(self.store.effects.len() > before, "{id} is stuck");
        }
        self.pass(Span::minutes(10));
    }
}
