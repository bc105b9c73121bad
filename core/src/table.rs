//! The two shapes that core keeps its state in, both over storage that the caller supplies.

use core::cell::Cell;

use heapless::VecView;

/// Something with a key to sort it by.
pub(crate) trait Keyed {
    type Key: Ord + Copy;

    fn key(&self) -> Self::Key;
}

/// Rows sorted by key. Ids grow, so a new row goes at the end.
pub(crate) struct Table<'a, T> {
    rows: &'a mut VecView<T>,
    /// Where the last search ended. A step asks for the same row again and again.
    hint: Cell<usize>,
}

impl<'a, T: Keyed> Table<'a, T> {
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

    pub fn free(&self) -> usize {
        self.rows.capacity() - self.rows.len()
    }

    pub fn get(&self, key: T::Key) -> Option<&T> {
        self.position(key).ok().map(|index| &self.rows[index])
    }

    pub fn get_mut(&mut self, key: T::Key) -> Option<&mut T> {
        self.position(key).ok().map(|index| &mut self.rows[index])
    }

    /// The rows from `key` on.
    pub fn from(&self, key: T::Key) -> &[T] {
        &self.rows[self.position(key).unwrap_or_else(|index| index)..]
    }

    /// Adds a row whose key is new. `false` if the table is full.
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

/// One owner's items in a [`Pool`], sorted by key: the index of the first, or of none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Chain(u32);

impl Chain {
    pub const EMPTY: Self = Self(u32::MAX);
}

pub(crate) struct Node<T> {
    item: T,
    next: Chain,
}

/// Short lists that share their room. Work on one list never looks at another.
pub(crate) struct Pool<'a, T> {
    nodes: &'a mut VecView<Node<T>>,
    vacant: Chain,
    len: usize,
}

impl<'a, T: Keyed + Copy> Pool<'a, T> {
    pub fn new(nodes: &'a mut VecView<Node<T>>) -> Self {
        nodes.clear();
        Self { nodes, vacant: Chain::EMPTY, len: 0 }
    }

    pub fn capacity(&self) -> usize {
        self.nodes.capacity()
    }

    pub fn free(&self) -> usize {
        self.capacity() - self.len
    }

    pub fn iter(&self, chain: Chain) -> impl Iterator<Item = &T> + Clone {
        self.walk(chain).map(|(_, item)| item)
    }

    pub fn get_mut(&mut self, chain: Chain, key: T::Key) -> Option<&mut T> {
        let (index, _) = self.walk(chain).find(|(_, item)| item.key() == key)?;
        Some(&mut self.nodes[index].item)
    }

    pub fn for_each_mut(&mut self, mut chain: Chain, mut change: impl FnMut(&mut T)) {
        while let Some(node) = self.nodes.get_mut(chain.0 as usize) {
            change(&mut node.item);
            chain = node.next;
        }
    }

    /// Adds an item to a list, in its place. `false` if the pool is full.
    pub fn insert(&mut self, chain: &mut Chain, item: T) -> bool {
        let before = self.before(*chain, item.key());
        let node = Node { item, next: *self.link(chain, before) };
        let place = if let Some(vacant) = self.nodes.get_mut(self.vacant.0 as usize) {
            core::mem::replace(&mut self.vacant, core::mem::replace(vacant, node).next)
        } else if self.nodes.push(node).is_ok() {
            Chain(self.nodes.len() as u32 - 1)
        } else {
            return false;
        };
        *self.link(chain, before) = place;
        self.len += 1;
        true
    }

    pub fn remove(&mut self, chain: &mut Chain, key: T::Key) -> Option<T> {
        let before = self.before(*chain, key);
        let place = *self.link(chain, before);
        let node = self.nodes.get_mut(place.0 as usize).filter(|node| node.item.key() == key)?;
        let (item, next) = (node.item, core::mem::replace(&mut node.next, self.vacant));
        *self.link(chain, before) = next;
        self.vacant = place;
        self.len -= 1;
        Some(item)
    }

    /// Removes a list's first item.
    pub fn pop(&mut self, chain: &mut Chain) -> Option<T> {
        let first = self.iter(*chain).next()?.key();
        self.remove(chain, first)
    }

    fn walk(&self, mut chain: Chain) -> impl Iterator<Item = (usize, &T)> + Clone {
        let nodes = self.nodes.as_slice();
        core::iter::from_fn(move || {
            let index = chain.0 as usize;
            let node = nodes.get(index)?;
            chain = node.next;
            Some((index, &node.item))
        })
    }

    /// The last node whose key is less than `key`.
    fn before(&self, chain: Chain, key: T::Key) -> Option<usize> {
        self.walk(chain).take_while(|(_, item)| item.key() < key).last().map(|(index, _)| index)
    }

    /// The link that follows the node `before`, or the list's own.
    fn link<'s>(&'s mut self, chain: &'s mut Chain, before: Option<usize>) -> &'s mut Chain {
        before.map_or(chain, |index| &mut self.nodes[index].next)
    }
}
