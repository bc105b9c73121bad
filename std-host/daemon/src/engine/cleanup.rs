//! The host's part of `recado gc`: telling a guest which folders may be removed. It stores nothing,
//! so it works on a full disk.

use std::path::PathBuf;

use recado_api::{CleanedFolder, CleanupPage, Failure, request};
use recado_core::{Code, Connection, MachineId, MessageId, ObjectId, Refusal, SessionId};
use recado_ipc::requests::{Cleanup, CleanupResult};
use recado_profile::Place;
use recado_store::Result;
use serde::Serialize;

use super::Engine;
use super::commands::CommandResult;
use super::prune::has_files;
use super::requests::RequestError;
use super::responder::Responder;

/// How many delegates or messages are in one page, so that the guest's response fits in a frame.
const PAGE_SIZE: usize = 64;
/// The most paths of one message: its folder, a staging folder, and the two files for a long text
/// and a long contract.
const PATHS_PER_MESSAGE: usize = 4;
impl Engine<'_> {
    /// Cleans up the folders of the newest archived delegates that are older than `before`.
    pub(super) fn clean_delegates(
        &mut self,
        request: &request::CleanDelegates,
        responder: Responder<CleanupPage<SessionId>>,
    ) -> CommandResult<()> {
        let &request::CleanDelegates { machine: ref name, before, dry_run } = request;
        let machine = self.or_refuse(Some(name), self.broker.machine_named(name))?;
        let sessions = self.world.store.archived_delegates(machine, before, PAGE_SIZE)?;
        let next = sessions.get(PAGE_SIZE - 1).copied();
        let returned = self.returned_commits(&sessions)?;
        self.request_cleanup(
            machine,
            Cleanup { sessions, dry_run, returned, ..Cleanup::default() },
            next,
            responder,
        )
    }

    /// Cleans up the files of the oldest messages after the cursor: those that are due to be
    /// pruned, and those that were pruned but whose files were kept.
    pub(super) fn clean_inbox(
        &mut self,
        request: &request::CleanInbox,
        responder: Responder<CleanupPage<MessageId>>,
    ) -> CommandResult<()> {
        let &request::CleanInbox { machine: ref name, after, dry_run } = request;
        let machine = self.or_refuse(Some(name), self.broker.machine_named(name))?;
        let store = &self.world.store;
        let (old, mut next) = store.prunable_messages(self.cutoff()?, after)?;
        let mut messages = store.pending_deletes(machine)?;
        messages.retain(|&(id, _)| Some(id) > after && next.is_none_or(|last| id <= last));
        for message in old.iter().filter(|it| has_files(it)) {
            if store.locate(message.to)?.1 == machine {
                messages.extend(message.to.session().map(|to| (message.id, to)));
            }
        }
        messages.sort_unstable();
        messages.dedup();
        if messages.len() > PAGE_SIZE {
            messages.truncate(PAGE_SIZE);
            next = messages.last().map(|&(id, _)| id);
        }
        let cleanup = Cleanup { messages, dry_run, ..Cleanup::default() };
        self.request_cleanup(machine, cleanup, next, responder)
    }

    /// Sends one page to the machine's guest, and responds when that has answered.
    fn request_cleanup<Id: Serialize + 'static>(
        &mut self,
        machine: MachineId,
        mut cleanup: Cleanup,
        next: Option<Id>,
        responder: Responder<CleanupPage<Id>>,
    ) -> CommandResult<()> {
        if self.broker.connection(machine) != Connection::Connected {
            return self.or_refuse(None, Err(Refusal::MachineOff(machine)));
        }
        cleanup.in_use = self.folders_in_use(machine)?;
        let recipients = cleanup.messages.iter().map(|&(_, recipient)| recipient);
        let asked: Vec<_> = cleanup.sessions.iter().copied().chain(recipients).collect();
        let operator = responder.clone();
        let is_wanted = move || !operator.is_closed();
        Ok(self.request_guest(machine, cleanup, is_wanted, move |engine, result| {
            let unknown = |cause| Err(Failure::new(Code::OutcomeUnknown, cause));
            let response = match result {
                Ok(folders) => {
                    // The guest is believed only about the sessions that it was asked about.
                    let folders = folders.into_iter().filter(|it| asked.contains(&it.session));
                    let rows = folders
                        .take(PAGE_SIZE * PATHS_PER_MESSAGE)
                        .map(|it| engine.cleaned_folder(machine, it));
                    Ok(CleanupPage { folders: rows.collect::<Result<_>>()?, next })
                }
                Err(RequestError::Abandoned) => unknown("its link was lost; run `recado gc` again"),
                Err(RequestError::Failed(_) | RequestError::Malformed) => {
                    unknown("its guest's answer cannot be decoded")
                }
            };
            engine.after_commit.respond(responder, response);
            Ok(())
        })?)
    }

    fn cleaned_folder(&self, machine: MachineId, folder: CleanupResult) -> Result<CleanedFolder> {
        let store = &self.world.store;
        Ok(CleanedFolder {
            session_id: folder.session.to_string(),
            name: store.label(folder.session)?.trim_start_matches('@').to_owned(),
            message_id: folder.message.map(|id| id.to_string()),
            machine: store.machine_name(machine).to_owned(),
            folder: folder.folder.display().to_string(),
            branch: folder.branch,
            reason: folder.kept,
        })
    }

    /// For those of these sessions that worked on a copy of a repository, the last commit that came
    /// back.
    pub(super) fn returned_commits(
        &self,
        sessions: &[SessionId],
    ) -> Result<Vec<(SessionId, ObjectId)>> {
        let mut returned = Vec::new();
        for &id in sessions {
            let work = self.world.store.session_details(id)?.work;
            returned.extend(work.origin.and(work.head).map(|head| (id, head)));
        }
        Ok(returned)
    }

    /// The name and the folder of each unarchived session on a machine.
    pub(super) fn folders_in_use(&self, machine: MachineId) -> Result<Vec<(String, PathBuf)>> {
        let mut folders = Vec::new();
        for session in self.broker.sessions().filter(|it| it.machine == machine) {
            let details = self.world.store.session_details(session.id)?;
            let folder = details.real_folder().map(PathBuf::from);
            let planned = match details.place {
                Place::Folder(folder) | Place::Worktree { source: folder, .. } => Some(folder),
                Place::Fresh | Place::Copy(_) => None,
            };
            folders
                .extend(folder.or(planned).map(|folder| (format!("@{}", session.label()), folder)));
        }
        Ok(folders)
    }
}
