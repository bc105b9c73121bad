//! Changing a machine's reach. The change is saved in the settings file, and applies when that is
//! reloaded.

use std::path::PathBuf;
use std::time::Duration;

use recado_api::request::SetReach;
use recado_api::{Failure, Machine};
use recado_core::Code;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::commands::CommandResult;
use super::responder::Responder;
use super::{Engine, Handle};

/// How long to wait for a saved file to apply.
const APPLY_TIMEOUT: Duration = Duration::from_secs(20);

/// A `reach` command whose change has been saved, but does not apply yet.
pub struct PendingReach {
    request: SetReach,
    responder: Responder<Machine>,
}

impl Handle {
    pub(super) async fn set_reach(
        &self,
        file: PathBuf,
        SetReach { machine, reach }: SetReach,
    ) -> Result<Machine, Failure> {
        let saved =
            spawn_blocking(move || recado_config::save_reach(&file, &machine, reach.as_deref()));
        let saved = saved.await.unwrap_or_else(|error| Err(error.into()));
        let (machine, reach) =
            saved.map_err(|error| Failure::new(Code::Invalid, format!("{error:#}")))?;
        let late = "the reach is saved, but does not apply yet; see `recado doctor`";
        let applied = timeout(APPLY_TIMEOUT, self.call(SetReach { machine, reach })).await;
        applied.map_err(|_| Failure::new(Code::OutcomeUnknown, late))?
    }
}

impl Engine<'_> {
    pub(super) fn await_reach(
        &mut self,
        request: &SetReach,
        responder: Responder<Machine>,
    ) -> CommandResult<()> {
        self.pending.reaches.push(PendingReach { request: request.clone(), responder });
        Ok(())
    }

    /// Answers the commands whose change now applies.
    pub(super) fn confirm_reaches(&mut self) {
        for saved in std::mem::take(&mut self.pending.reaches) {
            let settings = self.world.settings.machines.get(&saved.request.machine);
            let applies = settings.is_some_and(|machine| machine.reach == saved.request.reach);
            let id = self.broker.machine_named(&saved.request.machine).ok().filter(|_| applies);
            match id.and_then(|id| self.broker.machine(id)) {
                Some(machine) => {
                    let row = self.renderer().machine(machine);
                    self.after_commit.respond(saved.responder, Ok(row));
                }
                None if saved.responder.is_closed() => {}
                None => self.pending.reaches.push(saved),
            }
        }
    }
}
