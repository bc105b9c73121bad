//! From an address to a session.

use crate::refusal::require;
use crate::table::{Keyed, Table};
use crate::{
    Address, Broker, Digest, InvalidName, Life, Lookup, MachineId, Name, Party, Prefix, Refusal,
    Session, SessionId, State, World,
};

/// Ids can be foretold, so this many are kept from nicknames. Other hex words stay free.
const IDS_TO_COME: u64 = 1 << 32;

/// A line of an index of names.
pub(crate) struct Entry(Digest, SessionId);

impl Entry {
    fn new(name: &Name, id: SessionId) -> Self {
        Self(Digest::caseless(name.as_str()), id)
    }
}

impl Keyed for Entry {
    type Key = (Digest, SessionId);

    fn key(&self) -> Self::Key {
        (self.0, self.1)
    }
}

/// The last part of a path.
pub(crate) fn folder_name(folder: &str) -> &str {
    folder.rsplit('/').find(|part| !part.is_empty()).unwrap_or_default()
}

impl Broker<'_> {
    /// The session that `caller` means by `address`, archived or not. Whether the caller may write
    /// to it is another question.
    pub fn resolve(
        &self,
        caller: Party,
        address: Address<'_>,
        world: &mut dyn World,
    ) -> Result<SessionId, Refusal> {
        if address.as_str() == "." {
            return caller.session().ok_or(Refusal::NoIdentity);
        }
        if let Some((name, host)) = address.remote() {
            return self.resolve_remote(caller, name, host);
        }
        if let Some(session) = self.exactly(address).filter(|session| session.life != Life::Planned)
        {
            return Ok(session.id);
        }
        let mut candidates = self.candidates(caller, address);
        if let Some(session) = candidates.next() {
            require(candidates.next().is_none(), Refusal::AmbiguousSession)?;
            return Ok(session.id);
        }
        // One that is out of reach may still take a reply. That there are several is not to be told.
        let mut beyond = self.sessions().filter(|session| loosely(address)(session));
        if let Some(session) = beyond.next() {
            require(beyond.next().is_none(), Refusal::OutOfReach)?;
            return Ok(session.id);
        }
        world
            .archived(Lookup::Address(address))
            .map(|session| session.id)
            .ok_or(Refusal::UnknownSession)
    }

    /// The stand-in that `name@host` means. Who may not open contact there learns no names.
    fn resolve_remote(
        &self,
        caller: Party,
        name: Address<'_>,
        host: &str,
    ) -> Result<SessionId, Refusal> {
        let host = self.hosts().find(|it| it.name.is(host)).ok_or(Refusal::UnknownSession)?.id;
        let named = self.called(name.as_str()).filter(|it| it.machine == host);
        // One that its host has no longer may have left its name to another.
        let best = named.min_by_key(|it| self.state(it.id) == State::Archived);
        let by_id = || self.session(name.as_str().parse().ok()?).filter(|it| it.machine == host);
        best.or_else(by_id).map(|session| session.id).ok_or(match self.reaches(caller, host) {
            true => Refusal::UnknownSession,
            false => Refusal::OutOfReach,
        })
    }

    /// The sessions in the caller's reach that an id prefix, a folder's name or the bare name of
    /// another host's session could mean.
    pub fn candidates(
        &self,
        caller: Party,
        address: Address<'_>,
    ) -> impl Iterator<Item = &Session> {
        let fits = loosely(address);
        let (own, text) = (self.sessions().filter(move |it| fits(it)), address.as_str());
        let remote = self.mirrored().filter(move |it| it.is_called(text) || fits(it));
        own.chain(remote).filter(move |session| self.reaches(caller, session.machine))
    }

    /// This host's session with this nickname or automatic name, or any with this whole id.
    pub fn exactly(&self, address: Address<'_>) -> Option<&Session> {
        let by_id = || self.session(address.as_str().parse().ok()?);
        self.named(address.as_str()).or_else(by_id)
    }

    fn named(&self, text: &str) -> Option<&Session> {
        self.called(text).find(|session| session.original.is_none())
    }

    /// The sessions of any host that have this nickname, and then this automatic name.
    fn called<'s>(&'s self, text: &str) -> impl Iterator<Item = &'s Session> {
        let digest = Digest::caseless(text);
        let found = self.look_up(&self.nicknames, digest).chain(self.look_up(&self.names, digest));
        found.filter(move |session| session.is_called(text))
    }

    /// The stand-in for the session that has this id on its host.
    pub fn by_original(&self, host: MachineId, original: SessionId) -> Option<&Session> {
        self.look_up(&self.originals, Digest(original.0)).find(|session| session.machine == host)
    }

    fn look_up<'s>(
        &'s self,
        index: &'s Table<'_, Entry>,
        digest: Digest,
    ) -> impl Iterator<Item = &'s Session> {
        let entries = index.from((digest, SessionId(0))).iter();
        entries.take_while(move |it| it.0 == digest).filter_map(|entry| self.session(entry.1))
    }

    /// Reads a nickname, which must mean nobody but its `owner`.
    pub(crate) fn free_nickname(
        &self,
        text: &str,
        owner: Option<SessionId>,
    ) -> Result<Name, Refusal> {
        let name: Name = text.parse().map_err(Refusal::BadName)?;
        let text_is_id =
            name.as_str().parse().is_ok_and(|SessionId(id)| id < self.next_id + IDS_TO_COME);
        match self.exactly(Address::new(name.as_str())) {
            Some(holder) if Some(holder.id) != owner => Err(Refusal::NameTaken(holder.id)),
            _ if text_is_id => Err(Refusal::BadName(InvalidName::Id)),
            _ => Ok(name),
        }
    }

    /// An automatic name with the shortest suffix that nobody has.
    pub(crate) fn free_name(&self, folder: &str, id: SessionId) -> Name {
        let name = |digits| Name::automatic(folder_name(folder), id, digits);
        (2..12)
            .map(name)
            .find(|name| self.named(name.as_str()).is_none())
            .unwrap_or_else(|| name(12))
    }

    /// Makes a session's names find it. The indexes have a line for every seat.
    pub(crate) fn list(&mut self, session: &Session) {
        self.names.insert(Entry::new(&session.name, session.id));
        if let Some(nickname) = &session.nickname {
            self.nicknames.insert(Entry::new(nickname, session.id));
        }
        if let Some(original) = session.original {
            self.originals.insert(Entry(Digest(original.0), session.id));
        }
    }

    pub(crate) fn unlist(&mut self, session: &Session) {
        self.names.remove(Entry::new(&session.name, session.id).key());
        if let Some(nickname) = &session.nickname {
            self.nicknames.remove(Entry::new(nickname, session.id).key());
        }
        if let Some(original) = session.original {
            self.originals.remove((Digest(original.0), session.id));
        }
    }
}

/// Whether an address is a prefix of a session's id, or the name of a live session's folder.
fn loosely(address: Address<'_>) -> impl Fn(&Session) -> bool + Copy + use<> {
    let prefix = Prefix::parse(address.as_str());
    let folder = Some(address.as_str()).filter(|name| !name.is_empty()).map(Digest::caseless);
    move |session| {
        prefix.is_some_and(|prefix| session.id.starts_with(prefix))
            || (session.life.is_alive() && folder == Some(session.folder))
    }
}
