//! Changing a machine's reach. It is saved in the settings, and applies as any saved change does.

use std::path::PathBuf;
use std::time::Duration;

use recado_core::Code;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::actions::Action;
use super::event::Responder;
use super::{Engine, Handle};
use crate::operator::{Command, Failure, Response};
use crate::settings;

/// How long a saved file may take to apply.
const PATIENCE: Duration = Duration::from_secs(20);

/// A reach that is saved, and whose command waits for it to apply.
pub struct Saved {
    pub machine: String,
    pub reach: Option<Vec<String>>,
    pub responder: Responder,
}

impl Handle {
    pub(super) async fn reach(
        &self,
        file: PathBuf,
        machine: String,
        reach: Option<Vec<String>>,
    ) -> Response {
        let saved = spawn_blocking(move || settings::save_reach(&file, &machine, reach.as_deref()));
        let saved = saved.await.unwrap_or_else(|error| Err(error.into()));
        let (machine, reach) =
            saved.map_err(|error| Failure::new(Code::Invalid, format!("{error:#}")))?;
        let late = "the reach is saved, but does not apply yet; see `recado doctor`";
        let applied = timeout(PATIENCE, self.ask(Command::Reach { machine, reach })).await;
        applied.map_err(|_| Failure::new(Code::OutcomeUnknown, late))?
    }
}

impl Engine<'_> {
    /// Answers the commands whose reach is in force.
    pub(super) fn confirm_reaches(&mut self) {
        for saved in std::mem::take(&mut self.waiting.reaches) {
            let settings = self.ledger.settings.machines.get(&saved.machine);
            let applies = settings.is_some_and(|machine| machine.reach == saved.reach);
            let id = self.broker.machine_named(&saved.machine).ok().filter(|_| applies);
            match id.and_then(|id| self.broker.machine(id)) {
                Some(machine) => {
                    let row = self.view().machine(machine);
                    self.actions.push(Action::Respond(saved.responder, Ok(row)));
                }
                None if saved.responder.is_closed() => {}
                None => self.waiting.reaches.push(saved),
            }
        }
    }
}
