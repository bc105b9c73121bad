//! The operator's `run`. It is answered once the agent's process runs. An agent that might refuse
//! Recado's MCP server gets a few seconds more, so that the operator hears of a refusal.

use std::time::Duration;

use recado_api::request::Run;
use recado_api::{Failure, Session, Shell};
use recado_core::{
    Activity, Code, Input, Life, ModelChoice, NewSession, Refusal, SessionId, Span, Time,
    check_title,
};
use recado_ipc::requests::StartPoint;
use recado_profile::Place;
use recado_store::{ModelDetails, SessionDetails};
use recado_sys::clock::now;

use super::Engine;
use super::commands::{CommandResult, split_store_error};
use super::launch::branch_name;
use super::responder::Responder;

/// How long to wait for an agent whose process runs to show that it is up.
const START_TIMEOUT: Span = Span::seconds(10);

/// A `run` that has not been answered yet.
pub struct PendingRun {
    pub session: SessionId,
    pub shell: Shell,
    pub responder: Responder<Session>,
    /// Whether the agent might refuse Recado's server, so that a running process is not enough.
    may_refuse: bool,
    /// How the agent failed before it was up.
    failure: Option<String>,
}

/// Where the operator's session works.
fn place(run: &Run, session: SessionId) -> Place {
    match run.folder.clone() {
        Some(source) if run.worktree => Place::Worktree {
            source,
            branch: branch_name(
                run.title.as_ref().or(run.nickname.as_ref()).unwrap_or(&run.agent),
                session,
            ),
            start: run.base.clone().map_or(StartPoint::Head, StartPoint::Revision),
            required: true,
        },
        Some(folder) => Place::Folder(folder),
        None => Place::Fresh,
    }
}

impl Engine<'_> {
    pub(super) fn run(&mut self, run: &Run, responder: Responder<Session>) -> CommandResult<()> {
        let settings = self.world.settings.clone();
        let profile = settings.agent(&run.agent).ok_or(Refusal::UnknownAgent);
        let (agent, profile) = self.or_refuse(Some(&run.agent), profile)?;
        let machine = self.machine_or_local(run.machine.as_deref())?;
        self.or_refuse(None, run.title.as_deref().map_or(Ok(()), check_title))?;
        if let Some(cause) = run.prompt.as_ref().and_then(|_| profile.drops_prompt(&run.args)) {
            let message = format!("{agent} would not get --prompt: {cause}");
            return Err(Failure::new(Code::Invalid, message).into());
        }
        let choice = ModelChoice { model: run.model.as_deref(), effort: run.effort.as_deref() };
        let is_taken =
            choice.check_taken(profile.takes_model(&run.args), profile.takes_effort(&run.args));
        self.or_refuse(None, choice.check().and(is_taken))?;
        let args = match &run.mode {
            Some(mode) => profile.arguments_for_mode(mode, &run.args).map_err(|cause| {
                Failure::new(Code::Invalid, format!("{agent} was not started: {cause}"))
            })?,
            None => run.args.clone(),
        };
        if run.worktree && run.folder.is_none() {
            return Err(Failure::new(
                Code::Invalid,
                "--worktree on another machine needs --dir, to name a repository there",
            )
            .into());
        }
        let folder = run.folder.as_ref().map_or(agent.into(), |folder| folder.to_string_lossy());
        let opened = self.step_broker(Input::Run(NewSession {
            machine,
            folder: &folder,
            nickname: run.nickname.as_deref(),
            access: profile.access_with(&args),
        }));
        if let Some(session) = self.or_refuse(None, opened)? {
            let details = SessionDetails {
                agent: agent.clone(),
                title: run.title.clone(),
                place: place(run, session),
                prompt: run.prompt.clone(),
                args,
                model: ModelDetails::new(choice.or(profile.default_choice())),
                ..SessionDetails::default()
            };
            self.world.store.update_session_details(session, |blank| *blank = details)?;
            let shell = Shell { env: run.env.clone(), new_credentials: false };
            let may_refuse = !profile.refusals.is_empty();
            self.pending.runs.push(PendingRun {
                session,
                shell,
                responder,
                may_refuse,
                failure: None,
            });
        }
        Ok(self.run_effects(None)?)
    }

    /// Records that an agent has exited, for a `run` that is waiting for it.
    pub(super) fn exited_while_starting(&mut self, id: SessionId, how: &str) {
        let has_failed = !how.starts_with("exit status 0");
        for run in self.pending.runs.iter_mut().filter(|it| it.session == id && it.may_refuse) {
            run.failure = has_failed.then(|| how.to_owned());
        }
    }

    /// Until when a `run` keeps waiting, or `None` if it can be answered now.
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
            self.pending.runs.iter().map(|run| self.run_deadline(run).unwrap_or_else(now));
        deadlines.filter(|&deadline| deadline != Time::NEVER).min().map(|it| (it - now()).into())
    }

    /// Answers each `run` whose session has finished starting.
    pub(super) fn answer_runs(&mut self) -> recado_store::Result<()> {
        while let Some(index) =
            self.pending.runs.iter().position(|it| self.run_deadline(it).is_none())
        {
            let PendingRun { session, responder, failure, .. } = self.pending.runs.remove(index);
            let response = match self.world.store.session_details(session)?.not_started.or(failure)
            {
                Some(cause) => {
                    // Archive the session, so that its nickname is free for the next attempt.
                    self.apply_input(Input::Archive(session))?;
                    let message = format!("the agent could not be started: {cause}");
                    Err(Failure::new(Code::Unavailable, message))
                }
                None => {
                    let SessionDetails { branch, work, .. } =
                        self.world.store.session_details(session)?;
                    split_store_error(self.session_row(session))?.map(|row| Session {
                        branch,
                        warning: work.warning,
                        ..row
                    })
                }
            };
            self.after_commit.respond(responder, response);
        }
        Ok(())
    }
}
