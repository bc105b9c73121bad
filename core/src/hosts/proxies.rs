//! Proxy sessions: a peer host's sessions, represented here as sessions that have no process.

use crate::broker::tables::{ProxyState, SessionEntry};
use crate::broker::{Broker, Lookup, Step, World};
use crate::model::limits::DAY;
use crate::model::{
    Access, Attention, Digest, Exchange, Life, MachineId, MachineRole, Party, Policy, Refusal,
    Session, SessionId, State, Timer, require,
};
use crate::protocol::peer::SessionSummary;

impl Broker<'_> {
    /// The proxies for the sessions that mirrored hosts list, oldest first.
    pub fn mirrored(&self) -> impl Iterator<Item = &Session> + Clone {
        self.proxies().filter(|session| self.is_mirrored(session))
    }

    /// Every proxy, including those that exist only because they sent a message.
    pub fn proxies(&self) -> impl Iterator<Item = &Session> + Clone {
        self.tables().sessions.iter().map(SessionEntry::session).filter(|it| it.remote_id.is_some())
    }

    /// What a peer is told about a session.
    pub fn summary(&self, session: &Session) -> SessionSummary {
        let Session { id, ref name, ref nickname, .. } = *session;
        let class = session.counts_as();
        SessionSummary {
            id,
            name: name.clone(),
            nickname: nickname.clone(),
            class,
            state: self.state(id),
        }
    }

    /// Whether the hosts that mirror this one may see an exchange. They may not if its opening was
    /// never `relayed`, or if either end is on another host.
    pub fn may_mirror(&self, exchange: &Exchange, relayed: bool, world: &mut dyn World) -> bool {
        let is_own = |id| self.live_or_archived(id, world).is_some_and(|it| it.remote_id.is_none());
        relayed && [exchange.asker, exchange.worker].into_iter().all(is_own)
    }

    /// Whether a proxy shares its name with another from the same peer. Names are unique only among
    /// the sessions that a peer lists.
    pub fn has_ambiguous_name(&self, proxy: &Session) -> bool {
        let Session { id, machine, .. } = *proxy;
        let mut others = self.proxies().filter(|it| it.machine == machine && it.id != id);
        !self.is_mirrored(proxy) && others.any(|it| it.is_called(proxy.label().as_str()))
    }

    pub(crate) fn is_mirrored(&self, session: &Session) -> bool {
        session.remote_id.is_some()
            && self.role(session.machine) == MachineRole::Far
            && self.state(session.id) != State::Archived
    }

    /// The peer host that a party is on; `None` for a party of this host.
    pub(crate) fn host_of(&self, party: Party) -> Option<MachineId> {
        match party {
            Party::Session(id) => {
                self.session(id).and_then(|it| it.remote_id.and(Some(it.machine)))
            }
            Party::Script(machine) => Some(machine).filter(|&machine| self.is_host(machine)),
            Party::Operator | Party::Recado => None,
        }
    }

    /// Checks that a session is not a proxy, which only its own host can manage.
    pub(crate) fn check_own(session: &Session) -> Result<(), Refusal> {
        require(session.remote_id.is_none(), Refusal::Remote(session.id))
    }
}

impl Step<'_, '_> {
    /// The proxy, archived or not, for the session that has this id on `host`.
    pub(super) fn find_proxy(&mut self, host: MachineId, remote_id: SessionId) -> Option<Session> {
        let live = self.broker.proxy_of(host, remote_id).cloned();
        live.or_else(|| self.world.archived(Lookup::Proxy(host, remote_id)))
    }

    /// Creates or restores the proxy for a peer's session, and brings it up to date.
    pub(super) fn upsert_proxy(
        &mut self,
        host: MachineId,
        summary: &SessionSummary,
    ) -> Result<SessionId, Refusal> {
        let known = self.find_proxy(host, summary.id).map(|session| session.id);
        let id = match known.filter(|&id| self.broker.session(id).is_some()) {
            Some(id) => id,
            None => self.add_proxy(host, summary, known)?,
        };
        self.edit_session(id, |session| {
            (session.name, session.nickname) = (summary.name.clone(), summary.nickname.clone());
            session.class = summary.class;
        });
        self.update_proxy(id, |proxy| proxy.list(summary.state));
        Ok(id)
    }

    fn add_proxy(
        &mut self,
        host: MachineId,
        summary: &SessionSummary,
        id: Option<SessionId>,
    ) -> Result<SessionId, Refusal> {
        self.broker.check_proxy_capacity(host)?;
        let id = id.unwrap_or_else(|| SessionId(self.broker.new_id()));
        let session = Session {
            id,
            machine: host,
            remote_id: Some(summary.id),
            name: summary.name.clone(),
            nickname: summary.nickname.clone(),
            folder: Digest::default(),
            conversation: None,
            parent: None,
            depth: 0,
            life: Life::Running,
            since: self.now,
            launches: 0,
            notices: 0,
            hops: 0,
            hops_from: None,
            // A peer's report of a class is only a claim, so it grants no access.
            access: Access::Prompts,
            class: summary.class,
            policy: Policy::UNSET,
            project: Policy::UNSET,
            inherited: Policy::UNSET,
            awaits_trust: false,
            attention: Attention::None,
        };
        self.store_and_add_session(session).map(|()| id)
    }

    pub(super) fn update_proxy(&mut self, id: SessionId, change: impl FnOnce(&mut ProxyState)) {
        if let Some(proxy) = self.broker.proxy_mut(id) {
            change(proxy);
            self.broker.mark_dirty(id);
        }
    }

    pub(super) fn on_unlisted(&mut self, host: MachineId, remote_id: SessionId) {
        if let Some(id) = self.broker.proxy_of(host, remote_id).map(|session| session.id) {
            self.update_proxy(id, ProxyState::archive);
        }
    }

    pub(super) fn archive_unlisted(&mut self, host: MachineId) {
        let far = self.broker.role(host) == MachineRole::Far;
        self.for_each_session(
            |entry| far && entry.session().machine == host && !entry.proxy.is_listed(),
            |step, id| step.update_proxy(id, ProxyState::archive),
        );
    }

    /// Archives the proxies of hosts that are no longer in the settings.
    pub(crate) fn archive_orphaned_proxies(&mut self) {
        self.for_each_session(
            |entry| entry.session().remote_id.is_some(),
            |step, id| {
                if step.broker.host_of(id.into()).is_some_and(|it| !step.broker.is_host(it)) {
                    step.archive_record(id);
                }
            },
        );
    }

    /// Archives a proxy that is no longer needed. A proxy stays while it has mail or an exchange,
    /// since only its host can say how those end. One that exists only as a sender stays for as
    /// long as it can be replied to.
    pub(crate) fn archive_proxy_if_unused(&mut self, id: SessionId, timer: &mut Timer) {
        let Some(entry) = self.broker.entry(id).filter(|entry| entry.is_unused()) else { return };
        let is_expired = match self.broker.role(entry.session().machine) {
            MachineRole::Near => timer.is_due(entry.session().since + DAY),
            _ => entry.proxy.state() == State::Archived,
        };
        if is_expired {
            self.archive_record(id);
        }
    }
}
