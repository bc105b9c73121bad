//! Every change that a rule can make to the tables.
//!
//! The tables are private to the `broker` module, so rules change them only through these methods,
//! which keep the tables consistent with each other. Nothing here emits an effect: the rule that
//! changes a record also stores it.

use crate::broker::tables::{
    AgentState, BlockedCall, BlockedTable, CallList, CallerState, End, FloodCounter, MachineTable,
    Mailbox, MailboxTable, ProxyState, SessionTable, Tables, weight,
};
use crate::broker::{Broker, Mail};
use crate::model::{
    CallId, Connection, Contact, Envelope, Exchange, ExchangeId, Landing, LandingId, Machine,
    MachineId, MessageId, NeedSet, Party, Session, SessionId, Time,
};

/// Sessions.
impl Broker<'_> {
    /// Returns `false` if the table is full.
    pub(crate) fn add_session(&mut self, session: Session, now: Time) -> bool {
        self.tables.sessions.insert(session, now)
    }

    /// Returns the record before and after the change, if the two differ.
    pub(crate) fn update_session(
        &mut self,
        id: SessionId,
        change: impl FnOnce(&mut Session),
    ) -> Option<(Session, Session)> {
        self.tables.sessions.update(id, change)
    }

    /// Removes a session whose mailbox is empty. An exchange in which it has delivered stays open for
    /// the asker's verdict.
    pub(crate) fn remove_session(&mut self, id: SessionId) {
        if let Some(mut entry) = self.tables.sessions.remove(id) {
            self.tables.exchanges.unlink_worker(&mut entry.exchanges);
        }
    }

    /// Queues a session to be settled before the current step ends.
    pub(crate) fn mark_dirty(&mut self, id: SessionId) {
        self.tables.sessions.mark_dirty(id);
    }

    pub(crate) fn agent_mut(&mut self, id: SessionId) -> Option<&mut AgentState> {
        self.tables.sessions.get_mut(id).map(|entry| &mut entry.agent)
    }

    pub(crate) fn proxy_mut(&mut self, id: SessionId) -> Option<&mut ProxyState> {
        self.tables.sessions.get_mut(id).map(|entry| &mut entry.proxy)
    }

    /// Marks all of a peer's proxies as not listed on the current link.
    pub(crate) fn unlist_proxies(&mut self, host: MachineId) {
        let proxies = self.tables.sessions.iter_mut().filter(|it| it.session().machine == host);
        proxies.for_each(|entry| entry.proxy.unlist());
    }

    /// Returns the needs that the session had before.
    pub(crate) fn replace_needs(&mut self, id: SessionId, needs: NeedSet) -> NeedSet {
        self.tables
            .sessions
            .get_mut(id)
            .map_or(needs, |it| core::mem::replace(&mut it.needs, needs))
    }
}

/// Machines.
impl Broker<'_> {
    /// Adds a machine, or updates its settings.
    pub(crate) fn put_machine(&mut self, machine: Machine, now: Time) {
        if !self.tables.machines.update(&machine) {
            // Messages from a machine can outlive its removal from the settings.
            let load = self.count_load(machine.id);
            self.tables.machines.insert(machine, load, now);
        }
    }

    pub(crate) fn remove_machine(&mut self, id: MachineId) {
        self.tables.machines.remove(id);
    }

    pub(crate) fn set_connection(&mut self, id: MachineId, connection: Connection, now: Time) {
        self.tables.machines.set_connection(id, connection, now);
    }
}

