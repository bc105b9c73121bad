//! The operator's `resume`, which is answered once each of its agents is up, or has failed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use recado_core::limits::SHIM_PATIENCE;
use recado_core::wire::{HostToGuest, Order};
use recado_core::{Activity, Code, Input, Life, Session, SessionId, Time};
use recado_shim::guest::Place;
use recado_shim::os::now;

use super::Engine;
use super::actions::Action;
use super::commands::{Met, Unmet};
use super::event::Responder;
use crate::operator::{Failure, Response, Resume, Shell};
use crate::store;

/// A `resume` that has not been answered.
pub struct PendingResume {
    pub sessions: Vec<SessionId>,
    pub shell: Shell,
    pub responder: Responder,
    /// Whether a running process is enough, as for a person who is about to see its screen.
    attaching: bool,
    /// Those whose outdated process has yet to end.
    suspending: BTreeSet<SessionId>,
    /// Why each of those that have failed did.
    failures: BTreeMap<SessionId, String>,
}

/// How far one session has come.
enum Progress {
    /// It is waited for, at the most until then.
    Pending(Time),
    Up,
    Failed(String),
}

impl Engine<'_> {
    pub(super) fn resume(&mut self, resume: &Resume, responder: &Responder) -> Met<()> {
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
            responder: responder.clone(),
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
            let outcome = self.decide(Input::Resume(id));
            if resume.session.is_some() {
                self.granted(None, outcome)?;
            } else if outcome.is_err() {
                pending.sessions.retain(|&other| other != id);
            }
            if let Some(folder) = resume.folder.as_ref().filter(|_| was_over) {
                self.ledger.store.amend_dossier(id, |dossier| {
                    (dossier.place, dossier.folder) = (Place::Folder(folder.clone()), None);
                })?;
            }
        }
        // The launches are planned only now, with this command's shell.
        self.waiting.resumes.push(pending);
        Ok(self.take_effects(None)?)
    }

    /// Has a session's process ended, unless nothing could bring it back.
    fn suspend(&mut self, id: SessionId, pending: &mut PendingResume) -> store::Result<()> {
        let agent = self.ledger.store.dossier(id)?.agent;
        let can_resume =
            self.ledger.settings.agent(&agent).is_some_and(|it| !it.1.resume.is_empty());
        if let Some(machine) = self.broker.machine_of(id.into()).filter(|_| can_resume) {
            self.send(machine, &HostToGuest::Order(id, Order::Suspend));
            pending.suspending.insert(id);
        } else {
            let cause =
                format!("{agent} has no `resume` command, so it was left running; start it anew");
            pending.failures.insert(id, cause);
        }
        Ok(())
    }

    /// Notes how a session's agent exited, for a `resume` that waits for it.
    pub(super) fn exited_while_resuming(&mut self, id: SessionId, how: &str) {
        let concerned =
            |it: &&mut PendingResume| it.sessions.contains(&id) && !it.suspending.contains(&id);
        for pending in self.waiting.resumes.iter_mut().filter(concerned) {
            pending.failures.entry(id).or_insert_with(|| format!("it exited at once: {how}"));
        }
    }

    /// Goes on with each `resume`, and answers those that are done.
    pub(super) fn answer_resumes(&mut self) -> store::Result<()> {
        for index in (0..self.waiting.resumes.len()).rev() {
            self.resume_suspended(index)?;
            if let Some(response) = self.outcome(&self.waiting.resumes[index])? {
                let responder = self.waiting.resumes.remove(index).responder;
                self.actions.push(Action::Respond(responder, response));
            }
        }
        Ok(())
    }

    fn resume_suspended(&mut self, index: usize) -> store::Result<()> {
        // A message may have resumed it already.
        let is_replaced = |&id: &SessionId| {
            let runs = self.broker.session(id).is_some_and(|it| it.life == Life::Running);
            !runs || self.broker.presence(id).is_some_and(|it| !it.outdated)
        };
        let ended: Vec<_> =
            self.waiting.resumes[index].suspending.extract_if(.., is_replaced).collect();
        for id in ended {
            match self.demand(Input::Resume(id)) {
                Err(Unmet::Failure(it)) => {
                    _ = self.waiting.resumes[index].failures.insert(id, it.message)
                }
                Err(Unmet::Store(error)) => return Err(error),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// How long until a `resume` gives up on an agent that shows no sign of being up.
    pub(super) fn resume_due_in(&self) -> Option<Duration> {
        let each =
            self.waiting.resumes.iter().flat_map(|it| it.sessions.iter().map(move |&id| (it, id)));
        let deadlines = each.filter_map(|(pending, id)| match self.progress(pending, id) {
            Ok(Progress::Pending(deadline)) if deadline != Time::NEVER => Some(deadline),
            _ => None,
        });
        deadlines.min().map(|deadline| (deadline - now()).into())
    }

    fn progress(&self, pending: &PendingResume, id: SessionId) -> store::Result<Progress> {
        if let Some(cause) = pending.failures.get(&id) {
            return Ok(Progress::Failed(cause.clone()));
        }
        let Some(session) = self.broker.session(id) else {
            return Ok(Progress::Failed("it was archived".into()));
        };
        let is_up = self.broker.presence(id).is_some_and(|it| it.activity != Activity::Starting);
        let deadline = session.since + SHIM_PATIENCE;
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
                let cause = self.ledger.store.dossier(id)?.not_started;
                Progress::Failed(cause.unwrap_or_else(|| "it was lost as it started".into()))
            }
        })
    }

    /// The rows of a `resume`'s sessions, or what went wrong. `None` while any is still waited for.
    fn outcome(&self, pending: &PendingResume) -> store::Result<Option<Response>> {
        let (mut up, mut failures) = (Vec::new(), Vec::new());
        for &id in &pending.sessions {
            match self.progress(pending, id)? {
                Progress::Pending(_) => return Ok(None),
                Progress::Up => up.push(id),
                Progress::Failed(cause) => failures
                    .push(format!("{} was not resumed: {cause}", self.ledger.store.label(id)?)),
            }
        }
        if failures.is_empty() {
            let rows = up.into_iter().map(|id| self.row(id)).collect::<store::Result<Vec<_>>>()?;
            return Ok(Some(Ok(rows.into())));
        }
        for id in up {
            failures.push(format!("{} was resumed", self.ledger.store.label(id)?));
        }
        Ok(Some(Err(Failure::new(Code::Unavailable, failures.join("\n")))))
    }
}
