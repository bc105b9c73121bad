//! What guests say of their sessions, and of agents that were opened by hand.

use recado_core::limits::{NAME_BYTES, PATH_BYTES};
use recado_core::wire::{Ending, ProjectFile, Report};
use recado_core::{Class, Input, MachineId, Opening, Policy, Refusal, SessionId};
use recado_shim::excerpt::bounded;

use super::Engine;
use crate::settings::parse_project;
use crate::store::Result;
use crate::verdicts::{Hearsay, WITHHELD};

/// The most that a guest can put in a session's dossier.
const DOSSIER_BYTES: usize = 8 * PATH_BYTES;

impl Engine<'_> {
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
                        it.set_folder(folder, hearsay.listable(folder));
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

    pub(super) fn join(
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
        let class = self.ledger.settings.agent_class(agent).unwrap_or(Class::Prompts);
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
                dossier.set_folder(folder, shown);
                (dossier.agent, dossier.ran) = (agent.to_owned(), true);
                dossier.conversation = conversation.map(|it| bounded(it, PATH_BYTES).to_owned());
            })?;
        }
        Ok(joined.and_then(|id| id.ok_or(Refusal::NoIdentity)))
    }
}
