//! The operator's `run`, which is answered once the agent's process runs. An agent that may refuse
//! Recado's server gets a few seconds more, so that the operator hears of it.

use std::time::Duration;

use recado_core::{
    Activity, Code, Input, Life, MachineId, Opening, Refusal, SessionId, Span, Time, check_title,
};
use recado_shim::guest::Place;
use recado_shim::os::now;

use super::Engine;
use super::actions::Action;
use super::commands::Met;
use super::event::Responder;
use crate::operator::{Failure, Run, Shell};
use crate::store::{self, Dossier};

/// How long a `run` waits for an agent that runs to show that it is up.
const START_TIMEOUT: Span = Span::seconds(10);

/// A `run` whose agent is not running yet.
pub struct PendingRun {
    pub session: SessionId,
    pub shell: Shell,
    pub responder: Responder,
    /// Whether a running process is not enough.
    may_refuse: bool,
    /// How its agent failed before it was up.
    failure: Option<String>,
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
            let (responder, may_refuse) = (responder.clone(), !profile.refusals.is_empty());
            self.waiting.runs.push(PendingRun {
                session,
                shell,
                responder,
                may_refuse,
                failure: None,
            });
        }
        Ok(self.take_effects(None)?)
    }

    /// Notes how a session's agent exited, for a `run` that waits for it to be up.
    pub(super) fn exited_while_starting(&mut self, id: SessionId, how: &str) {
        let has_failed = !how.starts_with("exit status 0");
        for run in self.waiting.runs.iter_mut().filter(|it| it.session == id && it.may_refuse) {
            run.failure = has_failed.then(|| how.to_owned());
        }
    }

    /// Until when a `run` is waited for. `None` if it can be answered.
    fn run_deadline(&self, run: &PendingRun) -> Option<Time> {
        let session = self.broker.session(run.session)?;
        let presence = self.broker.presence(run.session);
        let is_up = presence.is_some_and(|it| it.shim || it.activity != Activity::Starting);
        match session.life {
            Life::Starting => Some(Time::NEVER),
            Life::Running if run.may_refuse && !is_up => {
                Some(session.since + START_TIMEOUT).filter(|&deadline| now() < deadline)
            }
            _ => None,
        }
    }

    /// How long until a `run` is answered for an agent that shows no sign of being up.
    pub(super) fn run_due_in(&self) -> Option<Duration> {
        let deadlines =
            self.waiting.runs.iter().map(|run| self.run_deadline(run).unwrap_or_else(now));
        deadlines.filter(|&deadline| deadline != Time::NEVER).min().map(|it| (it - now()).into())
    }

    /// Answers for the sessions that are starting no longer.
    pub(super) fn answer_runs(&mut self) -> store::Result<()> {
        while let Some(index) =
            self.waiting.runs.iter().position(|it| self.run_deadline(it).is_none())
        {
            let PendingRun { session, responder, failure, .. } = self.waiting.runs.remove(index);
            let response = match self.ledger.store.dossier(session)?.not_started.or(failure) {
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
