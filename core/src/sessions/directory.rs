//! Resolving an address to a session, and finding names that are free.

use crate::broker::{Broker, Lookup, World};
use crate::model::{
    Address, Digest, InvalidName, Life, Name, Party, Prefix, Refusal, Session, SessionId, State,
    require,
};

/// Ids are predictable, so a nickname may not spell one of this many future ids. Other hex strings
/// stay available.
const FUTURE_IDS: u64 = 1 << 32;

/// The last component of a path.
pub(crate) fn folder_name(folder: &str) -> &str {
    folder.rsplit('/').find(|part| !part.is_empty()).unwrap_or_default()
}

impl Broker<'_> {
    /// Finds the session that `caller` means by `address`, archived or not. This does not check
    /// that the caller may write to it.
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
        if let Some(session) =
            self.find_exact(address).filter(|session| session.life != Life::Planned)
        {
            return Ok(session.id);
        }
        let mut candidates = self.candidates(caller, address);
        if let Some(session) = candidates.next() {
            require(candidates.next().is_none(), Refusal::AmbiguousSession)?;
            return Ok(session.id);
        }
        // A session that is out of reach may still accept a reply. If several match, the refusal
        // must not reveal that.
        let mut out_of_reach = self.sessions().filter(|session| loose_matcher(address)(session));
        if let Some(session) = out_of_reach.next() {
            require(out_of_reach.next().is_none(), Refusal::OutOfReach)?;
            return Ok(session.id);
        }
        world
            .archived(Lookup::Address(address))
            .map(|session| session.id)
            .ok_or(Refusal::UnknownSession)
    }

    /// Finds the proxy that `name@host` means. The refusal reveals no names to a caller that cannot
    /// reach that host.
    fn resolve_remote(
        &self,
        caller: Party,
        name: Address<'_>,
        host: &str,
    ) -> Result<SessionId, Refusal> {
        let host = self.hosts().find(|it| it.name.is(host)).ok_or(Refusal::UnknownSession)?.id;
        let named = self.tables().sessions.named(name.as_str()).filter(|it| it.machine == host);
        // Prefer a live session: an archived one may have passed its name on.
        let best = named.min_by_key(|it| self.state(it.id) == State::Archived);
        let by_id = || self.session(name.as_str().parse().ok()?).filter(|it| it.machine == host);
        best.or_else(by_id).map(|session| session.id).ok_or(match self.reaches(caller, host) {
            true => Refusal::UnknownSession,
            false => Refusal::OutOfReach,
        })
    }

    /// The sessions in the caller's reach that an address could mean as an id prefix, a folder's
    /// name, or the bare name of a peer's session.
    pub fn candidates(
        &self,
        caller: Party,
        address: Address<'_>,
    ) -> impl Iterator<Item = &Session> {
        let matches = loose_matcher(address);
        let (own, text) = (self.sessions().filter(move |it| matches(it)), address.as_str());
        let remote = self.mirrored().filter(move |it| it.is_called(text) || matches(it));
        own.chain(remote).filter(move |session| self.reaches(caller, session.machine))
    }

    /// Finds this host's session with this nickname or automatic name, or any session with this
    /// full id.
    pub fn find_exact(&self, address: Address<'_>) -> Option<&Session> {
        let by_id = || self.session(address.as_str().parse().ok()?);
        self.own_session_named(address.as_str()).or_else(by_id)
    }

    fn own_session_named(&self, text: &str) -> Option<&Session> {
        self.tables().sessions.named(text).find(|session| session.remote_id.is_none())
    }

    /// Parses a nickname, and checks that it refers to no session other than `owner`.
    pub(crate) fn free_nickname(
        &self,
        text: &str,
        owner: Option<SessionId>,
    ) -> Result<Name, Refusal> {
        let name: Name = text.parse().map_err(Refusal::BadName)?;
        let text_is_id =
            name.as_str().parse().is_ok_and(|SessionId(id)| id < self.next_id() + FUTURE_IDS);
        match self.find_exact(Address::new(name.as_str())) {
            Some(holder) if Some(holder.id) != owner => Err(Refusal::NameTaken(holder.id)),
            _ if text_is_id => Err(Refusal::BadName(InvalidName::Id)),
            _ => Ok(name),
        }
    }

    /// An automatic name, with the shortest suffix that makes it unique.
    pub(crate) fn free_name(&self, folder: &str, id: SessionId) -> Name {
        let name = |digits| Name::automatic(folder_name(folder), id, digits);
        (2..12)
            .map(name)
            .find(|name| self.own_session_named(name.as_str()).is_none())
            .unwrap_or_else(|| name(12))
    }
}

/// Matches the sessions whose id begins with the address, and the live ones whose folder has that
/// name.
fn loose_matcher(address: Address<'_>) -> impl Fn(&Session) -> bool + Copy + use<> {
    let prefix = Prefix::parse(address.as_str());
    let folder = Some(address.as_str()).filter(|name| !name.is_empty()).map(Digest::caseless);
    move |session| {
        prefix.is_some_and(|prefix| session.id.starts_with(prefix))
            || (session.life.is_alive() && folder == Some(session.folder))
    }
}
