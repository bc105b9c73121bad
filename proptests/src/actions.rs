//! One-line helpers for what agents, guests and the operator do. They panic if the broker refuses.

use recado_core::wire::{Caller, Ending, Order, Report, Request};
use recado_core::{
    Access, Activity, Call, CallId, Effect, Envelope, Exchange, Input, Life, MachineId, Mail,
    MessageId, Need, NewSession, Notice, Presence, Progress, Refusal, Reply, ScreeningResult,
    Session, SessionId, Span, Status,
};

use crate::{CallHandle, LOCAL, TestHost, tool};

/// Guests and the operator.
impl TestHost {
    /// Gives an input that must not be refused.
    #[track_caller]
    pub fn apply(&mut self, input: Input<'_>) {
        self.input(input).expect("the input is taken");
    }

    /// Connects a machine's guest, which reports every running session as idle.
    pub fn connect(&mut self, machine: MachineId) {
        self.apply(Input::Connected(machine));
        let running = |it: &&Session| it.machine == machine && it.life == Life::Running;
        for id in Vec::from_iter(self.broker().sessions().filter(running).map(|it| it.id)) {
            self.set_activity(id, Activity::Idle);
        }
        self.apply(Input::Synced(machine));
    }

    /// Starts a local session with this nickname, which comes up idle.
    pub fn run(&mut self, nickname: &str) -> SessionId {
        self.run_in(LOCAL, "/home/me/project", Some(nickname))
    }

    pub fn run_in(
        &mut self,
        machine: MachineId,
        folder: &str,
        nickname: Option<&str>,
    ) -> SessionId {
        let opening = NewSession { machine, folder, nickname, access: Access::Prompts };
        let id = self.input(Input::Run(opening)).expect("it may run").expect("its id");
        self.set_activity(id, Activity::Idle);
        id
    }

    /// Has a session's guest send a report about it.
    pub fn report(&mut self, id: SessionId, report: Report<'_>) {
        self.apply(Input::Report(self.session(id).machine, id, report));
    }

    pub fn set_presence(&mut self, id: SessionId, presence: Presence) {
        self.report(id, Report::Alive { launch: self.session(id).launches, presence });
    }

    pub fn set_activity(&mut self, id: SessionId, activity: Activity) {
        self.set_presence(id, Presence { activity, shim: true, ..Presence::default() });
    }

    pub fn ends(&mut self, id: SessionId, ending: Ending<'_>) {
        self.report(id, Report::Ended { launch: self.session(id).launches, ending });
    }

    /// The notice that a session is owed, according to the last order to its guest.
    pub fn owed_notice(&self, id: SessionId) -> Option<Notice> {
        self.store.effects.iter().rev().find_map(|effect| match *effect {
            Effect::Order(_, session, Order::Notice(notice))
            | Effect::Launch { session, notice, .. }
                if session == id =>
            {
                Some(notice.filter(|it| it.number > self.session(id).notices))
            }
            _ => None,
        })?
    }

    /// Has the guest give the notice that is owed. Returns `false` if none is.
    pub fn notice(&mut self, id: SessionId) -> bool {
        self.owed_notice(id).map(|notice| self.report(id, Report::Noticed(notice))).is_some()
    }

    /// The number of effects so far for which `fits` returns `true`.
    pub fn count(&self, fits: impl Fn(&Effect<'_>) -> bool) -> usize {
        self.store.effects.iter().filter(|effect| fits(effect)).count()
    }

    /// The messages that the world was asked to screen, in order.
    pub fn screenings(&self) -> Vec<Envelope> {
        let asked =
            |effect: &Effect<'_>| if let Effect::Screen(it) = *effect { Some(it) } else { None };
        self.store.effects.iter().filter_map(asked).collect()
    }

    pub fn screened(&mut self, envelope: Envelope, flagged: bool) {
        let to = envelope.to.session().expect("only mail to a session is screened");
        self.apply(Input::Screened(
            to,
            envelope.id,
            ScreeningResult { flagged, ..ScreeningResult::default() },
        ));
    }

    /// A session as it is stored, archived or not.
    pub fn session(&self, id: SessionId) -> &Session {
        &self.store.records.sessions[&id]
    }

    /// An exchange as it is stored, finished or not.
    pub fn exchange(&self, id: &str) -> &Exchange {
        &self.store.records.exchanges[&id.parse().expect("an id")]
    }

    pub fn status(&self, exchange: &str) -> Status {
        self.exchange(exchange).status()
    }

    pub fn needs(&self, id: SessionId) -> Vec<Need> {
        self.broker().needs(id).collect()
    }
}

/// Agents.
impl TestHost {
    /// Allocates the id of a new call.
    pub fn handle(&mut self, machine: MachineId, caller: Caller) -> CallHandle {
        self.calls += 1;
        CallHandle { machine, caller, id: CallId { link: 1, number: self.calls } }
    }

