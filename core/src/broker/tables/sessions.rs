//! The table of unarchived sessions, with its name indexes and its stack of dirty sessions.

use heapless::Vec;

use super::collections::{Keyed, SortedTable};
use super::{AgentState, CallList, CallerState, ExchangeLists, Mailbox, ProxyState};
use crate::model::{Digest, MachineId, Name, NeedSet, Session, SessionId, Time};

/// An unarchived session, and the state that exists for it only while the broker runs.
pub(crate) struct SessionEntry {
    /// Private, so that every change goes through [`SessionTable::update`] and reaches the indexes.
    session: Session,
    pub mailbox: Mailbox,
    pub exchanges: ExchangeLists,
    pub caller: CallerState,
    pub agent: AgentState,
    pub proxy: ProxyState,
    pub needs: NeedSet,
    /// When the session has to be settled again, even if no input concerns it.
    pub due: Time,
    /// `Some` while the session is on the dirty stack, with the session below it if there is one.
    next_dirty: Option<Option<SessionId>>,
}

impl SessionEntry {
    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn has_exchanges(&self) -> bool {
        self.exchanges != ExchangeLists::EMPTY
    }

    /// Whether the session has no mail and no open exchange.
    pub fn is_unused(&self) -> bool {
        self.mailbox == Mailbox::EMPTY && !self.has_exchanges()
    }

    /// Whether one of the session's calls awaits its answer.
    pub fn is_blocked(&self) -> bool {
        self.caller.calls != CallList::EMPTY
    }
}

impl Keyed for SessionEntry {
    type Key = SessionId;

    fn key(&self) -> SessionId {
        self.session.id
    }
}

/// A row of a hash index. Digests can collide, so a look-up checks each session that it finds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct IndexRow(Digest, SessionId);

impl Keyed for IndexRow {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }
}

/// The session's row in the index of automatic names, of nicknames and of remote ids.
fn index_rows(session: &Session) -> [Option<IndexRow>; 3] {
    let digest = |name: &Name| Digest::caseless(name.as_str());
    let Session { id, name, nickname, remote_id, .. } = session;
    [Some(digest(name)), nickname.as_ref().map(digest), remote_id.map(|it| Digest(it.0))]
        .map(|digest| Some(IndexRow(digest?, *id)))
}

pub(crate) struct SessionStorage<const N: usize> {
    entries: Vec<SessionEntry, N>,
    names: Vec<IndexRow, N>,
    nicknames: Vec<IndexRow, N>,
    remote_ids: Vec<IndexRow, N>,
}

impl<const N: usize> SessionStorage<N> {
    pub const fn new() -> Self {
        Self {
            entries: Vec::new(),
            names: Vec::new(),
            nicknames: Vec::new(),
            remote_ids: Vec::new(),
        }
    }
}

/// Sessions sorted by id, and so by age.
///
/// The dirty stack is an intrusive linked list through the entries, so it needs no storage of its
/// own and cannot overflow.
pub(crate) struct SessionTable<'a> {
    entries: SortedTable<'a, SessionEntry>,
    names: SortedTable<'a, IndexRow>,
    nicknames: SortedTable<'a, IndexRow>,
    remote_ids: SortedTable<'a, IndexRow>,
    top_dirty: Option<SessionId>,
}

impl<'a> SessionTable<'a> {
    pub fn new<const N: usize>(storage: &'a mut SessionStorage<N>) -> Self {
        Self {
            entries: SortedTable::new(&mut storage.entries),
            names: SortedTable::new(&mut storage.names),
            nicknames: SortedTable::new(&mut storage.nicknames),
            remote_ids: SortedTable::new(&mut storage.remote_ids),
            top_dirty: None,
        }
    }

    pub fn capacity(&self) -> usize {
        self.entries.capacity()
    }

    pub fn free(&self) -> usize {
        self.entries.free()
    }

    /// The number of sessions that are not proxies.
    pub fn own_count(&self) -> usize {
        self.entries.rows().len() - self.remote_ids.rows().len()
    }

    pub fn get(&self, id: SessionId) -> Option<&SessionEntry> {
        self.entries.get(id)
    }

    pub fn get_mut(&mut self, id: SessionId) -> Option<&mut SessionEntry> {
        self.entries.get_mut(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &SessionEntry> + Clone {
        self.entries.rows().iter()
    }

    /// The sessions whose id is `first` or higher.
    pub fn iter_from(&self, first: SessionId) -> impl Iterator<Item = &SessionEntry> {
        self.entries.rows_from(first).iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut SessionEntry> {
        self.entries.rows_mut().iter_mut()
    }

    /// The sessions of any host with this nickname, and then those with this automatic name.
    pub fn named<'s>(&'s self, name: &str) -> impl Iterator<Item = &'s Session> {
        let digest = Digest::caseless(name);
        let found = self.look_up(&self.nicknames, digest).chain(self.look_up(&self.names, digest));
        found.filter(move |session| session.is_called(name))
    }

    pub fn proxy_of(&self, host: MachineId, remote_id: SessionId) -> Option<&Session> {
        self.look_up(&self.remote_ids, Digest(remote_id.0)).find(|session| session.machine == host)
    }

    /// Returns `false` if the table is full, or has a session with this id.
    pub fn insert(&mut self, session: Session, now: Time) -> bool {
        let rows = index_rows(&session);
        let inserted = self.entries.insert(SessionEntry {
            session,
            mailbox: Mailbox::EMPTY,
            exchanges: ExchangeLists::EMPTY,
            caller: CallerState::new(),
            agent: AgentState::new(now),
            proxy: ProxyState::NEW,
            needs: NeedSet::default(),
            due: Time::NEVER,
            next_dirty: None,
        });
        if inserted {
            self.reindex([None; 3], rows);
        }
        inserted
    }

    /// Changes a record, apart from its id and its remote id. Returns the record before and after,
    /// if the two differ.
    pub fn update(
        &mut self,
        id: SessionId,
        change: impl FnOnce(&mut Session),
    ) -> Option<(Session, Session)> {
        let session = &mut self.entries.get_mut(id)?.session;
        let before = session.clone();
        change(session);
        if *session == before {
            return None;
        }
        let after = session.clone();
        if (&after.name, &after.nickname) != (&before.name, &before.nickname) {
            self.reindex(index_rows(&before), index_rows(&after));
        }
        Some((before, after))
    }

    /// Removes a session from the table, the indexes and the dirty stack.
    pub fn remove(&mut self, id: SessionId) -> Option<SessionEntry> {
        let entry = self.entries.remove(id)?;
        if let Some(below) = entry.next_dirty {
            match self.entries.rows_mut().iter_mut().find(|it| it.next_dirty == Some(Some(id))) {
                Some(above) => above.next_dirty = Some(below),
                None => self.top_dirty = below,
            }
        }
        self.reindex(index_rows(&entry.session), [None; 3]);
        Some(entry)
    }

    /// Pushes a session onto the dirty stack, unless it is on it already.
    pub fn mark_dirty(&mut self, id: SessionId) {
        if let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.next_dirty.is_none()) {
            entry.next_dirty = Some(self.top_dirty.replace(id));
        }
    }