/// Exchanges.
impl Broker<'_> {
    /// Adds an exchange, and links it to both of its ends. Returns `false` if the table is full.
    pub(crate) fn add_exchange(&mut self, exchange: Exchange) -> bool {
        let Tables { sessions, exchanges, .. } = &mut self.tables;
        let (id, ends) = (exchange.id, End::of(&exchange));
        if !exchanges.insert(exchange) {
            return false;
        }
        for (end, session) in ends {
            if let Some(entry) = sessions.get_mut(session) {
                exchanges.link(&mut entry.exchanges, end, id);
            }
        }
        true
    }

    /// Returns the changed record, if the change made a difference.
    pub(crate) fn update_exchange(
        &mut self,
        id: ExchangeId,
        change: impl FnOnce(&mut Exchange),
    ) -> Option<Exchange> {
        self.tables.exchanges.update(id, change)
    }

    pub(crate) fn remove_exchange(&mut self, id: ExchangeId) -> Option<Exchange> {
        let Tables { sessions, exchanges, .. } = &mut self.tables;
        let exchange = exchanges.remove(id)?;
        for (end, session) in End::of(&exchange) {
            if let Some(entry) = sessions.get_mut(session) {
                exchanges.unlink(&mut entry.exchanges, end, id);
            }
        }
        Some(exchange)
    }

    /// Links a restored session to the exchanges that stayed open while it was archived.
    pub(crate) fn relink_worker(&mut self, id: SessionId) {
        if let Some(entry) = self.tables.sessions.get_mut(id) {
            self.tables.exchanges.relink_worker(&mut entry.exchanges, id);
        }
    }
}

/// Landings.
impl Broker<'_> {
    /// See [`LandingTable::put`](super::tables::LandingTable::put).
    pub(crate) fn put_landing(&mut self, landing: Landing) -> bool {
        self.tables.landings.put(landing)
    }

    /// Sets when a landing's step may be ordered, or with `None` that it has been.
    pub(crate) fn set_step_due(&mut self, id: LandingId, due: Option<Time>) {
        self.tables.landings.set_due(id, due);
    }

    /// Has the steps that a machine was carrying out ordered again.
    pub(crate) fn abandon_steps(&mut self, machine: MachineId) {
        self.tables.landings.abandon_steps(machine);
    }
}

/// Messages.
impl<'a> Broker<'a> {
    /// Puts a message into its recipient's mailbox. Returns `false` if there is no such mailbox, or
    /// the table is full.
    pub(crate) fn add_message(&mut self, envelope: Envelope) -> bool {
        let mailbox = envelope.to.session().and_then(|to| self.mailbox_mut(to));
        let added = mailbox.is_some_and(|(table, mailbox)| table.insert(mailbox, envelope));
        if added {
            self.tables.machines.adjust_load(envelope.origin, 0, weight(&envelope));
        }
        added
    }

    /// Replaces a message with its new state, or removes it if that state is not live.
    pub(crate) fn update_message(&mut self, to: SessionId, envelope: Envelope) {
        let Some((table, mailbox)) = self.mailbox_mut(to) else { return };
        let (before, load) = match envelope.is_live() {
            true => (table.replace(mailbox, envelope), weight(&envelope)),
            false => (table.remove(mailbox, envelope.id), 0),
        };
        if let Some(before) = before {
            self.tables.machines.adjust_load(before.origin, weight(&before), load);
        }
        self.mark_dirty(to);
    }

    /// See [`MailboxTable::lease`].
    pub(crate) fn lease(
        &mut self,
        id: SessionId,
        call: CallId,
        now: Time,
        wants: impl Fn(&Envelope) -> bool,
    ) -> Mail {
        self.mark_dirty(id);
        let leased =
            self.mailbox_mut(id).map(|(table, mailbox)| table.lease(mailbox, call, now, wants));
        leased.unwrap_or_default()
    }

    /// Ends any lease on one message, and returns the message if it is in the session's mailbox.
    pub(crate) fn end_lease(&mut self, id: SessionId, message: MessageId) -> Option<Envelope> {
        self.mailbox_mut(id).and_then(|(table, mailbox)| table.end_lease(mailbox, message))
    }

    /// Ends the leases for which `is_over`, given the call and the expiry, returns `true`.
    pub(crate) fn end_leases(&mut self, id: SessionId, is_over: impl FnMut(CallId, Time) -> bool) {
        if let Some((table, mailbox)) = self.mailbox_mut(id) {
            table.end_leases(mailbox, is_over);
        }
    }