    pub fn call_as(&mut self, machine: MachineId, caller: Caller, call: Call<'_>) -> CallHandle {
        let handle = self.handle(machine, caller);
        let request = Request { number: handle.id.number, again: false, waited: Span::ZERO, call };
        self.send_call(handle, &request, false);
        handle
    }

    pub fn call(&mut self, from: SessionId, call: Call<'_>) -> CallHandle {
        self.call_as(self.session(from).machine, Caller::Session(from), call)
    }

    /// Repeats a call, as a shim does after it has waited this long.
    pub fn repeat(&mut self, handle: CallHandle, call: Call<'_>, waited: Span) {
        self.send_call(
            handle,
            &Request { number: handle.id.number, again: true, waited, call },
            false,
        );
    }

    /// Makes a call that must be accepted, whether or not it then blocks.
    #[track_caller]
    pub fn call_ok(&mut self, from: SessionId, call: Call<'_>) -> CallHandle {
        let handle = self.call(from, call);
        let reply = self.reply(handle);
        assert!(!matches!(reply, Some(Reply::Refused(_))), "{reply:?}");
        handle
    }

    /// Makes a call that must be refused.
    #[track_caller]
    pub fn refused(&mut self, from: SessionId, call: Call<'_>) -> Refusal {
        let handle = self.call(from, call);
        match self.reply(handle) {
            Some(Reply::Refused(refusal)) => *refusal,
            other => panic!("not refused: {other:?}"),
        }
    }

    /// How far a send had come when it was answered.
    pub fn progress(&self, handle: CallHandle) -> Option<Progress> {
        if let Reply::Sent { progress, .. } = self.reply(handle)? { Some(*progress) } else { None }
    }

    /// The mail in a call's result.
    #[track_caller]
    pub fn mail(&self, handle: CallHandle) -> &Mail {
        match self.reply(handle) {
            Some(Reply::Inbox(_, mail) | Reply::Sent { mail, .. }) => mail,
            other => panic!("no mail: {other:?}"),
        }
    }

    /// Confirms a call's result as read, and returns the messages that the agent saw.
    #[track_caller]
    pub fn take(&mut self, handle: CallHandle) -> Vec<String> {
        let messages = self.mail(handle).messages.clone();
        self.call_as(handle.machine, handle.caller, Call::Read(messages.clone()));
        messages.iter().map(|&id| self.store.quote(id)).collect()
    }

    /// Has an agent read its inbox.
    pub fn read(&mut self, id: SessionId) -> Vec<String> {
        let handle = self.call_ok(id, tool::read_inbox());
        self.take(handle)
    }

    /// The messages that an agent would get if it read its inbox.
    pub fn unread(&self, id: SessionId) -> Vec<String> {
        self.broker().unread(id).map(|it| self.store.quote(it.id)).collect()
    }

    /// The id of the newest message.
    pub fn last_message(&self) -> MessageId {
        *self.store.records.envelopes.keys().last().expect("a message")
    }

    /// Opens an exchange, and abandons the call. Returns the exchange's id and its worker.
    #[track_caller]
    pub fn open(&mut self, asker: SessionId, call: Call<'_>) -> (String, SessionId) {
        let CallHandle { machine, caller, id } = self.call_ok(asker, call);
        self.apply(Input::Abandon(machine, caller, id));
        let exchange = self.store.records.exchanges.values().last().expect("an exchange");
        (exchange.id.to_string(), exchange.worker)
    }

    /// Opens an exchange, and has its worker read the opening and become busy.
    #[track_caller]
    pub fn open_and_read(&mut self, asker: SessionId, call: Call<'_>) -> (String, SessionId) {
        let (exchange, worker) = self.open(asker, call);
        self.set_activity(worker, Activity::Busy);
        self.read(worker);
        (exchange, worker)
    }
}
