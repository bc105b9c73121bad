//! The record: a row for each message and each decision on it.

use crate::broker::Step;
use crate::dispatch::Asked;
use crate::limits::{FLOOD_ROWS, FLOOD_WINDOW};
use crate::time::Alarm;
use crate::word::words;
use crate::{
    Address, Call, Cause, Class, Code, Effect, Envelope, Hold, MachineId, Party, Refusal, Session,
    SessionId, Time,
};

words! {
    /// What was decided about a message.
    pub enum Decision {
        /// Its recipient can read it.
        Relayed = "relayed",
        /// Screening stopped it.
        Withheld = "withheld",
        /// It waits for the operator.
        Held = "held",
        /// The operator, or a change of settings, let it through.
        Approved = "approved",
        /// The operator turned it down.
        Denied = "denied",
        /// Its time ran out before it was relayed.
        Expired = "expired",
        /// A check failed.
        Refused = "refused",
    }
}

/// Why it was so decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason<'a> {
    /// Screening flagged it, and was set to log only, or overruled.
    Flagged,
    /// It is held for this reason.
    Held(Hold),
    /// This host holds it for a reason of its own, or its operator has let it through late.
    There(MachineId),
    /// The operator trusts these two from now on.
    Always,
    /// What held it no longer applies.
    Settings,
    /// Its exchange ended.
    Withdrawn,
    /// It ends an exchange that its recipient never saw, so it is not shown either.
    Unseen,
    /// It was turned down for this cause.
    Cause(Cause<'a>),
}

/// One row of the timeline.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a> {
    /// A decision on a message that was accepted.
    Message(&'a Envelope, Decision, Option<Reason<'a>>),
    /// This caller, on this machine, was refused a send; to this session, if it addressed one.
    Refusal(Party, MachineId, &'a Call<'a>, Option<SessionId>, Refusal),
    /// This caller was refused so many more times with this code.
    Flood(Party, MachineId, Code, u16),
    /// A session went from one permission class to another.
    Class(SessionId, MachineId, Class, Class),
    /// A session changed its class so many more times, and has this one now.
    Flips(SessionId, MachineId, u16, Class),
}

/// One caller's refusals and changes of class in the current period.
#[derive(Clone, Copy, Default)]
pub(crate) struct Flood {
    until: Option<Time>,
    counts: [u16; Code::ALL.len()],
    flips: u16,
}

impl Step<'_, '_> {
    pub fn record(&mut self, envelope: &Envelope, decision: Decision, reason: Option<Reason<'_>>) {
        self.emit(Effect::Row(Row::Message(envelope, decision, reason)));
    }

    /// Records a change of class. The first few get a row each, and the rest are counted.
    pub fn record_class(&mut self, id: SessionId, from: Class, to: Class) {
        let Some(seat) = self.broker.seats.get_mut(id) else { return };
        let (machine, flood) = (seat.session.machine, &mut seat.desk.flood);
        flood.until.get_or_insert(self.now + FLOOD_WINDOW);
        flood.flips = flood.flips.saturating_add(1);
        if flood.flips <= FLOOD_ROWS {
            self.emit(Effect::Row(Row::Class(id, machine, from, to)));
        }
        self.broker.touch(id);
    }

    /// Records a refused send. The first few of a kind get a row each, and the rest are counted.
    pub fn record_refusal(&mut self, asked: Asked<'_>, refusal: Refusal) {
        let now = self.now;
        let Some(desk) = self.broker.desk_mut(asked.from).filter(|_| asked.call.kind().is_some())
        else {
            return;
        };
        let until = *desk.flood.until.get_or_insert(now + FLOOD_WINDOW);
        let count = &mut desk.flood.counts[refusal.code() as usize];
        *count = count.saturating_add(1);
        if *count <= FLOOD_ROWS {
            let to = match *asked.call {
                Call::SendMessage { to, .. } | Call::Request { to, .. } => {
                    self.broker.resolve(asked.from, Address::new(to), self.world).ok()
                }
                _ => None,
            };
            self.emit(Effect::Row(Row::Refusal(
                asked.from,
                asked.incoming.machine,
                asked.call,
                to,
                refusal,
            )));
        }
        match asked.from {
            Party::Session(id) => self.broker.touch(id),
            _ => self.broker.wake_at(until),
        }
    }

    /// Adds the summary rows of a caller whose period is over.
    pub fn sum_up_refusals(&mut self, party: Party, alarm: &mut Alarm) {
        if self
            .broker
            .desk(party)
            .and_then(|desk| desk.flood.until)
            .is_some_and(|until| alarm.rings(until))
        {
            self.close_flood(party);
        }
    }

    pub fn sum_up_scripts(&mut self, alarm: &mut Alarm) {
        for index in 0..self.broker.berths.rows().len() {
            self.sum_up_refusals(Party::Script(self.broker.berths.rows()[index].machine.id), alarm);
        }
    }

    pub fn close_flood(&mut self, party: Party) {
        let flood = self.broker.desk_mut(party).map(|desk| core::mem::take(&mut desk.flood));
        let Some((flood, machine)) = flood.zip(self.broker.machine_of(party)) else { return };
        for (&code, count) in
            Code::ALL.iter().zip(flood.counts).filter(|&(_, count)| count > FLOOD_ROWS)
        {
            self.emit(Effect::Row(Row::Flood(party, machine, code, count - FLOOD_ROWS)));
        }
        let flipped = party.session().filter(|_| flood.flips > FLOOD_ROWS);
        if let Some(&Session { id, class, .. }) = flipped.and_then(|id| self.broker.session(id)) {
            self.emit(Effect::Row(Row::Flips(id, machine, flood.flips - FLOOD_ROWS, class)));
        }
    }
}
