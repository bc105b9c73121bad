//! Frames from guests, as inputs to the broker.

use std::time::Instant;

use recado_core::limits::{NAME_BYTES, PATH_BYTES};
use recado_core::wire::{Ending, GuestToHost, HostToGuest, ProjectFile, Report};
use recado_core::{
    CallId, Class, Incoming, Input, MachineId, Opening, Party, Policy, Refusal, Screened, SessionId,
};
use recado_shim::guest::Place;
use serde_json::json;

use super::actions::Action;
use super::{Engine, launch};
use crate::machines::{Link, Received};
use crate::operator::Failure;
use crate::settings::parse_project;
use crate::store::{Dossier, Result};
use crate::verdicts::{Hearsay, WITHHELD, bounded};
use crate::wording::Outcome;

/// The most that a guest can put in a session's dossier.
const DOSSIER_BYTES: usize = 8 * PATH_BYTES;

impl Engine<'_> {
    /// Does what a guest has caused, and charges its machine for the time and the room.
    pub(super) fn at_cost_of(
        &mut self,
        link: &Link,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let began = Instant::now();
        self.ledger.added = 0;
        let done = work(self);
        link.charge(began.elapsed(), self.ledger.added);
        done
    }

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
        self.needy.forget_line(machine);
        if link.is_remote() {
            // From its first ping on, a guest expects more.
            self.send(machine, &HostToGuest::Ping);
            self.actions.push(Action::Started(link.machine().to_owned()));
        }
        self.clear_litter(machine)
    }

    pub(super) fn disconnected(&mut self, link: &Link) -> Result<()> {
        self.actions.push(Action::Strand(link.clone()));
        let Some(machine) = self.linked_machine(link) else { return Ok(()) };
        self.links.remove(&machine);
        self.tell(Input::Disconnected(machine))
    }

    /// The machine or host whose current link this is.
    pub(super) fn linked_machine(&self, link: &Link) -> Option<MachineId> {
        self.links.iter().find(|(_, current)| *current == link).map(|(&machine, _)| machine)
    }

    pub(super) fn frame(&mut self, received: &Received) -> Result<()> {
        let (Some(machine), Ok(frame)) =
            (self.linked_machine(&received.link), received.frame.decode())
        else {
            return Ok(());
        };
        let hearsay = &received.hearsay;
        match frame {
            GuestToHost::Call { caller, link, orphaned, request } => {
                self.ledger.verdict = received.verdict.clone();
                let verdict = received.verdict.as_ref().and_then(|verdict| verdict.as_ref().ok());
                let screened =
                    verdict.map(|it| Screened { flagged: it.flagged, hidden_path: false });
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
            GuestToHost::Swept(token, json) => self.swept(&received.link, token, json),
            GuestToHost::Glanced(token, capture) => {
                self.glanced(&received.link, token, capture);
                Ok(())
            }
            GuestToHost::RollCalled => self.tell(Input::RollCalled(machine)),
            GuestToHost::Report(session, report) => self.report(machine, session, report, hearsay),
            GuestToHost::Join { token, agent, folder, conversation } => {
                let joined =
                    match self.join(machine, token, agent, folder, conversation, hearsay)? {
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
            GuestToHost::Discarded(message) => self.ledger.store.forget_litter(machine, message),
            GuestToHost::Hello { .. } | GuestToHost::Files(_) | GuestToHost::Pong => Ok(()),
        }
    }

    /// Tells the caller of a send that it was not stored. Anything else is repeated on the next link.
    pub(super) fn refuse_send(&mut self, received: &Received, failure: &Failure) {
        if let (Some(machine), Ok(GuestToHost::Call { caller, link, request, .. })) =
            (self.linked_machine(&received.link), received.frame.decode())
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
        hearsay: &Hearsay,
    ) -> Result<()> {
        let report = match report {
            Report::Ended { launch, ending: Ending::Exited(how) } => {
                Report::Ended { launch, ending: Ending::Exited(hearsay.quotable(how)) }
            }
            Report::Ended { launch, ending: Ending::NotStarted(cause) } => {
                Report::Ended { launch, ending: Ending::NotStarted(hearsay.quotable(cause)) }
            }
            other => other,
        };
        if self.broker.speaks_for(machine, id) {
            let store = &self.ledger.store;
            let kept = |text| Some(bounded(text, PATH_BYTES).to_owned());
            match report {
                Report::Placed { folder, branch, left_behind } => {
                    let branch = branch.map(|branch| hearsay.listable(branch).to_owned());
                    store.amend_dossier(id, |it| {
                        place(it, folder, hearsay.listable(folder));
                        // A resume finds its worktree as a plain folder.
                        it.branch = branch.or(it.branch.take());
                        it.left_behind |= left_behind;
                    })?
                }
                Report::Alive { .. } if self.broker.presence(id).is_none() => {
                    store.amend_dossier(id, |it| (it.ran, it.not_started) = (true, None))?;
                }
                Report::Conversation(text) => {
                    store.amend_dossier(id, |it| it.conversation = kept(text))?
                }
                Report::Mode(mode) => store.amend_dossier(id, |it| it.mode = kept(mode))?,
                Report::Ended { ending: Ending::NotStarted(cause), .. } => {
                    store.amend_dossier(id, |it| it.not_started = kept(cause))?;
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
        hearsay: &Hearsay,
    ) -> Result<std::result::Result<SessionId, Refusal>> {
        if let Some(session) = self.ledger.store.joined(machine, token)? {
            return Ok(Ok(session));
        }
        let class = launch::profile(&self.ledger.settings, agent)
            .map_or(Class::Prompts, |(_, profile)| profile.class);
        let (agent, shown) =
            (hearsay.listable(bounded(agent, NAME_BYTES)), hearsay.listable(folder));
        // The folder gives the session its name.
        let named_for = if shown == WITHHELD { "session" } else { shown };
        let opening = Opening { machine, folder: named_for, nickname: None, class };
        let joined = self.input(Input::Join(opening, conversation))?;
        if let Ok(Some(id)) = joined {
            self.ledger.added += DOSSIER_BYTES;
            self.ledger.store.set_token(id, token)?;
            self.ledger.store.amend_dossier(id, |dossier| {
                place(dossier, folder, shown);
                (dossier.agent, dossier.ran) = (agent.to_owned(), true);
                dossier.conversation = conversation.map(|it| bounded(it, PATH_BYTES).to_owned());
            })?;
        }
        Ok(joined.and_then(|id| id.ok_or(Refusal::NoIdentity)))
    }
}

/// Notes a session's folder as it is `shown`. One that is withheld is kept where only a launch looks.
fn place(dossier: &mut Dossier, folder: &str, shown: &str) {
    dossier.folder = Some(shown.to_owned());
    if shown == WITHHELD {
        dossier.place = Place::Folder(bounded(folder, PATH_BYTES).into());
    }
}
