//! The host's part of `recado gc`: telling a guest which folders may go. It stores nothing, so it
//! works on a full disk.

use std::path::PathBuf;
use std::time::Duration;

use recado_core::wire::HostToGuest;
use recado_core::{Code, Connection, MachineId, MessageId, Refusal, SessionId};
use recado_shim::guest::{Place, Sweep, Swept};
use serde_json::{Value, json};

use super::actions::Action;
use super::commands::Met;
use super::event::Responder;
use super::prune::has_files;
use super::{Engine, Handle};
use crate::machines::Link;
use crate::operator::{Command, Failure, Response};
use crate::store::Result;

/// Delegates or messages in one round, so that its answer fits a frame.
const ROUND: usize = 64;
/// The most paths of one message: its folder, a staging folder, and two files of long text.
const PATHS: usize = 4;
/// How long a guest may take over a round.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// The rounds that guests have yet to answer.
#[derive(Default)]
pub struct Sweeps {
    rounds: Vec<Round>,
    begun: u64,
}

struct Round {
    token: u64,
    link: Link,
    sessions: Vec<SessionId>,
    /// Where the next round begins, or null.
    next: Value,
    responder: Responder,
}

impl Engine<'_> {
    /// Begins a round, with the newest archived delegates that are older than `before`.
    pub(super) fn sweep(
        &mut self,
        name: &str,
        before: Option<SessionId>,
        dry_run: bool,
        responder: &Responder,
    ) -> Met<()> {
        let machine = self.granted(Some(name), self.broker.machine_named(name))?;
        let sessions = self.ledger.store.archived_delegates(machine, before, ROUND)?;
        let next = json!(sessions.get(ROUND - 1));
        self.begin_round(machine, Sweep { sessions, dry_run, ..Sweep::default() }, next, responder)
    }

    /// Begins a round with the files of the oldest messages `after` that one: those that are due to
    /// be pruned, and those that were pruned and whose files were kept.
    pub(super) fn sweep_inbox(
        &mut self,
        name: &str,
        after: Option<MessageId>,
        dry_run: bool,
        responder: &Responder,
    ) -> Met<()> {
        let machine = self.granted(Some(name), self.broker.machine_named(name))?;
        let store = &self.ledger.store;
        let (old, mut next) = store.prunable_messages(self.cutoff()?, after)?;
        let mut messages = store.litter(machine)?;
        messages.retain(|&(id, _)| Some(id) > after && next.is_none_or(|last| id <= last));
        for message in old.iter().filter(|it| has_files(it)) {
            if store.locate(message.to)?.1 == machine {
                messages.extend(message.to.session().map(|to| (message.id, to)));
            }
        }
        messages.sort_unstable();
        messages.dedup();
        if messages.len() > ROUND {
            messages.truncate(ROUND);
            next = messages.last().map(|&(id, _)| id);
        }
        let sweep = Sweep { messages, dry_run, ..Sweep::default() };
        self.begin_round(machine, sweep, json!(next), responder)
    }

    fn begin_round(
        &mut self,
        machine: MachineId,
        mut sweep: Sweep,
        next: Value,
        responder: &Responder,
    ) -> Met<()> {
        let connected = self.broker.connection(machine) == Connection::Connected;
        let link = self.links.get(&machine).filter(|_| connected).cloned();
        let link = self.granted(None, link.ok_or(Refusal::MachineOff(machine)))?;
        sweep.in_use = self.folders_in_use(machine)?;

        let Sweeps { rounds, begun } = &mut self.waiting.sweeps;
        *begun += 1;
        let (token, json) = (*begun, json!(sweep).to_string());
        let recipients = sweep.messages.iter().map(|&(_, recipient)| recipient);
        let sessions = sweep.sessions.into_iter().chain(recipients).collect();
        rounds.push(Round { token, link, sessions, next, responder: responder.clone() });
        self.send(machine, &HostToGuest::Sweep(token, &json));
        Ok(())
    }

    /// Each unarchived session's name on a machine, with its folder.
    pub(super) fn folders_in_use(&self, machine: MachineId) -> Result<Vec<(String, PathBuf)>> {
        let mut folders = Vec::new();
        for session in self.broker.sessions().filter(|it| it.machine == machine) {
            let dossier = self.ledger.store.dossier(session.id)?;
            let folder = dossier.real_folder().map(PathBuf::from);
            let planned = match dossier.place {
                Place::Folder(folder) | Place::Worktree { source: folder, .. } => Some(folder),
                Place::Fresh => None,
            };
            folders
                .extend(folder.or(planned).map(|folder| (format!("@{}", session.label()), folder)));
        }
        Ok(folders)
    }

    /// Takes a guest's answer, as far as it is about the sessions that it was asked about.
    pub(super) fn swept(&mut self, link: &Link, token: u64, json: &str) -> Result<()> {
        let rounds = &mut self.waiting.sweeps.rounds;
        let Some(round) = rounds.extract_if(.., |it| it.token == token && it.link == *link).next()
        else {
            return Ok(());
        };
        let response = match serde_json::from_str::<Vec<Swept>>(json) {
            Ok(swept) => {
                let asked = swept.into_iter().filter(|it| round.sessions.contains(&it.session));
                let rows = asked.take(ROUND * PATHS).map(|it| self.swept_row(link, it));
                Ok(json!({ "folders": rows.collect::<Result<Value>>()?, "next": round.next }))
            }
            Err(_) => Err(Failure::new(Code::OutcomeUnknown, "its guest's answer makes no sense")),
        };
        self.actions.push(Action::Respond(round.responder, response));
        Ok(())
    }

    fn swept_row(&self, link: &Link, swept: Swept) -> Result<Value> {
        Ok(json!({
            "session_id": swept.session.to_string(),
            "name": self.ledger.store.label(swept.session)?.trim_start_matches('@'),
            "message_id": swept.message.map(|id| id.to_string()),
            "machine": link.machine(),
            "folder": swept.folder,
            "branch": swept.branch,
            "reason": swept.kept,
        }))
    }

    /// Ends the rounds whose link is lost, or whose operator has left.
    pub(super) fn abandon_sweeps(&mut self) {
        let is_over = |round: &mut Round| {
            round.responder.is_closed() || self.links.values().all(|link| *link != round.link)
        };
        for round in self.waiting.sweeps.rounds.extract_if(.., is_over) {
            let lost =
                Failure::new(Code::OutcomeUnknown, "its link was lost; run `recado gc` again");
            self.actions.push(Action::Respond(round.responder, Err(lost)));
        }
    }
}

impl Handle {
    /// Has a round swept, and does not wait for ever on a guest that is silent.
    pub(super) async fn sweep(&self, round: Command) -> Response {
        let silent = |_| Failure::new(Code::OutcomeUnknown, "its guest did not answer in time");
        tokio::time::timeout(PATIENCE, self.ask(round)).await.map_err(silent)?
    }
}
