//! Writing timeline rows. A caller that repeats itself gets a few rows and then one summary.

use crate::broker::{Effect, Step};
use crate::delivery::IdentifiedCall;
use crate::model::{
    Address, Call, Class, Decision, Envelope, Machine, Party, Reason, Refusal, Row, Session,
    SessionId, Timer,
};

impl Step<'_, '_> {
    pub fn record_decision(
        &mut self,
        envelope: &Envelope,
        decision: Decision,
        reason: Option<Reason<'_>>,
    ) {
        self.emit(Effect::Row(Row::Message(envelope, decision, reason)));
    }

    /// Records a change of class. The first few in a window get a row each, and the rest are
    /// counted.
    pub fn record_class(&mut self, id: SessionId, from: Class, to: Class) {
        let Some(&Session { machine, .. }) = self.broker.session(id) else { return };
        if self.broker.flood_mut(id.into()).is_some_and(|it| it.count_class_change(self.now)) {
            self.emit(Effect::Row(Row::Class(id, machine, from, to)));
        }
        self.broker.mark_dirty(id);
    }

    /// Records a refused send. The first few with each code get a row each, and the rest are
    /// counted.
    pub fn record_refusal(&mut self, identified: IdentifiedCall<'_>, refusal: Refusal) {
        let is_send = identified.call.kind().is_some();
        let Some(flood) = self.broker.flood_mut(identified.from).filter(|_| is_send) else {
            return;
        };
        let gets_row = flood.count_refusal(refusal.code(), self.now);
        let until = flood.window_end();
        if gets_row {
            let to = match *identified.call {
                _ if identified.call.recipients().is_some() => identified.member,
                Call::SendMessage { to, .. } | Call::Request { to, .. } => {
                    self.broker.resolve(identified.from, Address::new(to), self.world).ok()
                }
                _ => None,
            };
            self.emit(Effect::Row(Row::Refusal(
                identified.from,
                identified.incoming.machine,
                identified.call,
                to,
                refusal,
            )));
        }
        match identified.from {
            Party::Session(id) => self.broker.mark_dirty(id),
            _ => self.broker.wake_at(until),
        }
    }

    /// Ends a caller's flood window if its time is up.
    pub fn close_flood_if_due(&mut self, party: Party, timer: &mut Timer) {
        if self.broker.caller(party).is_some_and(|it| timer.is_due(it.flood.window_end())) {
            self.close_flood(party);
        }
    }

    pub fn close_script_floods_if_due(&mut self, timer: &mut Timer) {
        let mut index = 0;
        while let Some(&Machine { id, .. }) = { self.broker.tables().machines.iter().nth(index) } {
            self.close_flood_if_due(Party::Script(id), timer);
            index += 1;
        }
    }

    /// Ends a caller's flood window, with a summary row for whatever got no row of its own.
    pub fn close_flood(&mut self, party: Party) {
        let flood = self.broker.flood_mut(party).map(core::mem::take);
        let Some((flood, machine)) = flood.zip(self.broker.machine_of(party)) else { return };
        for (code, count) in flood.suppressed_refusals() {
            self.emit(Effect::Row(Row::Refusals(party, machine, code, count)));
        }
        if let Some(count) = flood.suppressed_class_changes()
            && let Some(&Session { id, class, .. }) =
                party.session().and_then(|id| self.broker.session(id))
        {
            self.emit(Effect::Row(Row::ClassChanges(id, machine, count, class)));
        }
    }
}
