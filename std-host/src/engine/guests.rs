//! Frames from guests, as inputs to the broker.

use recado_core::limits::{NAME_BYTES, PATH_BYTES};
use recado_core::wire::{Ending, GuestToHost, HostToGuest, ProjectFile, Report};
use recado_core::{
    CallId, Class, Incoming, Input, MachineId, Opening, Party, Policy, Refusal, Screened, SessionId,
};
use serde_json::json;

use super::actions::Action;
use super::{Engine, launch};
use crate::machines::{Link, Received};
use crate::operator::Failure;
use crate::settings::parse_project;
use crate::store::Result;
use crate::wording::Outcome;

impl Engine<'_> {
    /// A machine has one link. A new one takes the place of one that may not be known dead yet.
    pub(super) fn connected(&mut self, link: &Link) -> Result<()> {
        let Ok(machine) = self.broker.machine_named(link.machine()) else {
            self.actions.push(Action::Close(link.clone()));
            return Ok(());
        };
        self.actions.extend(self.links.remove(&machine).map(Action::Close));
        self.tell(Input::Connected(machine))?;
        self.links.insert(machine, link.clone());
        self.send(machine, &HostToGuest::Welcome { version: link.version() });
        self.send_settings(machine);
        Ok(())
    }

    pub(super) fn disconnected(&mut self, link: &Link) -> Result<()> {
        let Some(machine) = self.machine_of(link) else { return Ok(()) };
        self.links.remove(&machine);
        self.tell(Input::Disconnected(machine))
    }

    fn machine_of(&self, link: &Link) -> Option<MachineId> {
        self.links.iter().find(|(_, current)| *current == link).map(|(&machine, _)| machine)
    }

    pub(super) fn frame(&mut self, received: &Received) -> Result<()> {
        let (Some(machine), Ok(frame)) = (self.machine_of(&received.link), received.frame.decode())
        else {
            return Ok(());
        };
        match frame {
            GuestToHost::Call { caller, link, orphaned, request } => {
                self.ledger.snippet =
                    received.verdict.as_ref().and_then(|verdict| verdict.snippet.clone());
                let screened = received
                    .verdict
                    .as_ref()
                    .map(|it| Screened { flagged: it.flagged, hidden_path: false });
                self.tell(Input::Call(Incoming {
                    machine,
                    caller,
                    link,
                    orphaned,
                    request: &request,
                    screened,
                }))
            }
            GuestToHost::Abandon(caller, call) => self.tell(Input::Abandon(machine, caller, call)),
            GuestToHost::Closed(caller, link) => self.tell(Input::Closed(machine, caller, link)),
            GuestToHost::RollCalled => self.tell(Input::RollCalled(machine)),
            GuestToHost::Report(session, report) => self.report(machine, session, report),
            GuestToHost::Join { token, agent, folder, conversation } => {
                let joined = match self.join(machine, token, agent, folder, conversation)? {
                    Ok(session) => Ok(session),
                    Err(refusal) => {
                        Err(self.view().failure(Party::Script(machine), None, refusal)?.message)
                    }
                };
                self.send(
                    machine,
                    &HostToGuest::Joined(token, joined.as_ref().copied().map_err(String::as_str)),
                );
                Ok(())
            }
            GuestToHost::Hello { .. } | GuestToHost::Pong => Ok(()),
        }
    }

    /// Tells the caller of a send that it was not stored. Anything else is repeated on the next link.
    pub(super) fn refuse_send(&mut self, received: &Received, failure: &Failure) {
        if let (Some(machine), Ok(GuestToHost::Call { caller, link, request, .. })) =
            (self.machine_of(&received.link), received.frame.decode())
            // Of a repeat, an earlier copy may have been stored.
            && request.call.kind().is_some()
            && !request.again
        {
            let outcome = Outcome { result: json!(failure), refused: true, ..Outcome::default() };
            self.answer(machine, caller, CallId { link, number: request.number }, outcome);
        }
    }

    /// Keeps what no rule depends on in the session's dossier, and gives the broker the rest.
    pub(super) fn report(
        &mut self,
        machine: MachineId,
        id: SessionId,
        report: Report<'_>,
    ) -> Result<()> {
        if self.broker.speaks_for(machine, id) {
            let store = &self.ledger.store;
            match report {
                Report::Placed { folder, branch, left_behind } => {
                    store.amend_dossier(id, |it| {
                        it.folder = Some(bounded(folder, PATH_BYTES));
                        // A resume finds its worktree as a plain folder.
                        it.branch =
                            branch.map(|branch| bounded(branch, PATH_BYTES)).or(it.branch.take());
                        it.left_behind |= left_behind;
                    })?
                }
                Report::Alive { .. } if self.broker.presence(id).is_none() => {
                    store.amend_dossier(id, |it| (it.ran, it.not_started) = (true, None))?;
                }
                Report::Conversation(text) => store
                    .amend_dossier(id, |it| it.conversation = Some(bounded(text, PATH_BYTES)))?,
                Report::Mode(mode) => {
                    store.amend_dossier(id, |it| it.mode = Some(bounded(mode, PATH_BYTES)))?
                }
                Report::Ended { ending: Ending::NotStarted(cause), .. } => {
                    store.amend_dossier(id, |it| {
                        it.not_started = Some(bounded(cause, PATH_BYTES))
                    })?;
                }
                Report::Project(file) => return self.project(machine, id, file),
                _ => {}
            }
        }
        self.tell(Input::Report(machine, id, report))
    }

    fn project(&mut self, machine: MachineId, id: SessionId, file: ProjectFile<'_>) -> Result<()> {
        let policy = match file {
            ProjectFile::Absent => Ok(Policy::UNSET),
            ProjectFile::Present(bytes) => {
                parse_project(bytes).map_err(|mistake| mistake.to_string())
            }
            ProjectFile::Unreadable(cause) => Err(cause.to_owned()),
        };
        let problem = policy
            .as_ref()
            .err()
            .map(|cause| format!(".recado.toml: {}", bounded(cause, PATH_BYTES)));
        self.ledger.store.amend_dossier(id, |dossier| dossier.project_problem = problem)?;
        let last = self.broker.session(id).map_or(Policy::UNSET, |session| session.project);
        self.tell(Input::Project(machine, id, policy.unwrap_or(last.or_unreadable())))
    }

    fn join(
        &mut self,
        machine: MachineId,
        token: u64,
        agent: &str,
        folder: &str,
        conversation: Option<&str>,
    ) -> Result<std::result::Result<SessionId, Refusal>> {
        if let Some(session) = self.ledger.store.joined(machine, token)? {
            return Ok(Ok(session));
        }
        let class = launch::profile(&self.ledger.settings, agent)
            .map_or(Class::Prompts, |(_, profile)| profile.class);
        let joined = self
            .input(Input::Join(Opening { machine, folder, nickname: None, class }, conversation))?;
        if let Ok(Some(id)) = joined {
            self.ledger.store.set_token(id, token)?;
            self.ledger.store.amend_dossier(id, |dossier| {
                (dossier.agent, dossier.folder) =
                    (bounded(agent, NAME_BYTES), Some(bounded(folder, PATH_BYTES)));
                (dossier.ran, dossier.conversation) =
                    (true, conversation.map(|text| bounded(text, PATH_BYTES)));
            })?;
        }
        Ok(joined.and_then(|id| id.ok_or(Refusal::NoIdentity)))
    }
}

/// A guest's text, no longer than an honest one would be.
fn bounded(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}
