//! Applying guests' reports about their sessions.

use super::directory::folder_name;
use crate::broker::{Lookup, Step};
use crate::model::{
    Activity, Cause, Digest, Life, MachineId, Policy, Presence, Refusal, Session, SessionId,
};
use crate::protocol::wire::{Ending, Order, Report};

impl Step<'_, '_> {
    /// Applies a guest's report, but only about a session of its own machine.
    pub fn on_report(
        &mut self,
        machine: MachineId,
        id: SessionId,
        report: Report<'_>,
    ) -> Result<(), Refusal> {
        let own = self.broker.session(id).filter(|_| self.broker.speaks_for(machine, id));
        let Some(&Session { life, launches, parent, .. }) = own else {
            self.answer_stray_report(machine, id, report);
            return Err(Refusal::NoIdentity);
        };
        match report {
            Report::Placed { folder, .. } => {
                self.edit_session(id, |session| {
                    session.folder = Digest::caseless(folder_name(folder))
                });
            }
            // A delegate that is brought back may still have the process that was told to end.
            Report::Alive { launch, .. }
                if life == Life::Starting && parent.is_some() && launch < launches => {}
            Report::Alive { presence, .. } => self.on_alive(id, presence),
            Report::Conversation(conversation) => {
                self.on_conversation(id, Digest::of([conversation]))
            }
            Report::TurnEnded => {
                self.release_blocked(id);
                self.end_turn(id, false);
            }
            Report::Prompted => {
                self.restart_hops(id);
                self.on_prompted(id);
            }
            // In a sync this comes before `Alive`, so the session may still be on record as ended.
            Report::PromptOpened(prompt) => self.on_prompt_opened(id, prompt),
            Report::PromptClosed(token) => self.on_prompt_closed(id, token),
            Report::Noticed(notice) => self.on_noticed(id, notice),
            Report::Ended { launch, ending } => {
                // `Forget` must reach the guest before any order to launch the session again.
                self.order(machine, id, Order::Forget);
                if life.is_over() {
                    // A process that was told to end may have opened a prompt on its way out.
                    self.forget_prompts(id);
                    self.broker.mark_dirty(id);
                }
                if life == Life::Running || (life == Life::Starting && launch == launches) {
                    self.on_ended(id, ending);
                }
            }
            Report::Mode(_)
            | Report::Model(..)
            | Report::Repository(_)
            | Report::Project(_)
            | Report::LastTurn { .. }
            | Report::Usage(..) => {}
        }
        Ok(())
    }

    /// Answers a report about a session that is archived, unknown or on another machine.
    fn answer_stray_report(&mut self, machine: MachineId, id: SessionId, report: Report<'_>) {
        let order = match report {
            Report::Alive { .. } => match self.world.archived(Lookup::Id(id)) {
                Some(session) if session.machine == machine => Order::End,
                _ => Order::Forget,
            },
            Report::Ended { .. } => Order::Forget,
            _ => return,
        };
        self.order(machine, id, order);
    }

    fn on_alive(&mut self, id: SessionId, presence: Presence) {
        let Some(&Session { life, .. }) = self.broker.session(id) else { return };
        let before = self.broker.agent_mut(id).and_then(|agent| agent.observe(presence, self.now));
        let changed = before.is_none_or(|before| before.activity != presence.activity);
        self.broker.mark_dirty(id);
        if before.is_none() {
            self.mark_workers_dirty(id);
        }
        if let Some(found) = presence.access.filter(|_| life == Life::Starting) {
            self.on_started_with(id, found);
        }
        let class = self.broker.session(id).map(|session| session.class).unwrap_or_default();
        self.edit_session(id, |session| {
            (session.life, session.class) = (Life::Running, presence.class.unwrap_or(class));
        });
        if let Some(new) = presence.class.filter(|&new| new != class) {
            self.record_class(id, class, new);
        }
        if life != Life::Running {
            self.announce_delegate(id);
        }
        if changed && presence.activity == Activity::Idle {
            self.end_turn(id, false);
        }
    }

    /// Records a session's conversation. If a new session's first conversation belongs to an ended
    /// session, the operator has resumed that one by hand, and the two are merged.
    fn on_conversation(&mut self, id: SessionId, conversation: Digest) {
        let Some(entry) = self.broker.entry(id) else { return };
        let (machine, presence) = (entry.session().machine, entry.agent.presence());
        // Otherwise a delegate could shed its inherited limits by naming another session's
        // conversation.
        let is_new = entry.session().conversation.is_none() && entry.session().parent.is_none();
        let blank = is_new && entry.is_unused();
        let Some(old) = blank.then(|| self.reclaim_conversation(machine, conversation)).flatten()
        else {
            return self.edit_session(id, |session| session.conversation = Some(conversation));
        };
        if let Some(new) = self.archive_record(id) {
            self.edit_session(old, |session| {
                session.nickname = new.nickname.or(session.nickname.take());
                (session.access, session.class) = (session.access_with(new.access), new.class);
                if new.policy != Policy::UNSET {
                    session.policy = new.policy;
                }
            });
        }
        self.order(machine, id, Order::Become(old));
        if let Some(presence) = presence {
            self.on_alive(old, presence);
        }
    }

    pub fn on_ended(&mut self, id: SessionId, ending: Ending<'_>) {
        let life = match ending {
            Ending::Lost => Life::Lost,
            Ending::NoCredentials(_) => Life::NoCredentials,
            Ending::Exited(_) | Ending::NotStarted(_) => Life::Ended,
        };
        self.set_life(id, life);
        self.end_turn(id, true);
        match ending {
            Ending::Lost | Ending::NoCredentials(_) => {}
            Ending::Exited(how) => self.fail_owed(id, Cause::Exited(how)),
            Ending::NotStarted(cause) => {
                self.fail_owed(id, Cause::NotStarted(cause));
                self.stop_resuming(id, Cause::NotStarted(cause));
            }
        }
    }

    /// Forgets the state that a session's guest has reported, what it has been told, and the calls that
    /// it carried.
    pub fn forget_presence(&mut self, id: SessionId) {
        if let Some(agent) = self.broker.agent_mut(id) {
            agent.forget();
        }
        self.release_blocked(id);
        self.drop_calls(id.into(), |_| true);
    }
}
