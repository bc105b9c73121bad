//! The operator's `resume`. It is answered once each of its agents is up or has failed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use recado_api::request::Resume;
use recado_api::{Failure, Shell};
use recado_core::limits::SHIM_TIMEOUT;
use recado_core::wire::{HostToGuest, Order};
use recado_core::{Activity, Code, Input, Life, Session, SessionId, Time};
use recado_profile::Place;
use recado_sys::clock::now;

use super::Engine;
use super::commands::{CommandResult, split_store_error};
use super::responder::Responder;

/// A `resume` that has not been answered yet.
pub struct PendingResume {
    pub sessions: Vec<SessionId>,
    pub shell: Shell,
    pub responder: Responder<Vec<recado_api::Session>>,
    /// Whether it is enough that the process runs, because the operator is about to see its screen.
    attaching: bool,
    /// The sessions whose outdated process has yet to end.
    suspending: BTreeSet<SessionId>,
    /// The sessions that have failed, each with the cause.
    failures: BTreeMap<SessionId, String>,
}

/// How far one session has got with resuming.
enum Progress {
    /// It is still starting, and is given up at this time.
    Pending(Time),
    Up,
    Failed(String),
}

impl Engine<'_> {
    pub(super) fn resume(
        &mut self,
        resume: &Resume,
        responder: Responder<Vec<recado_api::Session>>,
    ) -> CommandResult<()> {
        let is_outdated = |id| self.broker.presence(id).is_some_and(|it| it.outdated);
        let wanted = |it: &&Session| match resume.outdated {
            true => is_outdated(it.id),
            false => matches!(it.life, Life::Lost | Life::NoCredentials),
        };
        let mut sessions: Vec<_> = self.broker.sessions().filter(wanted).map(|it| it.id).collect();
        if let Some(address) = &resume.session {
            sessions = vec![self.resolve(address)?];
        }
        let mut pending = PendingResume {
            sessions: sessions.clone(),
            shell: resume.shell.clone(),
            responder,
            attaching: resume.attaching,
            suspending: BTreeSet::new(),
            failures: BTreeMap::new(),
        };
        for id in sessions {
            if resume.outdated {
                self.suspend(id, &mut pending)?;
                continue;
            }
            let was_over = self.broker.session(id).is_some_and(|it| it.life.is_over());
            let outcome = self.step_broker(Input::Resume(id));
            if resume.session.is_some() {
                self.or_refuse(None, outcome)?;
            } else if outcome.is_err() {
                pending.sessions.retain(|&other| other != id);
            }
            if let Some(folder) = resume.folder.as_ref().filter(|_| was_over) {
                self.world.store.update_session_details(id, |details| {
                    (details.place, details.folder) = (Place::Folder(folder.clone()), None);
                })?;
            }
        }
        // The launches are planned only now, so that they get this command's environment.
        self.pending.resumes.push(pending);
        Ok(self.run_effects(None)?)
    }

    /// Orders a session's process to end, unless its profile has no way to resume it.
    fn suspend(&mut self, id: SessionId, pending: &mut PendingResume) -> recado_store::Result<()> {
        let agent = self.world.store.session_details(id)?.agent;
        let can_resume =
            self.world.settings.agent(&agent).is_some_and(|it| !it.1.resume.is_empty());
        if let Some(machine) = self.broker.machine_of(id.into()).filter(|_| can_resume) {
            self.send_to_guest(machine, &HostToGuest::Order(id, Order::Suspend));
            pending.suspending.insert(id);
        } else {
            let cause =
                format!("{agent} has no `resume` command, so it was left running; start it anew");
            pending.failures.insert(id, cause);
        }
        Ok(())
    }

    /// Records that an agent has exited, for any `resume` that is waiting for it.
    pub(super) fn exited_while_resuming(&mut self, id: SessionId, how: &str) {
        let is_waiting_for_it =
            |it: &&mut PendingResume| it.sessions.contains(&id) && !it.suspending.contains(&id);
        for pending in self.pending.resumes.iter_mut().filter(is_waiting_for_it) {
            pending.failures.entry(id).or_insert_with(|| format!("it exited at once: {how}"));
        }
    }

    /// Advances each pending `resume`, and answers those that are finished.
    pub(super) fn answer_resumes(&mut self) -> recado_store::Result<()> {
        for index in (0..self.pending.resumes.len()).rev() {
            self.resume_suspended(index)?;
            if let Some(response) = self.resume_result(&self.pending.resumes[index])? {
                let responder = self.pending.resumes.remove(index).responder;
                self.after_commit.respond(responder, response);
            }
        }
        Ok(())
    }

    fn resume_suspended(&mut self, index: usize) -> recado_store::Result<()> {
        // A message may already have resumed the session.
        let is_replaced = |&id: &SessionId| {
            let runs = self.broker.session(id).is_some_and(|it| it.life == Life::Running);
            !runs || self.broker.presence(id).is_some_and(|it| !it.outdated)
        };
        let ended: Vec<_> =
            self.pending.resumes[index].suspending.extract_if(.., is_replaced).collect();
        for id in ended {
            if let Err(failure) = split_store_error(self.try_input(Input::Resume(id)))? {
                self.pending.resumes[index].failures.insert(id, failure.message);
            }
        }
        Ok(())
    }

    /// How long until a `resume` gives up on an agent that shows no sign of being up.
    pub(super) fn resume_due_in(&self) -> Option<Duration> {
        let each =
            self.pending.resumes.iter().flat_map(|it| it.sessions.iter().map(move |&id| (it, id)));
        let deadlines = each.filter_map(|(pending, id)| match self.progress(pending, id) {
            Ok(Progress::Pending(deadline)) if deadline != Time::NEVER => Some(deadline),
            _ => None,
        });
        deadlines.min().map(|deadline| (deadline - now()).into())
    }

    fn progress(&self, pending: &PendingResume, id: SessionId) -> recado_store::Result<Progress> {
        if let Some(cause) = pending.failures.get(&id) {
            return Ok(Progress::Failed(cause.clone()));
        }
        let Some(session) = self.broker.session(id) else {
            return Ok(Progress::Failed("it was archived".into()));
        };
        let is_up = self.broker.presence(id).is_some_and(|it| it.activity != Activity::Starting);
        let deadline = session.since + SHIM_TIMEOUT;
        Ok(match session.life {
            Life::Running if pending.suspending.contains(&id) => Progress::Pending(Time::NEVER),
            Life::Running if is_up || pending.attaching => Progress::Up,
            Life::Running if now() < deadline => Progress::Pending(deadline),
            Life::Running => Progress::Failed(format!(
                "it runs, but shows no sign of being up; `recado attach {}` shows its screen",
                session.label()
            )),
            Life::Planned | Life::Starting => Progress::Pending(Time::NEVER),
            _ => {
                let cause = self.world.store.session_details(id)?.not_started;
                Progress::Failed(cause.unwrap_or_else(|| "it was lost as it started".into()))
            }
        })
    }

    /// The result of a `resume`, or `None` while any of its sessions is still starting.
    fn resume_result(
        &self,
        pending: &PendingResume,
    ) -> recado_store::Result<Option<Result<Vec<recado_api::Session>, Failure>>> {
        let (mut up, mut failures) = (Vec::new(), Vec::new());
        for &id in &pending.sessions {
            match self.progress(pending, id)? {
                Progress::Pending(_) => return Ok(None),
                Progress::Up => up.push(id),
                Progress::Failed(cause) => failures
                    .push(format!("{} was not resumed: {cause}", self.world.store.label(id)?)),
            }
        }
        if failures.is_empty() {
            return split_store_error(up.into_iter().map(|id| self.session_row(id)).collect())
                .map(Some);
        }
        for id in up {
            failures.push(format!("{} was resumed", self.world.store.label(id)?));
        }
        Ok(Some(Err(Failure::new(Code::Unavailable, failures.join("\n")))))
    }
}
