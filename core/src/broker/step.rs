//! One step of the broker: apply an input, then settle every session that it made dirty.

use crate::broker::tables::SessionEntry;
use crate::broker::{Broker, Effect, Input, Setup, World};
use crate::model::{Refusal, SessionId, Time, Timer};

/// A broker in the middle of one input, with its world and the time. The rule modules add their
/// methods to this type.
pub(crate) struct Step<'s, 'a> {
    pub broker: &'s mut Broker<'a>,
    pub world: &'s mut dyn World,
    pub now: Time,
}

impl Step<'_, '_> {
    pub(super) fn apply(&mut self, input: Input<'_>) -> Result<Option<SessionId>, Refusal> {
        match input {
            Input::Tick => self.tick(),
            Input::Configure(setup) => self.configure(setup)?,
            Input::Call(incoming) => self.on_call(incoming),
            Input::Abandon(machine, caller, id) => {
                self.abandon_calls(machine, caller, |call| call == id)
            }
            Input::Closed(machine, caller, link) => {
                self.abandon_calls(machine, caller, |call| call.link == link)
            }
            Input::Screened(to, id, screening) => self.on_screened(to, id, screening),
            Input::Copied(to, id) => self.on_copied(to, id),
            Input::Failed(to, id, code) => self.on_failed(to, id, code),
            Input::Connected(machine) => self.on_connected(machine),
            Input::Synced(machine) => self.on_synced(machine),
            Input::Disconnected(machine) => self.on_disconnected(machine),
            Input::StartFailed(machine, cause) => self.on_start_failed(machine, cause),
            Input::FromPeer(host, event, screened) => {
                return self.on_peer_event(host, event, screened);
            }
            Input::Report(machine, id, report) => self.on_report(machine, id, report)?,
            Input::Project(machine, id, policy) => self.set_project(machine, id, policy)?,
            Input::Join(new_session, conversation) => {
                return self.join(new_session, conversation).map(Some);
            }
            Input::Run(new_session) => return self.run(new_session).map(Some),
            Input::Name(id, nickname) => self.rename(id, nickname)?,
            Input::Resume(id) => self.resume(id)?,
            Input::Archive(id) => self.archive_for_operator(id)?,
            Input::Restore(id) => self.restore(id)?,
            Input::Set(id, policy) => self.set_policy(id, policy)?,
            Input::SetAccess(id, access) => self.set_access(id, access)?,
            Input::Approve { message, always } => self.approve(message, always)?,
            Input::ApproveLate { message, call, always } => {
                self.approve_late(message, call, always)?
            }
            Input::Deny(message) => self.deny(message)?,
            Input::AnswerPrompt { prompt, allow } => self.answer_prompt(prompt, allow)?,
            Input::FinishedUnwatched(id) => self.on_finished_unwatched(id),
            Input::Seen(id) => self.on_seen(id),
            Input::Merge(proposal) => self.propose(proposal)?,
            Input::ApproveLanding(id) => self.approve_landing(id)?,
            Input::DenyLanding(id) => self.deny_landing(id)?,
            Input::StepDone(id, step, outcome) => self.on_step_done(id, step, outcome),
            Input::BranchAt(author, head) => self.on_branch_at(author, head),
            Input::WorkChanged => self.mark_deferred_dirty(),
            Input::BringBack(work) => _ = self.bring_back(work)?,
            Input::ComingConflict(exchanges, files) => self.warn_of_conflict(exchanges, files),
            Input::AwaitsTrust(id, awaits) => self.edit_session(id, |it| it.awaits_trust = awaits),
        }
        Ok(None)
    }

    fn configure(&mut self, setup: Setup<'_>) -> Result<(), Refusal> {
        self.set_machines(setup.machines)?;
        self.broker.config = setup.config;
        self.archive_orphaned_proxies();
        self.enforce_reach();
        self.review_holds();
        self.advance_landings();
        self.mark_all_dirty();
        Ok(())
    }

    fn tick(&mut self) {
        let mut timer = Timer::new(self.now);
        self.for_each_session(
            |entry| timer.is_due(entry.due),
            |step, id| step.broker.mark_dirty(id),
        );
        self.close_script_floods_if_due(&mut timer);
        self.broker.deadline = timer.next;
        self.advance_landings();
    }

    /// Does whatever a session's state calls for, and schedules the next time that it may call for
    /// more.
    pub(super) fn settle(&mut self, id: SessionId) {
        let mut timer = Timer::new(self.now);
        self.check_dependencies(id, &mut timer);
        self.advance_transit(id, &mut timer);
        let own = self.broker.host_of(id.into()).is_none();
        if own {
            self.expire_leases(id, &mut timer);
            self.serve_blocked(id, &mut timer);
            self.lapse_requests(id, &mut timer);
            self.remind_idle_worker(id, &mut timer);
            self.wake(id, &mut timer);
            self.continue_work(id, &mut timer);
        } else {
            self.lapse_requests(id, &mut timer);
            self.report_lost_link(id, &mut timer);
            self.query_again_if_due(id, &mut timer);
        }
        self.report_halts(id, &mut timer);
        self.update_needs(id, &mut timer);
        self.close_flood_if_due(id.into(), &mut timer);
        if own {
            self.archive_if_stale(id, &mut timer);
        } else {
            self.archive_proxy_if_unused(id, &mut timer);
        }
        if let Some(entry) = self.broker.tables.sessions.get_mut(id) {
            entry.due = timer.next;
            self.broker.wake_at(timer.next);
        }
    }

    /// Visits the sessions for which `matches` returns `true`, oldest first. A visit may add and
    /// remove sessions.
    pub fn for_each_session(
        &mut self,
        mut matches: impl FnMut(&SessionEntry) -> bool,
        mut visit: impl FnMut(&mut Self, SessionId),
    ) {
        let mut next = SessionId(0);
        while let Some(entry) =
            { self.broker.tables.sessions.iter_from(next).find(|it| matches(it)) }
        {
            let id = entry.session().id;
            visit(self, id);
            next = SessionId(id.0 + 1);
        }
    }

    pub fn mark_all_dirty(&mut self) {
        self.for_each_session(|_| true, |step, id| step.broker.mark_dirty(id));
    }

    pub fn emit(&mut self, effect: Effect<'_>) {
        self.world.apply(effect);
    }
}
