//! The operator's `run`, which is answered once the agent's process runs.

use recado_core::{Code, Input, Life, MachineId, Opening, Refusal, SessionId, check_title};
use recado_shim::guest::Place;

use super::Engine;
use super::actions::Action;
use super::commands::Met;
use super::event::Responder;
use crate::operator::{Failure, Run, Shell};
use crate::store::{self, Dossier};

/// A `run` whose agent is not running yet.
pub struct PendingRun {
    pub session: SessionId,
    pub shell: Shell,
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
            access: profile.access_with(&run.args),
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
            let shell = Shell { env: run.env.clone(), new_credentials: false };
            self.waiting.runs.push(PendingRun { session, shell, responder: responder.clone() });
        }
        Ok(self.take_effects(None)?)
    }

    /// Answers for the sessions that are starting no longer.
    pub(super) fn answer_runs(&mut self) -> store::Result<()> {
        let starting = |it: &PendingRun| {
            self.broker.session(it.session).is_some_and(|it| it.life == Life::Starting)
        };
        let launched: Vec<_> = self.waiting.runs.extract_if(.., |it| !starting(it)).collect();
        for PendingRun { session, responder, .. } in launched {
            let response = match self.ledger.store.dossier(session)?.not_started {
                Some(cause) => {
                    // Its nickname should be free for the next try.
                    self.tell(Input::Archive(session))?;
                    let message = format!("the agent could not be started: {cause}");
                    Err(Failure::new(Code::Unavailable, message))
                }
                None => Ok(self.row(session)?),
            };
            self.actions.push(Action::Respond(responder, response));
        }
        Ok(())
    }
}
