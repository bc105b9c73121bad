//! The operator's commands, as inputs to the broker and questions to the store.

use std::collections::HashMap;

use recado_core::limits::TITLE_CHARS;
use recado_core::wire::{Caller, Request};
use recado_core::{
    Address, Call, CallId, Code, Connection, Incoming, Input, Life, MachineId, Opening, Party,
    Refusal, Screened, SessionId, Span,
};
use recado_shim::guest::Place;
use serde_json::{Value, json};

use super::actions::Action;
use super::event::Responder;
use super::feed::Feed;
use super::glances::Glances;
use super::reach::Saved;
use super::sweep::Sweeps;
use super::{Engine, launch};
use crate::operator::{Command, Failure, Run};
use crate::settings;
use crate::store::{self, Dossier, Query};
use crate::wording::Outcome;

/// Finished exchanges, and messages of a session, that the operator sees listed.
const LISTED: u32 = 1000;

/// Commands that are answered later than the step that brought them.
#[derive(Default)]
pub struct Waiting {
    /// Those that were made as calls of the operator's.
    calls: HashMap<CallId, Responder>,
    calls_made: u32,
    launches: Vec<Launching>,
    /// Those that wait for a timeline row.
    pub followers: Vec<(Query, Responder)>,
    pub sweeps: Sweeps,
    pub feed: Feed,
    pub glances: Glances,
    pub reaches: Vec<Saved>,
}

/// A `run` or a `resume` whose agent is not running yet.
struct Launching {
    session: SessionId,
    /// The environment of a `run`, which is never stored.
    environment: Option<Vec<(String, String)>>,
    responder: Responder,
}

impl Waiting {
    pub fn take_call(&mut self, from: Party, id: CallId) -> Option<Responder> {
        (from == Party::Operator).then(|| self.calls.remove(&id)).flatten()
    }

    pub fn environment(&self, session: SessionId) -> Vec<(String, String)> {
        let launching = self.launches.iter().find(|launching| launching.session == session);
        launching.and_then(|launching| launching.environment.clone()).unwrap_or_default()
    }
}

/// Why a command gives no result.
pub(super) enum Unmet {
    /// It cannot be done.
    Failure(Failure),
    /// The store has failed, which ends the transaction.
    Store(store::Error),
}

impl From<store::Error> for Unmet {
    fn from(error: store::Error) -> Self {
        Self::Store(error)
    }
}

impl From<Failure> for Unmet {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

pub(super) type Met<T> = Result<T, Unmet>;

impl Engine<'_> {
    pub(super) fn command(
        &mut self,
        command: &Command,
        responder: &Responder,
    ) -> store::Result<()> {
        let response = match self.carry_out(command, responder) {
            Ok(Some(result)) => Ok(result),
            Ok(None) => return Ok(()),
            Err(Unmet::Failure(failure)) => Err(failure),
            Err(Unmet::Store(error)) => return Err(error),
        };
        self.actions.push(Action::Respond(responder.clone(), response));
        // A lookup that failed must not pass for one that found nothing.
        self.take_effects(None)
    }

    /// Gives the command's result, or `None` if `responder` has been put aside to get it later.
    fn carry_out(&mut self, command: &Command, responder: &Responder) -> Met<Option<Value>> {
        let result = match command {
            Command::Ping | Command::Stop | Command::ReloadScanner => json!({
                "version": env!("CARGO_PKG_VERSION"),
                "pid": std::process::id(),
                "guest": self.broker.connection(MachineId::LOCAL) == Connection::Connected,
                "problems": self.ledger.settings.problems,
                "full": self.ledger.store.is_full(),
                "scanner": self.ledger.scanner.state(),
            }),
            Command::Run(run) => return self.run(run, responder).map(|()| None),
            Command::Sessions { all } => self.sessions(*all)?,
            Command::Session { session } => self.manage(session, |_| Input::Tick)?,
            Command::Name { session, nickname } => {
                self.manage(session, |id| Input::Name(id, nickname.as_deref()))?
            }
            Command::Archive { session } => self.manage(session, Input::Archive)?,
            Command::Restore { session } => self.manage(session, Input::Restore)?,
            Command::Resume { session: Some(session) } => {
                return self.resume(session, responder).map(|()| None);
            }
            Command::Resume { session: None } => self.resume_lost()?,
            Command::Set { session, key, value } => self.set(session, key, value)?,
            Command::Delegations { session } => self.delegations(session.as_deref())?,
            Command::Show { id } => self.show(id)?,
            Command::Cancel { id, reason } => {
                return self
                    .call(Call::Cancel { exchange: id, reason: reason.as_deref() }, responder)
                    .map(|()| None);
            }
            Command::Answer { ask, text } => {
                return self.call(Call::Answer { ask, text }, responder).map(|()| None);
            }
            Command::Held => {
                let mut held: Vec<_> = self.broker.held().collect();
                held.sort_by_key(|envelope| envelope.id);
                held.into_iter()
                    .map(|envelope| self.view().held(envelope))
                    .collect::<Result<_, _>>()?
            }
            Command::Approve { id, always } => self.approve(id, *always)?,
            Command::Deny { id } => self.deny(id)?,
            Command::Audit => self.view().audit()?,
            Command::Prune => self.prune()?,
            Command::Sweep { machine, before } => {
                return self.sweep(machine, *before, responder).map(|()| None);
            }
            Command::Timeline(filter) => return self.timeline(filter, responder).map(|()| None),
            Command::Machines => self.machine_rows(),
            Command::Send { to, text } => {
                let files = Default::default();
                let send = Call::SendMessage { to, text, files, notify_when_idle: false };
                return self.call(send, responder).map(|()| None);
            }
            Command::CheckName { session, nickname } => {
                let id = self.resolve(session)?;
                let name = self.granted(None, self.broker.check_nickname(id, nickname))?;
                json!({ "nickname": name.as_str() })
            }
            Command::Reach { machine, reach } => {
                let (machine, reach) = (machine.clone(), reach.clone());
                self.waiting.reaches.push(Saved { machine, reach, responder: responder.clone() });
                return Ok(None);
            }
            Command::Watch { seen } => {
                self.waiting.feed.watch(*seen, responder);
                return Ok(None);
            }
            Command::Screen { session, .. } => {
                return self.glance(session, responder).map(|()| None);
            }
        };
        Ok(Some(result))
    }