    /// See [`MailboxEntry::turn_end`](super::tables::MailboxEntry::turn_end).
    pub(crate) fn note_turn_end(&mut self, id: SessionId, ended: bool) {
        if let Some((table, mailbox)) = self.mailbox_mut(id) {
            table.note_turn_end(mailbox, ended);
        }
    }

    /// See [`MailboxEntry::is_dispatched`](super::tables::MailboxEntry::is_dispatched).
    pub(crate) fn mark_dispatched(&mut self, to: SessionId, id: MessageId) {
        if let Some((table, mailbox)) = self.mailbox_mut(to) {
            table.mark_dispatched(mailbox, id);
        }
    }

    /// Has work started again for each message for which `is_lost`, given its recipient, returns `true`.
    pub(crate) fn redispatch(&mut self, is_lost: impl Fn(&Session, &Envelope) -> bool) {
        let Tables { sessions, mailboxes, .. } = &mut self.tables;
        for entry in sessions.iter() {
            mailboxes.clear_dispatched(&entry.mailbox, |it| is_lost(entry.session(), it));
        }
    }

    fn mailbox_mut(&mut self, id: SessionId) -> Option<(&mut MailboxTable<'a>, &mut Mailbox)> {
        Some((&mut self.tables.mailboxes, &mut self.tables.sessions.get_mut(id)?.mailbox))
    }
}

/// Callers.
impl Broker<'_> {
    /// Adds a blocked call, or replaces it with its new state.
    pub(crate) fn add_blocked(&mut self, call: BlockedCall) {
        self.change_calls(call.from, |table, list| table.put(list, call));
    }

    pub(crate) fn remove_blocked(&mut self, call: &BlockedCall) {
        self.change_calls(call.from, |table, list| table.remove(list, call));
    }

    /// Marks all of a session's blocked calls as orphaned.
    pub(crate) fn orphan_blocked(&mut self, id: SessionId) {
        if let Some(entry) = self.tables.sessions.get(id) {
            self.tables.blocked.orphan_all(&entry.caller.calls);
        }
    }

    fn change_calls(
        &mut self,
        party: Party,
        change: impl FnOnce(&mut BlockedTable<'_>, &mut CallList),
    ) {
        let Tables { sessions, machines, blocked, .. } = &mut self.tables;
        if let Some(caller) = caller_mut(sessions, machines, party) {
            change(blocked, &mut caller.calls);
        }
        if let Some(id) = party.session() {
            self.mark_dirty(id);
        }
    }

    /// Adds or replaces a contact, and drops one whose sender is unknown. Returns `false` if the table
    /// is full.
    pub(crate) fn set_contact(&mut self, contact: Contact) -> bool {
        let Tables { sessions, machines, contacts, .. } = &mut self.tables;
        caller_mut(sessions, machines, contact.from)
            .is_none_or(|caller| contacts.put(&mut caller.contacts, contact))
    }

    pub(crate) fn remove_contact(&mut self, from: Party, to: SessionId) {
        let Tables { sessions, machines, contacts, .. } = &mut self.tables;
        if let Some(caller) = caller_mut(sessions, machines, from) {
            contacts.remove(&mut caller.contacts, to);
        }
    }

    pub(crate) fn flood_mut(&mut self, party: Party) -> Option<&mut FloodCounter> {
        let Tables { sessions, machines, .. } = &mut self.tables;
        caller_mut(sessions, machines, party).map(|caller| &mut caller.flood)
    }
}

/// The mutable form of [`Broker::caller`]. It borrows only the two tables that it searches.
fn caller_mut<'t>(
    sessions: &'t mut SessionTable<'_>,
    machines: &'t mut MachineTable<'_>,
    party: Party,
) -> Option<&'t mut CallerState> {
    match party {
        Party::Session(id) => sessions.get_mut(id).map(|entry| &mut entry.caller),
        Party::Script(machine) => machines.caller_mut(machine),
        Party::Operator | Party::Recado => machines.caller_mut(MachineId::LOCAL),
    }
}
