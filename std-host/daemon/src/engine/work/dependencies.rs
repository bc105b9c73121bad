//! The facts for delegations that come after others: whether those have reached their target, and
//! where the result is.

use recado_core::{ExchangeId, Input, LandingStatus, SessionId, Work, WorkState};
use recado_ipc::requests::{CountUnmerged, StartPoint};
use recado_profile::Place;
use recado_store::{Result, SessionDetails, Store, StoredLanding};

use crate::engine::Engine;
use crate::engine::commands::split_store_error;
use crate::engine::tasks::Task;

/// Whether a delegate's work has reached its target, as far as the store knows.
pub fn work_state(store: &Store, author: SessionId) -> Result<WorkState> {
    let SessionDetails { branch, work, .. } = store.session_details(author)?;
    let is_current = |it: &StoredLanding| work.head.is_none_or(|head| head == it.landing.head);
    let landing = store.latest_landing(author, false)?.filter(is_current);
    let is_empty = branch.is_none() || work.changed.is_some_and(|it| it.files == 0);
    Ok(match landing.map(|it| it.landing.status) {
        Some(LandingStatus::Landed) => WorkState::Merged,
        _ if is_empty || work.merged => WorkState::Merged,
        Some(LandingStatus::Denied) => WorkState::Dropped,
        _ if work.discarded => WorkState::Dropped,
        _ => WorkState::Unmerged,
    })
}

impl Engine<'_> {
    /// Asks git whether an accepted delegation's commits were merged without Recado.
    pub(in crate::engine) fn check_merged(&mut self, id: ExchangeId) -> Result<()> {
        let work = Work::from(&self.world.store.exchange(id)?);
        let Ok(subject) = split_store_error(self.subject(work))? else { return Ok(()) };
        let session = work.author;
        self.spawn(
            |_| true,
            async move |task: Task| {
                if task.ask(subject.machine, CountUnmerged { session }).await? > 0 {
                    return Ok(());
                }
                task.step(move |engine| {
                    engine
                        .world
                        .store
                        .update_session_details(session, |it| it.work.merged = true)?;
                    Ok(engine.apply_input(Input::WorkChanged)?)
                })
                .await
            },
        );
        Ok(())
    }

    /// Has a delegate's worktree start from the branch that the delegations before it landed in,
    /// unless its asker named another start. Returns the cause if there is no one such branch.
    pub(in crate::engine) fn start_from_result(
        &self,
        delegate: SessionId,
        place: &mut Place,
    ) -> Result<Option<String>> {
        let store = &self.world.store;
        let Place::Worktree { source, start, .. } = place else { return Ok(None) };
        let mut targets = Vec::new();
        for id in store.delegation_of(delegate)?.into_iter().flat_map(|it| it.after) {
            let author = store.exchange(id)?.worker;
            let is_same = matches!(&store.session_details(author)?.place, Place::Worktree { source: its, .. } if its == source);
            // A branch that has landed is gone, so a `base` that names it means its result.
            let is_wanted = [StartPoint::Head, StartPoint::Work(author)].contains(start);
            let landed = store.latest_landing(author, true)?.filter(|_| is_same && is_wanted);
            targets.extend(landed.map(|it| it.details.into).filter(|it| !targets.contains(it)));
        }
        if targets.len() > 1 {
            return Ok(Some("the delegations before it landed in different branches; delegate again with `base`".into()));
        }
        if let Some(target) = targets.pop() {
            *start = StartPoint::Revision(target);
        }
        Ok(None)
    }
}
