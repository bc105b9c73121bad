//! The operator's commands: what carries each out, and how a refusal is worded.

use recado_core::{Address, Call, Code, Connection, Input, MachineId, Party, Refusal, SessionId};
use serde_json::{Value, json};

use super::Engine;
use super::actions::Action;
use super::event::Responder;
use super::reach::Saved;
use crate::operator::{Command, Failure};
use crate::settings;
use crate::store;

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
            Command::Session { session } => {
                let id = self.resolve(session)?;
                self.row(id)?
            }
            Command::Name { session, nickname } => {
                self.manage(session, |id| Input::Name(id, nickname.as_deref()))?
            }
            Command::Archive { session } => self.archive(session, false)?,
            Command::CheckArchive { session } => self.archive(session, true)?,
            Command::Restore { session } => self.manage(session, Input::Restore)?,
            Command::Resume(resume) => return self.resume(resume, responder).map(|()| None),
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
            Command::Held { all } => self.held(*all)?,
            Command::Undecided => self.count_undecided()?,
            Command::Approve { id, always } => self.approve(id, *always)?,
            Command::Deny { id } => self.deny(id)?,
            Command::Audit => self.view().audit()?,
            Command::Prune => self.prune()?,
            Command::Sweep { machine, before } => {
                return self.sweep(machine, *before, false, responder).map(|()| None);
            }
            Command::CheckSweep { machine, before } => {
                return self.sweep(machine, *before, true, responder).map(|()| None);
            }
            Command::SweepInbox { machine, after, dry_run } => {
                return self.sweep_inbox(machine, *after, *dry_run, responder).map(|()| None);
            }
            Command::CheckPrune { after } => self.check_prune(*after)?,
            Command::Timeline(filter) => return self.timeline(filter, responder).map(|()| None),
            Command::Machines => self.machine_rows(),
            Command::Send { to, text } => {
                let files = Default::default();
                let send =
                    Call::SendMessage { to, text, files, notify_when_idle: false, urgent: false };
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
        let invalid = |cause: String| Failure::new(Code::Invalid, cause);
        if key.trim().eq_ignore_ascii_case("class") {
            let access = value.parse().map_err(|error| invalid(format!("class: {error}")))?;
            self.demand(Input::SetAccess(id, access))?;
            return Ok(
                json!({ "settings": { "class": { "value": access.as_str(), "source": "session" } } }),
            );
        }
        let mut policy = self.broker.session(id).map(|session| session.policy).unwrap_or_default();
        settings::set(&mut policy, key, value).map_err(|mistake| invalid(mistake.to_string()))?;
        self.demand(Input::Set(id, policy))?;
        Ok(json!({ "settings": self.view().settings_of(id.into()) }))
    }

    pub(super) fn resolve(&mut self, address: &str) -> Met<SessionId> {
        let found = self.broker.resolve(Party::Operator, Address::new(address), self.ledger);
        self.granted(Some(address), found)
    }

    pub(super) fn row(&self, id: SessionId) -> store::Result<Value> {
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
