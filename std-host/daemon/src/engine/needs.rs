//! Telling the operator who needs them, through the guests' status lines and `notify_command`.
//!
//! The broker reports when a need begins. From then on the session is checked after each batch,
//! which notices the end of the need, a rename and an archiving alike.

use std::collections::{BTreeMap, HashMap};
use std::process::Stdio;
use std::time::Duration;

use recado_core::wire::HostToGuest;
use recado_core::{MachineId, Need, SessionId};
use recado_store::Result;
use tokio::process::Command;

use super::Engine;
use crate::render;

/// How long `notify_command` may run.
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(60);

/// What the operator has already been told.
#[derive(Default)]
pub(super) struct Alerts {
    /// The needs that have begun and are not known to be over. They are also stored, so that a
    /// restart does not announce them again.
    begun: BTreeMap<SessionId, Vec<Need>>,
    /// The names that were last sent to each machine's status line.
    lines: HashMap<MachineId, String>,
}

impl Alerts {
    /// Forgets what a machine's status line shows, because a new link may lead to a new guest.
    pub(super) fn forget_line(&mut self, machine: MachineId) {
        self.lines.remove(&machine);
    }
}

impl Engine<'_> {
    /// Loads the needs that the previous host had already announced.
    pub(super) fn load_alerts(&mut self) -> Result<()> {
        for id in self.broker.sessions().chain(self.broker.proxies()).map(|it| it.id) {
            let alerted = self.world.store.session_details(id)?.alerted;
            let needs =
                Need::ALL.iter().filter(|need| alerted.iter().any(|it| it == need.as_str()));
            if !alerted.is_empty() {
                self.alerts.begun.insert(id, needs.copied().collect());
            }
        }
        Ok(())
    }

    /// Records a need, and runs `notify_command` unless the need has been announced before.
    pub(super) fn begin_need(&mut self, id: SessionId, need: Need) -> Result<()> {
        let begun = self.alerts.begun.entry(id).or_default();
        if begun.contains(&need) {
            return Ok(());
        }
        begun.push(need);
        let store = &self.world.store;
        if store.session_details(id)?.alerted.iter().any(|it| it == need.as_str()) {
            return Ok(());
        }
        store.update_session_details(id, |it| it.alerted.push(need.as_str().to_owned()))?;
        // A guest can invent any number of needs, so its notifications are rate-limited. The need
        // is listed anyway.
        let link = self.broker.machine_of(id.into()).and_then(|machine| self.links.get(&machine));
        if link.is_none_or(|link| link.may_alert()) {
            let (session, reason) = (store.label(id)?, render::describe_need(need));
            // A name has no braces, so the second replacement cannot match inside the first.
            let fill = |argument: &String| {
                argument
                    .replace("{session}", session.trim_start_matches('@'))
                    .replace("{reason}", reason)
            };
            let command = self.world.settings.notify_command.iter().map(fill).collect();
            self.after_commit.run(|services| drop(services.runtime.spawn(notify(command))));
        }
        Ok(())
    }

    /// Updates the status line of each guest on which it has changed.
    pub(super) fn update_status_lines(&mut self) -> Result<()> {
        self.end_needs()?;
        let ids = self.alerts.begun.keys().filter(|&&id| self.broker.needs(id).next().is_some());
        let sessions: Vec<_> = ids.filter_map(|&id| self.broker.session(id)).collect();
        let named = sessions.iter().map(|it| Ok((it.machine, self.world.store.label(it.id)?)));
        let named: Vec<_> = named.collect::<Result<_>>()?;
        let lines = self.links.keys().map(|&machine| {
            let own = named.iter().filter(|(on, _)| machine.hears_needs_on(*on));
            let names = own.map(|(_, label)| label.trim_start_matches('@'));
            (machine, names.collect::<Vec<_>>().join(" "))
        });
        let changed: Vec<_> =
            lines.filter(|(machine, line)| self.alerts.lines.get(machine) != Some(line)).collect();
        for (machine, line) in changed {
            self.send_to_guest(machine, &HostToGuest::Needs(&line));
            self.alerts.lines.insert(machine, line);
        }
        Ok(())
    }

    /// Forgets the needs that are over, so that they are announced again if they return.
    fn end_needs(&mut self) -> Result<()> {
        for (&id, needs) in &mut self.alerts.begun {
            let before = needs.len();
            needs.retain(|&need| self.broker.may_need(id, need));
            if needs.len() < before {
                let names = needs.iter().map(|need| need.as_str().to_owned()).collect();
                self.world.store.update_session_details(id, |it| it.alerted = names)?;
            }
        }
        self.alerts.begun.retain(|_, needs| !needs.is_empty());
        Ok(())
    }
}

async fn notify(command: Vec<String>) {
    let Some((program, arguments)) = command.split_first() else { return };
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
    match tokio::time::timeout(NOTIFY_TIMEOUT, command.status()).await {
        Ok(Ok(status)) if status.success() => {}
        Ok(Ok(status)) => tracing::warn!("notify_command: {program} ended with {status}"),
        Ok(Err(error)) => tracing::warn!("notify_command: cannot run {program}: {error}"),
        Err(_) => tracing::warn!("notify_command: {program} was ended, for taking too long"),
    }
}
