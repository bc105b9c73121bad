//! What agents, guests and the operator do, in a word each. These expect to succeed.

use recado_core::wire::{Caller, Ending, Order, Report, Request};
use recado_core::{
    Access, Activity, Call, CallId, Effect, Envelope, Exchange, Input, Life, MachineId, Mail,
    MessageId, Need, Notice, Opening, Presence, Progress, Refusal, Reply, Screened, Session,
    SessionId, Span, Status,
};

use crate::{LOCAL, Scene, Ticket, tool};

/// Guests and the operator.
impl Scene {
    /// Gives an input that is not to be refused.
    #[track_caller]
    pub fn happen(&mut self, input: Input<'_>) {
        self.input(input).expect("the input is taken");
    }

    /// A machine's guest connects, and finds every running session idle.
    pub fn connect(&mut self, machine: MachineId) {
        self.happen(Input::Connected(machine));
        let running = |it: &&Session| it.machine == machine && it.life == Life::Running;
        for id in Vec::from_iter(self.broker().sessions().filter(running).map(|it| it.id)) {
            self.becomes(id, Activity::Idle);
        }
        self.happen(Input::RollCalled(machine));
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
        let opening = Opening { machine, folder, nickname, access: Access::Prompts };
        let id = self.input(Input::Run(opening)).expect("it may run").expect("its id");
        self.becomes(id, Activity::Idle);
        id
    }

    /// A session's guest has news of it.
    pub fn tell(&mut self, id: SessionId, report: Report<'_>) {
        self.happen(Input::Report(self.session(id).machine, id, report));
    }

    pub fn shows(&mut self, id: SessionId, presence: Presence) {
        self.tell(id, Report::Alive { launch: self.session(id).launches, presence });
    }

    pub fn becomes(&mut self, id: SessionId, activity: Activity) {
        self.shows(id, Presence { activity, shim: true, ..Presence::default() });
    }

    pub fn ends(&mut self, id: SessionId, ending: Ending<'_>) {
        self.tell(id, Report::Ended { launch: self.session(id).launches, ending });
    }

    /// The notice that a session's guest was last told that it is owed.
    pub fn owed(&self, id: SessionId) -> Option<Notice> {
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

    /// The guest gives the notice that is owed. `false` if none is.
    pub fn notice(&mut self, id: SessionId) -> bool {
        self.owed(id).map(|notice| self.tell(id, Report::Noticed(notice))).is_some()
    }

    /// How many effects so far fit.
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
        self.happen(Input::Screened(
            to,
            envelope.id,
            Screened { flagged, hidden_path: false, secret: false },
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
impl Scene {
    /// Names a new call.
    pub fn ticket(&mut self, machine: MachineId, caller: Caller) -> Ticket {
        self.calls += 1;
        Ticket { machine, caller, id: CallId { link: 1, number: self.calls } }
    }

    pub fn call_as(&mut self, machine: MachineId, caller: Caller, call: Call<'_>) -> Ticket {
        let ticket = self.ticket(machine, caller);
        let request = Request { number: ticket.id.number, again: false, waited: Span::ZERO, call };
        self.carry(ticket, &request, false);
        ticket
    }

    pub fn call(&mut self, from: SessionId, call: Call<'_>) -> Ticket {
        self.call_as(self.session(from).machine, Caller::Session(from), call)
    }

    /// A shim sends a call again, having waited so long.
    pub fn repeat(&mut self, ticket: Ticket, call: Call<'_>, waited: Span) {
        self.carry(ticket, &Request { number: ticket.id.number, again: true, waited, call }, false);
    }

    /// Makes a call that is to be accepted, whether or not it then blocks.
    #[track_caller]
    pub fn does(&mut self, from: SessionId, call: Call<'_>) -> Ticket {
        let ticket = self.call(from, call);
        let reply = self.reply(ticket);
        assert!(!matches!(reply, Some(Reply::Refused(_))), "{reply:?}");
        ticket
    }

    /// Makes a call that is to be refused.
    #[track_caller]
    pub fn refused(&mut self, from: SessionId, call: Call<'_>) -> Refusal {
        let ticket = self.call(from, call);
        match self.reply(ticket) {
            Some(Reply::Refused(refusal)) => *refusal,
            other => panic!("not refused: {other:?}"),
        }
    }

    /// How far a send had come when it was answered.
    pub fn progress(&self, ticket: Ticket) -> Option<Progress> {
        if let Reply::Sent { progress, .. } = self.reply(ticket)? { Some(*progress) } else { None }
    }

    /// The mail in a call's result.
    #[track_caller]
    pub fn mail(&self, ticket: Ticket) -> &Mail {
        match self.reply(ticket) {
            Some(Reply::Inbox(_, mail) | Reply::Sent { mail, .. }) => mail,
            other => panic!("no mail: {other:?}"),
        }
    }

    /// A call's result reaches its agent, and its shim says so. Gives what the agent saw.
    #[track_caller]
    pub fn take(&mut self, ticket: Ticket) -> Vec<String> {
        let messages = self.mail(ticket).messages.clone();
        self.call_as(ticket.machine, ticket.caller, Call::Read(messages.clone()));
        messages.iter().map(|&id| self.store.quote(id)).collect()
    }

    /// An agent reads its inbox.
    pub fn read(&mut self, id: SessionId) -> Vec<String> {
        let ticket = self.does(id, tool::read_inbox());
        self.take(ticket)
    }

    /// What an agent would find if it read.
    pub fn unread(&self, id: SessionId) -> Vec<String> {
        self.broker().unread(id).map(|it| self.store.quote(it.id)).collect()
    }

    /// The id of the newest message.
    pub fn last_message(&self) -> MessageId {
        *self.store.records.envelopes.keys().last().expect("a message")
    }

    /// Opens an exchange, and stops waiting for it. Gives its id and its worker.
    #[track_caller]
    pub fn open(&mut self, asker: SessionId, call: Call<'_>) -> (String, SessionId) {
        let Ticket { machine, caller, id } = self.does(asker, call);
        self.happen(Input::Abandon(machine, caller, id));
        let exchange = self.store.records.exchanges.values().last().expect("an exchange");
        (exchange.id.to_string(), exchange.worker)
    }

    /// Opens an exchange, whose worker reads it and sets to work.
    #[track_caller]
    pub fn engage(&mut self, asker: SessionId, call: Call<'_>) -> (String, SessionId) {
        let (exchange, worker) = self.open(asker, call);
        self.becomes(worker, Activity::Busy);
        self.read(worker);
        (exchange, worker)
    }
}
