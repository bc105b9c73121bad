//! The table of open exchanges, indexed by asker and by worker.

use heapless::Vec;

use super::collections::{Keyed, List, ListPool, Node, SortedTable};
use crate::model::{Exchange, ExchangeId, SessionId};

/// One end of an exchange.
#[derive(Clone, Copy)]
pub(crate) enum End {
    Asker,
    Worker,
}

impl End {
    pub fn of(exchange: &Exchange) -> [(Self, SessionId); 2] {
        [(Self::Asker, exchange.asker), (Self::Worker, exchange.worker)]
    }
}

/// The heads of one session's two lists in the [`ExchangeTable`], by [`End`].
#[derive(PartialEq)]
pub(crate) struct ExchangeLists([List; 2]);

impl ExchangeLists {
    pub const EMPTY: Self = Self([List::EMPTY; 2]);
}

impl Keyed for Exchange {
    type Key = ExchangeId;

    fn key(&self) -> ExchangeId {
        self.id
    }
}

impl Keyed for ExchangeId {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }
}

pub(crate) struct ExchangeStorage<const N: usize> {
    rows: Vec<Exchange, N>,
    links: [Vec<Node<ExchangeId>, N>; 2],
}

impl<const N: usize> ExchangeStorage<N> {
    pub const fn new() -> Self {
        Self { rows: Vec::new(), links: [Vec::new(), Vec::new()] }
    }
}

/// Open exchanges sorted by id, and so by age.
pub(crate) struct ExchangeTable<'a> {
    rows: SortedTable<'a, Exchange>,
    /// The lists of each [`End`]. Both pools have a node for every row, so linking cannot fail.
    links: [ListPool<'a, ExchangeId>; 2],
    questions: usize,
}

impl<'a> ExchangeTable<'a> {
    pub fn new<const N: usize>(storage: &'a mut ExchangeStorage<N>) -> Self {
        let links = storage.links.each_mut().map(|nodes| ListPool::new(nodes));
        Self { rows: SortedTable::new(&mut storage.rows), links, questions: 0 }
    }

    pub fn len(&self) -> usize {
        self.rows.rows().len()
    }

    pub fn free(&self) -> usize {
        self.rows.free()
    }

    /// The number of open questions in all exchanges. Each has capacity reserved for its answer.
    pub fn questions(&self) -> usize {
        self.questions
    }

    pub fn get(&self, id: ExchangeId) -> Option<&Exchange> {
        self.rows.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Exchange> {
        self.rows.rows().iter()
    }

    /// The exchanges in which the owner of `lists` is at this end, oldest first.
    pub fn linked(
        &self,
        lists: &ExchangeLists,
        end: End,
    ) -> impl Iterator<Item = &Exchange> + Clone + use<'_, 'a> {
        self.links[end as usize].iter(lists.0[end as usize]).filter_map(|&id| self.get(id))
    }

    /// Returns `false` if the table is full, or has an exchange with this id.
    pub fn insert(&mut self, exchange: Exchange) -> bool {
        let questions = exchange.questions.len();
        let inserted = self.rows.insert(exchange);
        if inserted {
            self.questions += questions;
        }
        inserted
    }

    /// Changes a record, apart from its id and its ends. Returns it if that made a difference.
    pub fn update(
        &mut self,
        id: ExchangeId,
        change: impl FnOnce(&mut Exchange),
    ) -> Option<Exchange> {
        let exchange = self.rows.get_mut(id)?;
        let before = exchange.clone();
        change(exchange);
        self.questions = self.questions + exchange.questions.len() - before.questions.len();
        (*exchange != before).then(|| exchange.clone())
    }

    pub fn remove(&mut self, id: ExchangeId) -> Option<Exchange> {
        self.rows.remove(id).inspect(|exchange| self.questions -= exchange.questions.len())
    }

    pub fn link(&mut self, lists: &mut ExchangeLists, end: End, id: ExchangeId) {
        self.links[end as usize].insert(&mut lists.0[end as usize], id);
    }

    pub fn unlink(&mut self, lists: &mut ExchangeLists, end: End, id: ExchangeId) {
        self.links[end as usize].remove(&mut lists.0[end as usize], id);
    }

    /// Empties the list of a worker that is being archived. Its exchanges stay in the table.
    pub fn unlink_worker(&mut self, lists: &mut ExchangeLists) {
        let end = End::Worker as usize;
        while self.links[end].pop(&mut lists.0[end]).is_some() {}
    }

    /// Rebuilds the list of a worker that has been restored.
    pub fn relink_worker(&mut self, lists: &mut ExchangeLists, worker: SessionId) {
        let end = End::Worker as usize;
        for exchange in self.rows.rows().iter().filter(|exchange| exchange.worker == worker) {
            self.links[end].insert(&mut lists.0[end], exchange.id);
        }
    }

    /// Bypasses the count of questions, so that a test can break an invariant.
    #[cfg(test)]
    pub fn unchecked_mut(&mut self, id: ExchangeId) -> &mut Exchange {
        self.rows.get_mut(id).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{MessageId, Question, Time};

    const ID: ExchangeId = ExchangeId(3);
    const WORKER: SessionId = SessionId(2);

    fn request(id: ExchangeId) -> Exchange {
        Exchange::new(id, true, SessionId(1), WORKER, MessageId(4), Time(0))
    }

    #[test]
    fn the_count_of_questions_follows_every_change() {
        let storage = &mut ExchangeStorage::<1>::new();
        let mut table = ExchangeTable::new(storage);
        let question = Question { id: MessageId(5), asked: Time(0) };
        assert!(table.insert(request(ID)));
        assert!(table.update(ID, |it| it.questions.push(question).unwrap()).is_some());
        assert!(table.update(ID, |_| {}).is_none());
        assert!(!table.insert(Exchange {
            questions: [question].into_iter().collect(),
            ..request(ExchangeId(6))
        }));
        assert_eq!(table.questions(), 1);
        table.remove(ID);
        assert_eq!((table.questions(), table.free()), (0, 1));
    }

    #[test]
    fn a_restored_worker_gets_its_exchanges_back() {
        let storage = &mut ExchangeStorage::<1>::new();
        let (mut table, mut lists) = (ExchangeTable::new(storage), ExchangeLists::EMPTY);
        table.insert(request(ID));
        table.link(&mut lists, End::Worker, ID);
        table.unlink_worker(&mut lists);
        assert!(lists == ExchangeLists::EMPTY && table.len() == 1);
        table.relink_worker(&mut lists, WORKER);
        assert_eq!([End::Asker, End::Worker].map(|end| table.linked(&lists, end).count()), [0, 1]);
    }
}
