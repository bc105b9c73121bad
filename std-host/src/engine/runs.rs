//! The operator's `run` and `resume`, which are answered once the agent runs.

use recado_core::{Code, Input, Life, MachineId, Opening, Refusal, SessionId, check_title};
use recado_shim::guest::Place;
use serde_json::{Value, json};

use super::Engine;
use super::actions::Action;
use super::commands::Met;
use super::event::Responder;
use crate::operator::{Failure, Run};
use crate::store::{self, Dossier};

/// A `run` or a `resume` whose agent is not running yet.
pub struct Launching {
    session: SessionId,
    /// The environment of a `run`, which is never stored.
    environment: Option<Vec<(String, String)>>,
    pub responder: Responder,
}

impl Engine<'_> {
    pub(super) fn run(&mut self, run: &Run, responder: &Responder) -> Met<()> {
        let settings = self.ledger.settings.clone();
        let profile = settings.agent(&run.agent).ok_or(Refusal::UnknownAgent);
        let (agent, profile) = self.granted(Some(&run.agent), profile)?;
        let machine = run
            .machine
            .as_deref()
            .map_or(Ok(MachineId::LOCAL), |name| self.broker.machine_named(name));
        let machine = self.granted(run.machine.as_deref(), machine)?;
        self.granted(None, run.title.as_deref().map_or(Ok(()), check_title))?;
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

    pub(super) fn resume(&mut self, address: &str, responder: &Responder) -> Met<()> {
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
    pub(super) fn resume_lost(&mut self) -> Met<Value> {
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

    /// The variables that a session's `run` came with, while that waits.
    pub(super) fn environment(&self, session: SessionId) -> Vec<(String, String)> {
        let launching = self.waiting.launches.iter().find(|it| it.session == session);
        launching.and_then(|it| it.environment.clone()).unwrap_or_default()
    }

    /// Answers for the sessions that are starting no longer.
    pub(super) fn answer_launched(&mut self) -> store::Result<()> {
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
        Ok(())
    }
}
