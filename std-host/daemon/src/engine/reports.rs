//! Guests' reports on their sessions, and on agents that the operator opened by hand.

use recado_config::parse_project;
use recado_core::limits::{NAME_BYTES, PATH_BYTES};
use recado_core::wire::{Ending, HostToGuest, Order, ProjectFile, Report};
use recado_core::{
    Access, Input, Kind, Life, MachineId, ModelChoice, NewSession, Policy, Refusal, SessionId,
};
use recado_store::{Result, WITHHELD};
use recado_text::excerpt::bounded;

use super::Engine;
use crate::screening::ClearedStrings;

/// The most bytes that a guest can add to a session's details.
const DETAILS_BYTES: usize = 8 * PATH_BYTES;

/// The fields of a [`GuestToHost::Join`](recado_core::wire::GuestToHost::Join).
pub struct JoinRequest<'a> {
    pub token: u64,
    pub agent: &'a str,
    pub folder: &'a str,
    pub conversation: Option<&'a str>,
    pub access: Option<Access>,
}

impl Engine<'_> {
    /// Stores the parts of a report that no rule depends on, and passes the report on to the
    /// broker.
    pub(super) fn handle_report(
        &mut self,
        machine: MachineId,
        id: SessionId,
        report: Report<'_>,
        cleared: &ClearedStrings,
    ) -> Result<()> {
        let refusal = self.server_refusal_in(id, &report, cleared)?;
        let report = match report {
            Report::Ended { launch, .. } if let Some(cause) = &refusal => {
                Report::Ended { launch, ending: Ending::NotStarted(cause) }
            }
            Report::Ended { launch, ending: Ending::Exited(how) } => {
                Report::Ended { launch, ending: Ending::Exited(cleared.text_or_withheld(how)) }
            }
            Report::Ended { launch, ending: Ending::NotStarted(cause) } => Report::Ended {
                launch,
                ending: Ending::NotStarted(cleared.text_or_withheld(cause)),
            },
            Report::Ended { launch, ending: Ending::NoCredentials(cause) } => Report::Ended {
                launch,
                ending: Ending::NoCredentials(cleared.text_or_withheld(cause)),
            },
            other => other,
        };
        if self.broker.speaks_for(machine, id) {
            let store = &self.world.store;
            let clipped = |text| Some(bounded(text, PATH_BYTES).to_owned());
            match report {
                Report::Placed { folder, branch, left_behind, setup_skipped, warning } => {
                    if setup_skipped {
                        let command = store.session_details(id)?.work.setup.unwrap_or_default();
                        let why = "Recado runs nothing from a commit that an agent made";
                        self.ask_delegate_to_set_up(
                            id,
                            &format!("{why}. Run this in its top folder first: {command}"),
                        )?;
                    }
                    let branch = branch.map(|branch| cleared.line_or_withheld(branch).to_owned());
                    store.update_session_details(id, |it| {
                        it.set_folder(folder, cleared.line_or_withheld(folder));
                        // On a resume the guest reports the worktree as a plain folder, so keep the
                        // known branch.
                        let exported = it.work.export.as_ref().map(|export| export.branch.clone());
                        it.branch = exported.or(branch).or(it.branch.take());
                        let warning = warning.map(|it| cleared.text_or_withheld(it).to_owned());
                        it.work.warning = warning.or(it.work.warning.take());
                        it.left_behind |= left_behind;
                    })?
                }
                Report::Alive { .. } if self.broker.presence(id).is_none() => {
                    store
                        .update_session_details(id, |it| (it.ran, it.not_started) = (true, None))?;
                }
                Report::Conversation(text) => {
                    store.update_session_details(id, |it| it.conversation = clipped(text))?
                }
                Report::Model(model, effort) => store.update_session_details(id, |it| {
                    it.model.report(ModelChoice { model, effort })
                })?,
                Report::Repository(path) => {
                    store.update_session_details(id, |it| it.repository = clipped(path))?
                }
                Report::Mode(mode) => {
                    store.update_session_details(id, |it| it.mode = clipped(mode))?
                }
                Report::Ended {
                    ending: Ending::NotStarted(cause) | Ending::NoCredentials(cause),
                    ..
                } => {
                    store.update_session_details(id, |it| it.not_started = clipped(cause))?;
                }
                Report::Ended { ending: Ending::Exited(how), .. } => {
                    self.exited_while_starting(id, how);
                    self.exited_while_resuming(id, how)
                }
                Report::PromptOpened(prompt) => return self.open_prompt(machine, id, prompt),
                Report::LastTurn { token, ago, seen, words } => {
                    self.record_last_turn(id, token, ago, seen, words)?
                }
                Report::Usage(tokens, model) if !store.is_full() => {
                    self.record_usage(id, tokens, model)?
                }
                Report::TurnEnded => self.look_for_conflicts(Some(id))?,
                Report::Project(files) => return self.apply_project_files(machine, id, &files),
                _ => {}
            }
        }
        self.apply_input(Input::Report(machine, id, report))
    }

    /// If the report shows that an agent refused Recado's MCP server, returns the cause with
    /// advice. The advice is added here rather than by the guest, because the host's own text needs
    /// no screening.
    fn server_refusal_in(
        &self,
        id: SessionId,
        report: &Report<'_>,
        cleared: &ClearedStrings,
    ) -> Result<Option<String>> {
        let Report::Ended { ending: Ending::Exited(cause) | Ending::NotStarted(cause), .. } =
            *report
        else {
            return Ok(None);
        };
        if self.broker.session(id).is_none() {
            return Ok(None);
        }
        let agent = self.world.store.session_details(id)?.agent;
        let advice = self.world.settings.agent(&agent).and_then(|it| it.1.refusal_advice(cause));
        Ok(advice.map(|advice| format!("{}\n{advice}", cleared.text_or_withheld(cause))))
    }

    /// Adds to a delegate's brief that the delegate has to run `worktree_setup` itself.
    pub(super) fn ask_delegate_to_set_up(&self, id: SessionId, advice: &str) -> Result<()> {
        let Some(brief) = self.broker.unread(id).find(|it| it.kind == Kind::Brief) else {
            return Ok(());
        };
        let advice = format!("Your worktree is not set up: {advice}");
        self.world.store.update_details(brief.id, |details| details.content.setup = Some(advice))
    }

    /// Repeats the order to end an archived session, because a guest that was away has missed it.
    pub(super) fn end_if_archived(&mut self, machine: MachineId, id: SessionId) -> Result<()> {
        // A guest can send any number, and SQLite's integers are signed.
        let stored = i64::try_from(id.0).ok().map(|_| self.world.store.session(id)).transpose()?;
        if stored.flatten().is_some_and(|it| it.machine == machine && it.life == Life::Archived) {
            self.send_to_guest(machine, &HostToGuest::Order(id, Order::End));
        }
        Ok(())
    }

    /// Gives the broker the strictest policy of a session's `.recado.toml` files. A file that
    /// cannot be read never loosens the policy.
    fn apply_project_files(
        &mut self,
        machine: MachineId,
        id: SessionId,
        files: &[ProjectFile<'_>],
    ) -> Result<()> {
        let read = |file: &ProjectFile<'_>| match *file {
            ProjectFile::Absent => Ok(Policy::UNSET),
            ProjectFile::Present(bytes) => parse_project(bytes).map_err(|error| error.to_string()),
            ProjectFile::Unreadable(cause) => Err(cause.to_owned()),
        };
        let policies: Vec<_> = files.iter().map(read).collect();
        let strictest =
            policies.iter().flatten().copied().reduce(Policy::tightened_by).unwrap_or_default();
        let error = policies.into_iter().find_map(|policy| policy.err());
        let last = self.broker.session(id).map_or(Policy::UNSET, |session| session.project);
        let policy = match error {
            Some(_) => last.or_unreadable().tightened_by(strictest),
            None => strictest,
        };
        let problem = error.map(|cause| format!(".recado.toml: {}", bounded(&cause, PATH_BYTES)));
        self.world.store.update_session_details(id, |details| details.project_problem = problem)?;
        self.apply_input(Input::Project(machine, id, policy))
    }

    /// Creates the session for an agent that was opened by hand. A repeated token gets the same
    /// session.
    pub(super) fn join(
        &mut self,
        machine: MachineId,
        JoinRequest { token, agent, folder, conversation, access }: JoinRequest<'_>,
        cleared: &ClearedStrings,
    ) -> Result<std::result::Result<SessionId, Refusal>> {
        if let Some(session) = self.world.store.session_by_token(machine, token)? {
            return Ok(Ok(session));
        }
        let access =
            access.or_else(|| self.world.settings.agent(agent)?.1.class).unwrap_or_default();
        let (agent, shown) = (
            cleared.line_or_withheld(bounded(agent, NAME_BYTES)),
            cleared.line_or_withheld(folder),
        );
        // A session is named after its folder.
        let naming_folder = if shown == WITHHELD { "session" } else { shown };
        let new_session = NewSession { machine, folder: naming_folder, nickname: None, access };
        let joined = self.handle_input(Input::Join(new_session, conversation))?;
        if let Ok(Some(id)) = joined {
            self.world.bytes_added += DETAILS_BYTES;
            self.world.store.set_token(id, token)?;
            self.world.store.update_session_details(id, |details| {
                details.set_folder(folder, shown);
                (details.agent, details.ran, details.model) =
                    (agent.to_owned(), true, Default::default());
                details.conversation = conversation.map(|it| bounded(it, PATH_BYTES).to_owned());
            })?;
        }
        Ok(joined.and_then(|id| id.ok_or(Refusal::NoIdentity)))
    }
}