    pub fn pop_dirty(&mut self) -> Option<SessionId> {
        let id = self.top_dirty?;
        self.top_dirty = self.entries.get_mut(id)?.next_dirty.take()?;
        Some(id)
    }

    pub fn has_dirty(&self) -> bool {
        self.top_dirty.is_some()
    }

    pub fn is_fully_indexed(&self) -> bool {
        self.names.rows().len() == self.entries.rows().len()
    }

    /// Each index has the table's capacity, so an insertion cannot fail.
    fn reindex(&mut self, old: [Option<IndexRow>; 3], new: [Option<IndexRow>; 3]) {
        let indexes = [&mut self.names, &mut self.nicknames, &mut self.remote_ids];
        for ((index, old), new) in indexes.into_iter().zip(old).zip(new) {
            if let Some(row) = old {
                index.remove(row);
            }
            if let Some(row) = new {
                index.insert(row);
            }
        }
    }

    fn look_up<'s>(
        &'s self,
        index: &'s SortedTable<'_, IndexRow>,
        digest: Digest,
    ) -> impl Iterator<Item = &'s Session> {
        let rows = index.rows_from(IndexRow(digest, SessionId(0))).iter();
        rows.take_while(move |row| row.0 == digest)
            .filter_map(|row| Some(&self.get(row.1)?.session))
    }

    /// Bypasses the indexes, so that a test can break an invariant.
    #[cfg(test)]
    pub fn unchecked_mut(&mut self, id: SessionId) -> &mut Session {
        &mut self.entries.get_mut(id).unwrap().session
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::broker::tables::fixtures::{NOW, session};

    const IDS: [SessionId; 3] = [SessionId(1), SessionId(2), SessionId(3)];

    fn filled(storage: &mut SessionStorage<3>) -> SessionTable<'_> {
        let mut table = SessionTable::new(storage);
        for (id, name) in IDS.into_iter().zip(["ann", "bob", "cat"]) {
            assert!(table.insert(session(id, name), NOW));
        }
        table
    }

    fn named(table: &SessionTable<'_>, name: &str) -> Option<SessionId> {
        table.named(name).next().map(|session| session.id)
    }

    #[test]
    fn a_full_table_rejects_a_session_without_indexing_it() {
        let storage = &mut SessionStorage::new();
        let mut table = filled(storage);
        assert!(!table.insert(session(SessionId(4), "dan"), NOW));
        assert!(table.is_fully_indexed() && named(&table, "dan").is_none());
    }

    #[test]
    fn the_indexes_follow_renames_and_removals() {
        let storage = &mut SessionStorage::new();
        let mut table = filled(storage);
        for nickname in ["api", "web"] {
            assert!(table.update(IDS[0], |it| it.nickname = nickname.parse().ok()).is_some());
        }
        assert_eq!(
            ["api", "WEB", "ann"].map(|it| named(&table, it)),
            [None, Some(IDS[0]), Some(IDS[0])]
        );
        assert!(table.update(IDS[0], |_| {}).is_none());
        table.remove(IDS[0]);
        assert!(table.is_fully_indexed() && named(&table, "web").is_none());
    }

    #[test]
    fn a_proxy_is_found_only_under_its_own_host() {
        let storage = &mut SessionStorage::<1>::new();
        let (mut table, machine, remote_id) =
            (SessionTable::new(storage), MachineId(2), SessionId(9));
        table
            .insert(Session { machine, remote_id: Some(remote_id), ..session(IDS[0], "ann") }, NOW);
        assert_eq!(table.proxy_of(machine, remote_id).map(|it| it.id), Some(IDS[0]));
        assert_eq!((table.proxy_of(MachineId(3), remote_id), table.own_count()), (None, 0));
    }

    #[test]
    fn the_dirty_stack_holds_a_session_once_and_survives_any_removal() {
        for removed in IDS {
            let storage = &mut SessionStorage::new();
            let mut table = filled(storage);
            IDS.into_iter().chain(IDS).for_each(|id| table.mark_dirty(id));
            table.remove(removed);
            let rest = IDS.into_iter().rev().filter(|&id| id != removed);
            assert!(core::iter::from_fn(|| table.pop_dirty()).eq(rest));
            assert!(!table.has_dirty());
        }
    }
}
