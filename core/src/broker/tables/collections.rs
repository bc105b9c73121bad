//! The two collections that the tables are built from, both over storage that the caller supplies.

use core::cell::Cell;

use heapless::VecView;

/// An item that has a key to sort by.
pub(crate) trait Keyed {
    type Key: Ord + Copy;

    fn key(&self) -> Self::Key;
}

/// A sorted vector with binary search. Ids only grow, so a new row is usually appended.
pub(crate) struct SortedTable<'a, T> {
    rows: &'a mut VecView<T>,
    /// The index of the last row found. This one-entry cache pays off because a step looks up the
    /// same row many times.
    hint: Cell<usize>,
}

impl<'a, T: Keyed> SortedTable<'a, T> {
    pub fn new(storage: &'a mut VecView<T>) -> Self {
        storage.clear();
        Self { rows: storage, hint: Cell::new(0) }
    }

    pub fn rows(&self) -> &[T] {
        self.rows
    }

    pub fn rows_mut(&mut self) -> &mut [T] {
        self.rows
    }

    pub fn capacity(&self) -> usize {
        self.rows.capacity()
    }

    pub fn free(&self) -> usize {
        self.rows.capacity() - self.rows.len()
    }

    pub fn get(&self, key: T::Key) -> Option<&T> {
        self.position(key).ok().map(|index| &self.rows[index])
    }

    pub fn get_mut(&mut self, key: T::Key) -> Option<&mut T> {
        self.position(key).ok().map(|index| &mut self.rows[index])
    }

    /// The rows whose key is `key` or higher.
    pub fn rows_from(&self, key: T::Key) -> &[T] {
        &self.rows[self.position(key).unwrap_or_else(|index| index)..]
    }

    /// Adds a row. Returns `false` if the table is full, or already has the key.
    pub fn insert(&mut self, row: T) -> bool {
        self.position(row.key()).is_err_and(|index| self.rows.insert(index, row).is_ok())
    }

    pub fn remove(&mut self, key: T::Key) -> Option<T> {
        self.position(key).ok().map(|index| self.rows.remove(index))
    }

    fn position(&self, key: T::Key) -> Result<usize, usize> {
        let hint = self.hint.get();
        if self.rows.get(hint).is_some_and(|row| row.key() == key) {
            return Ok(hint);
        }
        self.search(key)
    }

    #[cold]
    fn search(&self, key: T::Key) -> Result<usize, usize> {
        self.rows.binary_search_by_key(&key, T::key).inspect(|&index| self.hint.set(index))
    }
}

/// The head of one sorted list in a [`ListPool`]: the index of its first node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct List(u32);

impl List {
    pub const EMPTY: Self = Self(u32::MAX);
}

pub(crate) struct Node<T> {
    item: T,
    next: List,
}

/// Short, singly linked lists that share one arena, with a free list. Work on one list never
/// touches another.
pub(crate) struct ListPool<'a, T> {
    nodes: &'a mut VecView<Node<T>>,
    free_list: List,
    len: usize,
}

impl<'a, T: Keyed + Copy> ListPool<'a, T> {
    pub fn new(nodes: &'a mut VecView<Node<T>>) -> Self {
        nodes.clear();
        Self { nodes, free_list: List::EMPTY, len: 0 }
    }

    pub fn capacity(&self) -> usize {
        self.nodes.capacity()
    }

    pub fn free(&self) -> usize {
        self.capacity() - self.len
    }

    pub fn iter(&self, list: List) -> impl Iterator<Item = &T> + Clone {
        self.walk(list).map(|(_, item)| item)
    }

    pub fn get_mut(&mut self, list: List, key: T::Key) -> Option<&mut T> {
        let (index, _) = self.walk(list).find(|(_, item)| item.key() == key)?;
        Some(&mut self.nodes[index].item)
    }

    pub fn for_each_mut(&mut self, mut list: List, mut change: impl FnMut(&mut T)) {
        while let Some(node) = self.nodes.get_mut(list.0 as usize) {
            change(&mut node.item);
            list = node.next;
        }
    }

    /// Adds an item to a list, in key order. Returns `false` if the pool is full.
    pub fn insert(&mut self, list: &mut List, item: T) -> bool {
        let before = self.before(*list, item.key());
        let node = Node { item, next: *self.link(list, before) };
        let place = if let Some(free_list) = self.nodes.get_mut(self.free_list.0 as usize) {
            core::mem::replace(&mut self.free_list, core::mem::replace(free_list, node).next)
        } else if self.nodes.push(node).is_ok() {
            List(self.nodes.len() as u32 - 1)
        } else {
            return false;
        };
        *self.link(list, before) = place;
        self.len += 1;
        true
    }

    pub fn remove(&mut self, list: &mut List, key: T::Key) -> Option<T> {
        let before = self.before(*list, key);
        let place = *self.link(list, before);
        let node = self.nodes.get_mut(place.0 as usize).filter(|node| node.item.key() == key)?;
        let (item, next) = (node.item, core::mem::replace(&mut node.next, self.free_list));
        *self.link(list, before) = next;
        self.free_list = place;
        self.len -= 1;
        Some(item)
    }

    /// Removes a list's first item.
    pub fn pop(&mut self, list: &mut List) -> Option<T> {
        let first = self.iter(*list).next()?.key();
        self.remove(list, first)
    }

    fn walk(&self, mut list: List) -> impl Iterator<Item = (usize, &T)> + Clone {
        let nodes = self.nodes.as_slice();
        core::iter::from_fn(move || {
            let index = list.0 as usize;
            let node = nodes.get(index)?;
            list = node.next;
            Some((index, &node.item))
        })
    }

    /// The last node whose key is less than `key`.
    fn before(&self, list: List, key: T::Key) -> Option<usize> {
        self.walk(list).take_while(|(_, item)| item.key() < key).last().map(|(index, _)| index)
    }

    /// The `next` link of the node `before`, or else the list's head.
    fn link<'s>(&'s mut self, list: &'s mut List, before: Option<usize>) -> &'s mut List {
        before.map_or(list, |index| &mut self.nodes[index].next)
    }
}

#[cfg(test)]
mod tests {
    use heapless::Vec;

    use super::*;

    impl Keyed for u8 {
        type Key = Self;

        fn key(&self) -> Self {
            *self
        }
    }

    #[test]
    fn a_table_stays_sorted_and_rejects_duplicates_and_overflow() {
        let storage = &mut Vec::<u8, 3>::new();
        let mut table = SortedTable::new(storage);
        assert_eq!([5, 1, 5, 3, 4].map(|row| table.insert(row)), [true, true, false, true, false]);
        assert_eq!(table.rows_from(2), [3, 5]);
        assert_eq!((table.remove(3), table.get(3), table.get(5)), (Some(3), None, Some(&5)));
    }

    #[test]
    fn lists_stay_sorted_and_reuse_each_others_nodes() {
        let storage = &mut Vec::<Node<u8>, 3>::new();
        let (mut pool, mut one, mut other) = (ListPool::new(storage), List::EMPTY, List::EMPTY);
        assert_eq!([5, 1, 3, 4].map(|it| pool.insert(&mut one, it)), [true, true, true, false]);
        assert_eq!((pool.remove(&mut one, 3), pool.remove(&mut one, 4)), (Some(3), None));
        assert!(pool.insert(&mut other, 2));
        assert!(pool.iter(one).eq(&[1, 5]) && pool.iter(other).eq(&[2]));
    }
}
