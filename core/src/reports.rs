//! What guests say of their sessions.

use crate::broker::Step;
use crate::directory::folder_name;
use crate::limits::{RECONNECT_GRACE, SHIM_PATIENCE};
use crate::wire::{Ending, Order, Report};
use crate::{
    Activity, Cause, Digest, Life, Lookup, MachineId, Policy, Presence, Refusal, Session,
    SessionId, Time,
};

impl Step<'_, '_> {
    /// Takes a guest's word, but only for a session of its own machine.
    pub fn report(
        &mut self,
        machine: MachineId,
        id: SessionId,
        report: Report<'_>,
    ) -> Result<(), Refusal> {
        let own = self.broker.session(id).filter(|_| self.broker.speaks_for(machine, id));
        let Some(&Session { life, launches, .. }) = own else {
            self.dismiss(machine, id, report);
            return Err(Refusal::NoIdentity);
        };
        match report {
            Report::Placed { folder, .. } => {
                self.edit(id, |session| session.folder = Digest::caseless(folder_name(folder)));
            }
            Report::Alive { presence, .. } => self.alive(id, presence),
            Report::Conversation(conversation) => self.conversation(id, Digest::of([conversation])),
            Report::TurnEnded => {
                self.release_blocked(id);
                self.turn_over(id, false);
            }
            Report::Prompted => self.restart_hops(id),
            Report::Noticed(notice) => self.noticed(id, notice),
            Report::Ended { launch, ending } => {
                // Before anything that launches it again.
                self.order(machine, id, Order::Forget);
                if life == Life::Running || (life == Life::Starting && launch == launches) {
                    self.ended(id, ending);
                }
            }
            Report::Mode(_) | Report::Project(_) => {}
        }
        Ok(())
    }

    /// Answers news of a session that is archived, unknown or another machine's.
    fn dismiss(&mut self, machine: MachineId, id: SessionId, report: Report<'_>) {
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

    fn alive(&mut self, id: SessionId, presence: Presence) {
        let now = self.now;
        let Some(seat) = self.broker.seats.get_mut(id) else { return };
        let before = seat.presence.replace(presence);
        let changed = before.is_none_or(|before| before.activity != presence.activity);
        if changed {
            seat.active_at = now;
        }
        if before.is_none_or(|before| before.obstacle != presence.obstacle) {
            seat.obstructed_at = now;
        }
        seat.told_of_reset &= before.is_none_or(|before| before.resets == presence.resets);
        seat.shim_due = match before {
            _ if presence.shim => Time::NEVER,
            None => now + SHIM_PATIENCE,
            Some(before) if before.shim => now + RECONNECT_GRACE,
            // Its time runs from when the operator lets it start.
            Some(before) if before.activity == Activity::Dialog => now + SHIM_PATIENCE,
            Some(_) => seat.shim_due,
        };
        let life = seat.session.life;

        self.broker.touch(id);
        if before.is_none() {
            self.touch_workers_of(id);
        }
        if let Some(found) = presence.access.filter(|_| life == Life::Starting) {
            self.started_with(id, found);
        }
        let class = self.broker.session(id).map(|session| session.class).unwrap_or_default();
        self.edit(id, |session| {
            (session.life, session.class) = (Life::Running, presence.class.unwrap_or(class));
        });
        if let Some(new) = presence.class.filter(|&new| new != class) {
            self.record_class(id, class, new);
        }
        if life != Life::Running {
            self.announce_delegate(id);
        }
        if changed && presence.activity == Activity::Idle {
            self.turn_over(id, false);
        }
    }

    /// A new session whose first conversation is an ended session's has resumed that one by hand.
    fn conversation(&mut self, id: SessionId, conversation: Digest) {
        let Some(seat) = self.broker.seats.get(id) else { return };
        let (machine, presence) = (seat.session.machine, seat.presence);
        // A delegate would otherwise shed what it inherited, by naming another's conversation.
        let is_new = seat.session.conversation.is_none() && seat.session.parent.is_none();
        let blank = is_new && seat.is_bare();
        let Some(old) = blank.then(|| self.reclaim(machine, conversation)).flatten() else {
            return self.edit(id, |session| session.conversation = Some(conversation));
        };
        if let Some(new) = self.retire(id) {
            self.edit(old, |session| {
                session.nickname = new.nickname.or(session.nickname.take());
                (session.access, session.class) = (session.access_with(new.access), new.class);
                if new.policy != Policy::UNSET {
                    session.policy = new.policy;
                }
            });
        }
        self.order(machine, id, Order::Become(old));
        if let Some(presence) = presence {
            self.alive(old, presence);
        }
    }

    pub fn ended(&mut self, id: SessionId, ending: Ending<'_>) {
        let life = match ending {
            Ending::Lost => Life::Lost,
            Ending::NoCredentials(_) => Life::NoCredentials,
            Ending::Exited(_) | Ending::NotStarted(_) => Life::Ended,
        };
        self.set_life(id, life);
        self.turn_over(id, true);
        match ending {
            Ending::Lost | Ending::NoCredentials(_) => {}
            Ending::Exited(how) => self.fail_owed(id, Cause::Exited(how)),
            Ending::NotStarted(cause) => {
                self.fail_owed(id, Cause::NotStarted(cause));
                self.stop_resuming(id, Cause::NotStarted(cause));
            }
        }
    }

    /// Forgets all that a session's guest has said and been told, and the calls that it carried.
    pub fn forget_presence(&mut self, id: SessionId) {
        if let Some(seat) = self.broker.seats.get_mut(id) {
            (seat.presence, seat.notice, seat.launch_ordered) = (None, None, false);
            seat.shim_due = Time::NEVER;
        }
        self.release_blocked(id);
        self.drop_calls(id.into(), |_| true);
    }
}
