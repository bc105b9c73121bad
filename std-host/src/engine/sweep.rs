//! The host's part of `recado gc`: telling a guest whose folders may go. It stores nothing, so it
//! works on a full disk.

use std::path::PathBuf;
use std::time::Duration;

use recado_core::wire::HostToGuest;
use recado_core::{Code, Connection, MachineId, Refusal, SessionId};
use recado_shim::guest::{Place, Sweep, Swept};
use serde_json::{Value, json};

use super::actions::Action;
use super::commands::Met;
use super::event::Responder;
use super::{Engine, Handle};
use crate::machines::Link;
use crate::operator::{Command, Failure, Response};
use crate::store::Result;

/// Delegates in one round, so that its answer fits a frame.
const ROUND: usize = 64;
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
    responder: Responder,
}

impl Engine<'_> {
    /// Begins a round, with the newest archived delegates that are older than `before`.
    pub(super) fn sweep(
        &mut self,
        name: &str,
        before: Option<SessionId>,
        responder: &Responder,
    ) -> Met<()> {
        let machine = self.granted(Some(name), self.broker.machine_named(name))?;
        let connected = self.broker.connection(machine) == Connection::Connected;
        let link = self.links.get(&machine).filter(|_| connected).cloned();
        let link = self.granted(None, link.ok_or(Refusal::MachineOff(machine)))?;
        let sessions = self.ledger.store.archived_delegates(machine, before, ROUND)?;
        let sweep = Sweep { sessions, in_use: self.folders_in_use(machine)? };

        let Sweeps { rounds, begun } = &mut self.waiting.sweeps;
        *begun += 1;
        let (token, json) = (*begun, json!(sweep).to_string());
        rounds.push(Round { token, link, sessions: sweep.sessions, responder: responder.clone() });
        self.send(machine, &HostToGuest::Sweep(token, &json));
        Ok(())
    }

    fn folders_in_use(&self, machine: MachineId) -> Result<Vec<(String, PathBuf)>> {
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
                let rows = asked.take(ROUND).map(|it| self.swept_row(link, it));
                let next = round.sessions.last().filter(|_| round.sessions.len() == ROUND);
                Ok(json!({ "folders": rows.collect::<Result<Value>>()?, "next": next }))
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