    /// Answers the commands whose time has come.
    pub(super) fn answer_waiting(&mut self) -> store::Result<()> {
        let starting = |it: &Launching| {
            self.broker.session(it.session).is_some_and(|it| it.life == Life::Starting)
        };
        let launched: Vec<_> = self.waiting.launches.extract_if(.., |it| !starting(it)).collect();
        for Launching { session, environment, responder } in launched {
            let first = environment.is_some();
            let response = match self.ledger.store.dossier(session)?.not_started {
                Some(cause) => Err(Failure::new(
                    Code::Unavailable,
                    format!("the agent could not be started: {cause}"),
                )),
                None if first => Ok(self.row(session)?),
                None => Ok(json!([self.row(session)?])),
            };
            if first && response.is_err() {
                // Its nickname should be free for the next try.
                self.tell(Input::Archive(session))?;
            }
            self.actions.push(Action::Respond(responder, response));
        }
        self.abandon_sweeps();
        self.abandon_glances();
        self.confirm_reaches();
        self.feed_followers()
    }

    fn run(&mut self, run: &Run, responder: &Responder) -> Met<()> {
        let settings = self.ledger.settings.clone();
        let profile = launch::profile(&settings, &run.agent).ok_or(Refusal::UnknownAgent);
        let (agent, profile) = self.granted(Some(&run.agent), profile)?;
        let machine = run
            .machine
            .as_deref()
            .map_or(Ok(MachineId::LOCAL), |name| self.broker.machine_named(name));
        let machine = self.granted(run.machine.as_deref(), machine)?;
        if run.title.as_ref().is_some_and(|title| title.chars().count() > TITLE_CHARS) {
            return self.granted(None, Err(Refusal::TooLong("title", TITLE_CHARS)));
        }
        if let Some(cause) = run.prompt.as_ref().and_then(|_| profile.drops_prompt(&run.args)) {
            let message = format!("{agent} would not get --prompt: {cause}");
            return Err(Failure::new(Code::Invalid, message).into());
        }
        let folder = run.folder.as_ref().map_or(agent.into(), |folder| folder.to_string_lossy());
        let opened = self.decide(Input::Run(Opening {
            machine,
            folder: &folder,
            nickname: run.nickname.as_deref(),
            class: profile.class,
        }));
        if let Some(session) = self.granted(None, opened)? {
            let dossier = Dossier {
                agent: agent.clone(),
                title: run.title.clone(),
                place: run.folder.clone().map_or(Place::Fresh, Place::Folder),
                prompt: run.prompt.clone(),
                args: run.args.clone(),
                ..Dossier::default()
            };
            self.ledger.store.amend_dossier(session, |blank| *blank = dossier)?;
            let environment =
                Some(if machine == MachineId::LOCAL { run.env.clone() } else { Vec::new() });
            self.waiting.launches.push(Launching {
                session,
                environment,
                responder: responder.clone(),
            });
        }
        Ok(self.take_effects(None)?)
    }

    fn resume(&mut self, address: &str, responder: &Responder) -> Met<()> {
        let session = self.resolve(address)?;
        self.demand(Input::Resume(session))?;
        self.waiting.launches.push(Launching {
            session,
            environment: None,
            responder: responder.clone(),
        });
        Ok(())
    }

    /// Resumes what can be of all that was lost, and gives the rows of those.
    fn resume_lost(&mut self) -> Met<Value> {
        let lost: Vec<_> =
            self.broker.sessions().filter(|it| it.life == Life::Lost).map(|it| it.id).collect();
        let mut rows = Vec::new();
        for session in lost {
            if self.input(Input::Resume(session))?.is_ok() {
                rows.push(self.row(session)?);
            }
        }
        Ok(rows.into())
    }

