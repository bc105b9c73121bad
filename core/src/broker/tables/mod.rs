//! The broker's live state: seven fixed-capacity tables.
//!
//! | table | what it holds | what it keeps true |
//! |---|---|---|
//! | [`MachineTable`] | machines and their links | when each link last changed |
//! | [`SessionTable`] | unarchived sessions | the name indexes, and the stack of dirty sessions |
//! | [`LandingTable`] | unfinished landings | each target's order, and one step at a time |
//! | [`ExchangeTable`] | open exchanges | the count of open questions |
//! | [`MailboxTable`] | live messages | their order, their leases and their total weight |
//! | [`BlockedTable`] | calls that await an answer | one entry for each call, and a fair share |
//! | [`ContactTable`] | rate-limit state | one entry for each pair, and a fair share |
//!
//! The last four keep a linked list for each owner. The owner's entry stores the head of the list
//! (a [`Mailbox`], say), so one look-up of a session finds all that belongs to it. A head is opaque
//! and cannot be copied: only its own table can change it.

mod agent;
mod blocked;
mod caller;
mod collections;
mod contacts;
mod exchanges;
#[cfg(test)]
pub(crate) mod fixtures;
mod landings;
mod machines;
mod mailboxes;
mod proxy;
mod sessions;

pub(crate) use self::{
    agent::*, blocked::*, caller::*, contacts::*, exchanges::*, landings::*, machines::*,
    mailboxes::*, proxy::*, sessions::*,
};

/// All of the tables. Rules get only a shared reference to this.
pub(crate) struct Tables<'a> {
    pub machines: MachineTable<'a>,
    pub sessions: SessionTable<'a>,
    pub exchanges: ExchangeTable<'a>,
    pub mailboxes: MailboxTable<'a>,
    pub blocked: BlockedTable<'a>,
    pub contacts: ContactTable<'a>,
    pub landings: LandingTable<'a>,
}
