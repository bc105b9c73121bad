//! The table of calls that await their answer.

use heapless::Vec;

use super::collections::{Keyed, List, ListPool, Node};
use crate::broker::Progress;
use crate::model::limits::BLOCKED_CALLS;
use crate::model::{CallId, ExchangeId, Kind, MessageId, Party, Span, Time};

/// A call that has not been answered yet.
#[derive(Clone, Copy)]
pub(crate) struct BlockedCall {
    pub from: Party,
    pub call: CallId,
    pub on: Awaited,
    pub began: Time,
    pub timeout: Span,
    /// Whether the turn that made the call has ended. It is then answered at once, with no mail.
    pub orphaned: bool,
}

/// What a blocked call waits for.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    /// Unread messages: those of one exchange, or any.
    Mail(Option<ExchangeId>),
    /// The result of sending a message, and then any reply to it.
    Sent { message: MessageId, kind: Kind, exchange: Option<ExchangeId>, progress: Progress },
    /// The results of a group send, once it has made all of its messages.
    Group { is_complete: bool },
}

impl Keyed for BlockedCall {
    type Key = (Party, CallId);

    fn key(&self) -> Self::Key {
        (self.from, self.call)
    }
}

/// The head of one [`CallerState`](super::CallerState)'s list in the [`BlockedTable`].
#[derive(PartialEq)]
pub(crate) struct CallList(List);

impl CallList {
    pub const EMPTY: Self = Self(List::EMPTY);
}

pub(crate) struct BlockedStorage<const N: usize>(Vec<Node<BlockedCall>, N>);

impl<const N: usize> BlockedStorage<N> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }
}

/// All blocked calls, with at most one entry for each call.
pub(crate) struct BlockedTable<'a>(ListPool<'a, BlockedCall>);

impl<'a> BlockedTable<'a> {
    pub fn new<const N: usize>(storage: &'a mut BlockedStorage<N>) -> Self {
        Self(ListPool::new(&mut storage.0))
    }

    /// The calls of `party`. The operator shares a list with the local machine's scripts.
    pub fn iter(
        &self,
        list: &CallList,
        party: Party,
    ) -> impl Iterator<Item = &BlockedCall> + use<'_, 'a> {
        self.0.iter(list.0).filter(move |call| call.from == party)
    }

    /// Whether `party` may block one more call. It must be under the fixed limit, and hold fewer
    /// slots than are free, so that a few busy callers cannot starve the rest.
    pub fn has_capacity(&self, list: &CallList, party: Party) -> bool {
        self.iter(list, party).count() < BLOCKED_CALLS.min(self.0.free())
    }

    /// Adds a call after [`has_capacity`](Self::has_capacity), or replaces it with its new state.
    pub fn put(&mut self, list: &mut CallList, call: BlockedCall) {
        self.remove(list, &call);
        self.0.insert(&mut list.0, call);
    }

    pub fn remove(&mut self, list: &mut CallList, call: &BlockedCall) {
        self.0.remove(&mut list.0, call.key());
    }

    pub fn orphan_all(&mut self, list: &CallList) {
        self.0.for_each_mut(list.0, |call| call.orphaned = true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MachineId;

    fn call(from: Party, number: u32) -> BlockedCall {
        BlockedCall {
            from,
            call: CallId { link: 1, number },
            on: Awaited::Mail(None),
            began: Time(0),
            timeout: Span::ZERO,
            orphaned: false,
        }
    }

    #[test]
    fn a_caller_can_take_half_of_the_free_slots() {
        let storage = &mut BlockedStorage::<4>::new();
        let (mut table, mut list) = (BlockedTable::new(storage), CallList::EMPTY);
        for number in 0..2 {
            assert!(table.has_capacity(&list, Party::Operator));
            table.put(&mut list, call(Party::Operator, number));
        }
        assert!(!table.has_capacity(&list, Party::Operator));
        assert!(table.has_capacity(&list, Party::Script(MachineId::LOCAL)));
    }

    #[test]
    fn a_call_replaces_its_earlier_state() {
        let storage = &mut BlockedStorage::<4>::new();
        let (mut table, mut list) = (BlockedTable::new(storage), CallList::EMPTY);
        table.put(&mut list, call(Party::Operator, 0));
        table.orphan_all(&list);
        assert!(table.iter(&list, Party::Operator).map(|it| it.orphaned).eq([true]));
        table.put(&mut list, call(Party::Operator, 0));
        assert!(table.iter(&list, Party::Operator).map(|it| it.orphaned).eq([false]));
    }
}