    fn sessions(&self, all: bool) -> Met<Value> {
        let archived = if all { self.ledger.store.archived_sessions()? } else { Vec::new() };
        let sessions = self.broker.sessions().chain(self.broker.mirrored()).chain(&archived);
        Ok(sessions.map(|session| self.view().session(session)).collect::<Result<_, _>>()?)
    }

    /// Gives the broker an input about one session, and gives that session's row.
    fn manage<'i>(
        &mut self,
        address: &str,
        input: impl FnOnce(SessionId) -> Input<'i>,
    ) -> Met<Value> {
        let id = self.resolve(address)?;
        self.demand(input(id))?;
        Ok(self.row(id)?)
    }

    fn set(&mut self, address: &str, key: &str, value: &str) -> Met<Value> {
        let id = self.resolve(address)?;
        let mut policy = self.broker.session(id).map(|session| session.policy).unwrap_or_default();
        settings::set(&mut policy, key, value)
            .map_err(|mistake| Failure::new(Code::Invalid, mistake.to_string()))?;
        self.demand(Input::Set(id, policy))?;
        Ok(json!({ "settings": self.view().settings_of(id.into()) }))
    }

    fn delegations(&mut self, address: Option<&str>) -> Met<Value> {
        let party = address.map(|address| self.resolve(address)).transpose()?;
        let mut exchanges = self.ledger.store.lately_finished(party, LISTED)?;
        let open = self
            .broker
            .exchanges()
            .filter(|it| party.is_none_or(|id| [it.asker, it.worker].contains(&id)));
        exchanges.extend(open.cloned());
        exchanges.sort_by_key(|exchange| exchange.id);
        let (view, party) = (self.view(), party.map(|id| id.to_string()));
        let mirrored = view.mirrors.exchanges();
        let mirrored = mirrored
            .filter(|it| party.is_none() || [&it.asker.id, &it.worker.id].contains(&&party));
        let rows = exchanges.iter().map(|exchange| view.delegation(exchange));
        Ok(rows
            .chain(mirrored.map(|it| Ok(view.mirrored_delegation(it))))
            .collect::<Result<_, _>>()?)
    }

    /// The messages of an exchange or a session, or one message.
    fn show(&mut self, id: &str) -> Met<Value> {
        let message =
            id.parse().ok().map(|id| self.ledger.store.envelope(id)).transpose()?.flatten();
        let messages = match (message, self.broker.find_exchange(Party::Operator, id, self.ledger))
        {
            (Some(envelope), _) => vec![envelope.id],
            (None, Ok(exchange)) => self.ledger.store.messages_in(exchange.id)?,
            (None, Err(_)) => {
                let session = self.resolve(id)?;
                self.ledger.store.messages_of(session, LISTED)?
            }
        };
        Ok(messages.into_iter().map(|id| self.view().shown(id)).collect::<Result<_, _>>()?)
    }

    /// Makes a call as the operator. Its link is this process's own.
    fn call(&mut self, call: Call<'_>, responder: &Responder) -> Met<()> {
        self.waiting.calls_made = self.waiting.calls_made.wrapping_add(1);
        let id = CallId { link: std::process::id().into(), number: self.waiting.calls_made };
        self.waiting.calls.insert(id, responder.clone());
        self.ledger.verdict = None;
        Ok(self.tell(Input::Call(Incoming {
            machine: MachineId::LOCAL,
            caller: Caller::Operator,
            link: id.link,
            orphaned: false,
            request: &Request { number: id.number, again: false, waited: Span::ZERO, call },
            screened: Some(Screened::default()),
        }))?)
    }

    /// Responds to a command with the result of the call that it was made as.
    pub(super) fn respond_with(&mut self, responder: Responder, outcome: Outcome) {
        let failure =
            outcome.refused.then(|| serde_json::from_value(outcome.result.clone()).ok()).flatten();
        self.actions.push(Action::Respond(responder, failure.map_or(Ok(outcome.result), Err)));
    }

    pub(super) fn resolve(&mut self, address: &str) -> Met<SessionId> {
        let found = self.broker.resolve(Party::Operator, Address::new(address), self.ledger);
        self.granted(Some(address), found)
    }

    fn row(&self, id: SessionId) -> store::Result<Value> {
        self.ledger
            .store
            .session(id)?
            .map_or(Ok(Value::Null), |session| self.view().session(&session))
    }

    pub(super) fn demand(&mut self, input: Input<'_>) -> Met<()> {
        let outcome = self.input(input)?;
        self.granted(None, outcome).map(drop)
    }

    /// Words a refusal, which may be about something that the operator `named`.
    pub(super) fn granted<T>(&self, named: Option<&str>, outcome: Result<T, Refusal>) -> Met<T> {
        outcome.map_err(|refusal| {
            self.view()
                .failure(Party::Operator, named, refusal)
                .map_or_else(Unmet::Store, Unmet::Failure)
        })
    }
}
