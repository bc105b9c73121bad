//! Looks for open delegations whose changes would conflict, when one of them may have changed.
//!
//! Nothing is polled. A machine looks once at a time, and once more if something happened meanwhile.

use std::time::Duration;

use recado_core::{Input, MachineId, SessionId};
use recado_ipc::requests::{ComingConflict, FindConflicts};
use recado_store::Result;

use crate::engine::Engine;
use crate::engine::tasks::{Task, TaskResult, within};
use crate::render::{LISTED_PATHS, list_paths};

/// How long a machine may take to look.
const TIMEOUT: Duration = Duration::from_secs(3 * 60);

/// The most warnings about one pair. Each one after the first is for files that were not named yet.
const WARNINGS_PER_PAIR: usize = 3;

impl Engine<'_> {
    /// Has the machines with this session's worktree and branch look for conflicts.
    pub(in crate::engine) fn look_for_conflicts(
        &mut self,
        session: Option<SessionId>,
    ) -> Result<()> {
        let Some(worker) = self.open_delegation_with_branch(session)?.map(|it| it.worker) else {
            return Ok(());
        };
        for machine in self.machines_of_work(worker)? {
            if self.work.scans.insert(machine, true).is_none() {
                self.spawn(|_| true, move |task| scan(task, machine));
            }
        }
        Ok(())
    }

    fn machines_of_work(&self, worker: SessionId) -> Result<Vec<MachineId>> {
        let origin = self.world.store.session_details(worker)?.work.origin.map(MachineId);
        Ok(self.broker.machine_of(worker.into()).into_iter().chain(origin).collect())
    }

    /// The delegates for a machine to compare, if it has to look again and has two or more.
    fn next_scan(&mut self, machine: MachineId) -> Result<Option<Vec<SessionId>>> {
        let mut sessions = Vec::new();
        if self.work.scans.insert(machine, false) == Some(true) {
            for worker in self.broker.exchanges().filter(|it| !it.request).map(|it| it.worker) {
                sessions
                    .extend(self.machines_of_work(worker)?.contains(&machine).then_some(worker));
            }
        }
        if sessions.len() < 2 {
            self.work.scans.remove(&machine);
            return Ok(None);
        }
        Ok(Some(sessions))
    }

    /// Warns of a conflict, unless both sides have been told of all of its files.
    fn warn_of_conflict(
        &mut self,
        ComingConflict { mut sessions, files }: ComingConflict,
        listed: &str,
    ) -> Result<()> {
        sessions.sort();
        let [first, second] = sessions;
        let delegations = (
            self.open_delegation_with_branch(Some(first))?,
            self.open_delegation_with_branch(Some(second))?,
        );
        let (Some(one), Some(other)) = delegations else { return Ok(()) };
        let (exchanges, mut earlier) =
            ([one.id, other.id], self.world.store.session_details(first)?.work.warnings);
        earlier.retain(|(with, _)| *with == second);
        let is_named = |file: &String| earlier.iter().any(|(_, named)| named.contains(file));
        if first == second || earlier.len() >= WARNINGS_PER_PAIR || files.iter().all(is_named) {
            return Ok(());
        }
        self.world
            .store
            .update_session_details(first, |it| it.work.warnings.push((second, files)))?;
        self.apply_input(Input::ComingConflict(exchanges, listed))
    }
}

async fn scan(task: Task, machine: MachineId) -> TaskResult<()> {
    while let Some(sessions) = task.step(move |engine| Ok(engine.next_scan(machine)?)).await? {
        // A warning is advice, so a failure to look is not reported. A landing finds the conflict anyway.
        let found =
            within(TIMEOUT, task.ask(machine, FindConflicts { sessions: sessions.clone() })).await;
        let asked_about = |it: &ComingConflict| it.sessions.iter().all(|id| sessions.contains(id));
        for mut conflict in
            found.unwrap_or_default().into_iter().filter(asked_about).take(sessions.len().pow(2))
        {
            conflict.files.truncate(LISTED_PATHS);
            let listed = task.cleared(list_paths(&conflict.files)).await;
            task.step(move |engine| Ok(engine.warn_of_conflict(conflict, &listed)?)).await?;
        }
    }
    Ok(())
}
