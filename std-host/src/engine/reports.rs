//! What guests say of their sessions, and of agents that were opened by hand.

use recado_core::limits::{NAME_BYTES, PATH_BYTES};
use recado_core::wire::{Ending, ProjectFile, Report};
use recado_core::{Access, Input, Kind, MachineId, Opening, Policy, Refusal, SessionId};
use recado_shim::excerpt::bounded;
use recado_shim::profile::shell_word;

use super::Engine;
use crate::settings::parse_project;
use crate::store::Result;
use crate::verdicts::{Hearsay, WITHHELD};

/// The most that a guest can put in a session's dossier.
const DOSSIER_BYTES: usize = 8 * PATH_BYTES;

/// What a [`GuestToHost::Join`](recado_core::wire::GuestToHost::Join) says.
pub struct Joining<'a> {
    pub token: u64,
    pub agent: &'a str,
    pub folder: &'a str,
    pub conversation: Option<&'a str>,
    pub access: Option<Access>,
}

impl Engine<'_> {
    /// Keeps what no rule depends on in the session's dossier, and gives the broker the rest.
    pub(super) fn report(
        &mut self,
        machine: MachineId,
        id: SessionId,
        report: Report<'_>,
        hearsay: &Hearsay,
    ) -> Result<()> {
        let refusal = self.refusal_in(id, &report, hearsay)?;
        let report = match report {
            Report::Ended { launch, .. } if let Some(cause) = &refusal => {
                Report::Ended { launch, ending: Ending::NotStarted(cause) }
            }
            Report::Ended { launch, ending: Ending::Exited(how) } => {
                Report::Ended { launch, ending: Ending::Exited(hearsay.quotable(how)) }
            }
            Report::Ended { launch, ending: Ending::NotStarted(cause) } => {
                Report::Ended { launch, ending: Ending::NotStarted(hearsay.quotable(cause)) }
            }
            Report::Ended { launch, ending: Ending::NoCredentials(cause) } => {
                Report::Ended { launch, ending: Ending::NoCredentials(hearsay.quotable(cause)) }
            }
            other => other,
        };
        if self.broker.speaks_for(machine, id) {
            let store = &self.ledger.store;
            let kept = |text| Some(bounded(text, PATH_BYTES).to_owned());
            match report {
                Report::Placed { folder, branch, left_behind, setup_skipped } => {
                    if setup_skipped {
                        self.leave_setup_to(id)?;
                    }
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
                Report::Ended {
                    ending: Ending::NotStarted(cause) | Ending::NoCredentials(cause),
                    ..
                } => {
                    store.amend_dossier(id, |it| it.not_started = kept(cause))?;
                }
                Report::Ended { ending: Ending::Exited(how), .. } => {
                    self.exited_while_starting(id, how);
                    self.exited_while_resuming(id, how)
                }
                Report::Project(files) => return self.project(machine, id, &files),
                _ => {}
            }
        }
        self.tell(Input::Report(machine, id, report))
    }

    /// If the report says that an agent refused Recado's server, the cause and the next step. The
    /// advice is added here, since the host's own words need no screening.
    fn refusal_in(
        &self,
        id: SessionId,
        report: &Report<'_>,
        hearsay: &Hearsay,
    ) -> Result<Option<String>> {
        let Report::Ended { ending: Ending::Exited(cause) | Ending::NotStarted(cause), .. } =
            *report
        else {
            return Ok(None);
        };
        if self.broker.session(id).is_none() {
            return Ok(None);
        }
        let agent = self.ledger.store.dossier(id)?.agent;
        let advice = self.ledger.settings.agent(&agent).and_then(|it| it.1.advice(cause));
        Ok(advice.map(|advice| format!("{}\n{advice}", hearsay.quotable(cause))))
    }

    /// Has a delegate's brief tell it to run `worktree_setup` itself.
    fn leave_setup_to(&self, id: SessionId) -> Result<()> {
        let Some(brief) = self.broker.unread(id).find(|it| it.kind == Kind::Brief) else {
            return Ok(());
        };
        let words: Vec<_> =
            self.ledger.settings.worktree_setup.iter().map(|it| shell_word(it)).collect();
        let advice = format!(
            "Your worktree is not set up: Recado runs nothing from a commit that an agent made. \
             Run this in its top folder first: {}",
            words.join(" ")
        );
        self.ledger.store.amend_details(brief.id, |details| details.content.setup = Some(advice))
    }

    fn project(
        &mut self,
        machine: MachineId,
        id: SessionId,
        files: &[ProjectFile<'_>],
    ) -> Result<()> {
        let read = |file: &ProjectFile<'_>| match *file {
            ProjectFile::Absent => Ok(Policy::UNSET),
            ProjectFile::Present(bytes) => {
                parse_project(bytes).map_err(|mistake| mistake.to_string())
            }
            ProjectFile::Unreadable(cause) => Err(cause.to_owned()),
        };
        let policies: Vec<_> = files.iter().map(read).collect();
        let strictest =
            policies.iter().flatten().copied().reduce(Policy::tightened_by).unwrap_or_default();
        let mistake = policies.into_iter().find_map(|policy| policy.err());
        let last = self.broker.session(id).map_or(Policy::UNSET, |session| session.project);
        let policy = match mistake {
            Some(_) => last.or_unreadable().tightened_by(strictest),
            None => strictest,
        };
        let problem = mistake.map(|cause| format!(".recado.toml: {}", bounded(&cause, PATH_BYTES)));
        self.ledger.store.amend_dossier(id, |dossier| dossier.project_problem = problem)?;
        self.tell(Input::Project(machine, id, policy))
    }

    pub(super) fn join(
        &mut self,
        machine: MachineId,
        Joining { token, agent, folder, conversation, access }: Joining<'_>,
        hearsay: &Hearsay,
    ) -> Result<std::result::Result<SessionId, Refusal>> {
        if let Some(session) = self.ledger.store.joined(machine, token)? {
            return Ok(Ok(session));
        }
        let access =
            access.or_else(|| self.ledger.settings.agent(agent)?.1.class).unwrap_or_default();
        let (agent, shown) =
            (hearsay.listable(bounded(agent, NAME_BYTES)), hearsay.listable(folder));
        // The folder gives the session its name.
        let named_for = if shown == WITHHELD { "session" } else { shown };
        let opening = Opening { machine, folder: named_for, nickname: None, access };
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
