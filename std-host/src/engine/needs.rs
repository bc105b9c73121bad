//! Who needs the operator: the guests' status lines, and `notify_command`.
//!
//! The broker says when a need begins. From then on that session is looked at after each batch,
//! which catches the need's end, a new name and an archiving alike.

use std::collections::{BTreeMap, HashMap};

use recado_core::wire::HostToGuest;
use recado_core::{MachineId, Need, SessionId};

use super::Engine;
use super::actions::Action;
use crate::store::Result;
use crate::wording;

#[derive(Default)]
pub(super) struct Needy {
    /// The needs that have begun, and are not known to be over. They are stored too, so that a
    /// restart does not announce them again.
    begun: BTreeMap<SessionId, Vec<Need>>,
    /// The names that each machine's link last carried.
    lines: HashMap<MachineId, String>,
}

impl Needy {
    /// A new link may lead to a guest that shows anything.
    pub(super) fn forget_line(&mut self, machine: MachineId) {
        self.lines.remove(&machine);
    }
}

impl Engine<'_> {
    /// Takes over what the last host had announced.
    pub(super) fn recall_alerts(&mut self) -> Result<()> {
        for id in self.broker.sessions().chain(self.broker.stand_ins()).map(|it| it.id) {
            let alerted = self.ledger.store.dossier(id)?.alerted;
            let needs =
                Need::ALL.iter().filter(|need| alerted.iter().any(|it| it == need.as_str()));
            if !alerted.is_empty() {
                self.needy.begun.insert(id, needs.copied().collect());
            }
        }
        Ok(())
    }

    pub(super) fn begin_need(&mut self, id: SessionId, need: Need) -> Result<()> {
        let begun = self.needy.begun.entry(id).or_default();
        if begun.contains(&need) {
            return Ok(());
        }
        begun.push(need);
        let store = &self.ledger.store;
        if store.dossier(id)?.alerted.iter().any(|it| it == need.as_str()) {
            return Ok(());
        }
        store.amend_dossier(id, |it| it.alerted.push(need.as_str().to_owned()))?;
        // The need stays listed. A guest can make up any number of them.
        let link = self.broker.machine_of(id.into()).and_then(|machine| self.links.get(&machine));
        if link.is_none_or(|link| link.may_alert()) {
            self.actions.push(Action::Notify {
                command: self.ledger.settings.notify_command.clone(),
                session: store.label(id)?.trim_start_matches('@').to_owned(),
                reason: wording::need(need),
            });
        }
        Ok(())
    }

    /// Tells each guest whose line has changed.
    pub(super) fn show_needs(&mut self) -> Result<()> {
        self.end_needs()?;
        let needy = self.needy.begun.keys().filter(|&&id| self.broker.needs(id).next().is_some());
        let needy: Vec<_> = needy.filter_map(|&id| self.broker.session(id)).collect();
        let named = needy.iter().map(|it| Ok((it.machine, self.ledger.store.label(it.id)?)));
        let named: Vec<_> = named.collect::<Result<_>>()?;
        let lines = self.links.keys().map(|&machine| {
            let own = named.iter().filter(|(on, _)| machine.hears_needs_on(*on));
            let names = own.map(|(_, label)| label.trim_start_matches('@'));
            (machine, names.collect::<Vec<_>>().join(" "))
        });
        let changed: Vec<_> =
            lines.filter(|(machine, line)| self.needy.lines.get(machine) != Some(line)).collect();
        for (machine, line) in changed {
            self.send(machine, &HostToGuest::Needs(&line));
            self.needy.lines.insert(machine, line);
        }
        Ok(())
    }

    fn end_needs(&mut self) -> Result<()> {
        for (&id, needs) in &mut self.needy.begun {
            let before = needs.len();
            needs.retain(|&need| self.broker.may_need(id, need));
            if needs.len() < before {
                let words = needs.iter().map(|need| need.as_str().to_owned()).collect();
                self.ledger.store.amend_dossier(id, |it| it.alerted = words)?;
            }
        }
        self.needy.begun.retain(|_, needs| !needs.is_empty());
        Ok(())
    }
}
