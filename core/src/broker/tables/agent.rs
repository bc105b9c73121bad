//! What a session's guest has reported on the current link, and what it has been told.

use heapless::Vec;

use crate::model::limits::{PROMPTS, RECONNECT_GRACE, SHIM_TIMEOUT};
use crate::model::{Activity, Halt, Notice, PermissionPrompt, Presence, Time};

/// The unstored state of a session's agent. A guest reports it again on each new link.
pub(crate) struct AgentState {
    /// For a delegate that waits, when git is next asked about the work that it waits for.
    pub merge_check_due: Time,
    /// The open permission prompts, oldest first.
    pub prompts: Vec<PermissionPrompt, PROMPTS, u8>,
    presence: Option<Presence>,
    active_at: Time,
    obstructed_at: Time,
    shim_due: Time,
    reset_announced: bool,
    launch_ordered: bool,
    ordered_notice: Option<Notice>,
}

impl AgentState {
    pub fn new(now: Time) -> Self {
        Self {
            merge_check_due: now,
            prompts: Vec::new(),
            presence: None,
            active_at: now,
            obstructed_at: now,
            shim_due: Time::NEVER,
            reset_announced: false,
            launch_ordered: false,
            ordered_notice: None,
        }
    }

    /// The guest's latest report on the current link.
    pub fn presence(&self) -> Option<Presence> {
        self.presence
    }

    pub fn is(&self, activity: Activity) -> bool {
        self.presence.is_some_and(|presence| presence.activity == activity)
    }

    /// Why the agent's last turn ended early, if it did.
    pub fn halt(&self) -> Option<Halt> {
        self.presence?.halt
    }

    /// When the agent's activity last changed.
    pub fn active_at(&self) -> Time {
        self.active_at
    }

    /// When the obstacle to notices last changed.
    pub fn obstructed_at(&self) -> Time {
        self.obstructed_at
    }

    /// When the session will need the operator, unless a shim connects first.
    pub fn shim_due(&self) -> Time {
        self.shim_due
    }

    /// When the usage limit that halted the agent resets, unless the agent has had a note about it.
    pub fn unannounced_reset(&self) -> Option<Time> {
        self.presence?.resets.filter(|_| !self.reset_announced)
    }

    pub fn set_reset_announced(&mut self, announced: bool) {
        self.reset_announced = announced;
    }

    /// Takes a report from the guest, and returns the previous one.
    pub fn observe(&mut self, presence: Presence, now: Time) -> Option<Presence> {
        let before = self.presence.replace(presence);
        if before.is_none_or(|before| before.activity != presence.activity) {
            self.active_at = now;
        }
        if before.is_none_or(|before| before.obstacle != presence.obstacle) {
            self.obstructed_at = now;
        }
        self.reset_announced &= before.is_none_or(|before| before.resets == presence.resets);
        self.shim_due = match before {
            _ if presence.shim => Time::NEVER,
            None => now + SHIM_TIMEOUT,
            Some(before) if before.shim => now + RECONNECT_GRACE,
            // A dialog can keep the shim from starting, so the timeout runs from the dialog's end.
            Some(before) if before.activity == Activity::Dialog => now + SHIM_TIMEOUT,
            Some(_) => self.shim_due,
        };
        before
    }

    /// Returns `true` if the order for the current launch has yet to be sent on this link, and
    /// counts it as sent.
    pub fn order_launch(&mut self) -> bool {
        !core::mem::replace(&mut self.launch_ordered, true)
    }

    /// Returns `true` if this differs from the last notice ordered on this link, and counts it as
    /// ordered.
    pub fn order_notice(&mut self, notice: Option<Notice>) -> bool {
        core::mem::replace(&mut self.ordered_notice, notice) != notice
    }

    /// Forgets the reports and orders, when the process or the link is gone.
    pub fn forget(&mut self) {
        (self.presence, self.ordered_notice, self.launch_ordered) = (None, None, false);
        self.shim_due = Time::NEVER;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MessageId;

    #[test]
    fn the_shim_deadline_follows_the_reports() {
        let mut agent = AgentState::new(Time(0));
        for (now, activity, shim, due) in [
            (1, Activity::Starting, false, Time(1) + SHIM_TIMEOUT),
            (2, Activity::Dialog, false, Time(1) + SHIM_TIMEOUT),
            (3, Activity::Idle, false, Time(3) + SHIM_TIMEOUT),
            (4, Activity::Idle, true, Time::NEVER),
            (5, Activity::Idle, false, Time(5) + RECONNECT_GRACE),
        ] {
            agent.observe(Presence { activity, shim, ..Presence::default() }, Time(now));
            assert_eq!(agent.shim_due(), due);
        }
        assert_eq!((agent.active_at(), agent.obstructed_at()), (Time(3), Time(1)));
    }

    #[test]
    fn an_order_goes_out_once_on_each_link() {
        let mut agent = AgentState::new(Time(0));
        let notice = Some(Notice { number: 1, through: MessageId(1), urgent: false });
        for _link in 0..2 {
            assert!(agent.order_launch() && agent.order_notice(notice));
            assert!(!agent.order_launch() && !agent.order_notice(notice));
            agent.forget();
        }
    }
}
