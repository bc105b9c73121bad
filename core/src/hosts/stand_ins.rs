//! Stand-ins: another host's sessions, as sessions here that have no process.

use super::Card;
use crate::broker::Step;
use crate::limits::DAY;
use crate::refusal::require;
use crate::time::Alarm;
use crate::{
    Access, Broker, Digest, Exchange, Life, Lookup, MachineId, Party, Policy, Refusal, Role,
    Session, SessionId, State, Time, World,
};

/// What is known of a stand-in only while the broker runs.
#[derive(Clone, Copy)]
pub(crate) struct Afar {
    /// What its host last said. `Archived` once that has it no longer.
    pub state: State,
    /// Whether the current link has listed it.
    pub heard: bool,
    /// Until when its host wants no message for it.
    pub rest: Time,
    /// When to ask its host again for news that found no room here.
    pub inquire_at: Time,
    /// Whether that has ever happened, so that news may come out of order.
    pub missed_news: bool,
}

impl Afar {
    pub const NEW: Self = Self {
        state: State::Idle,
        heard: false,
        rest: Time(0),
        inquire_at: Time::NEVER,
        missed_news: false,
    };
}

impl Broker<'_> {
    /// The stand-ins for the sessions that mirrored hosts list, oldest first.
    pub fn mirrored(&self) -> impl Iterator<Item = &Session> + Clone {
        self.stand_ins().filter(|session| self.is_mirrored(session))
    }

    /// Every stand-in, also those that are here only as the senders of messages.
    pub fn stand_ins(&self) -> impl Iterator<Item = &Session> + Clone {
        self.seats.rows().iter().map(|seat| &seat.session).filter(|it| it.original.is_some())
    }

    /// What a host that mirrors this one is told of a session.
    pub fn card(&self, session: &Session) -> Card {
        let Session { id, ref name, ref nickname, .. } = *session;
        let class = session.counts_as();
        Card { id, name: name.clone(), nickname: nickname.clone(), class, state: self.state(id) }
    }

    /// Whether the hosts that mirror this one may see an exchange, whose opening was `relayed` or
    /// was not. What is held or withheld here, or has to do with another host, is not their business.
    pub fn may_mirror(&self, exchange: &Exchange, relayed: bool, world: &mut dyn World) -> bool {
        let is_own = |id| self.live_or_archived(id, world).is_some_and(|it| it.original.is_none());
        relayed && [exchange.asker, exchange.worker].into_iter().all(is_own)
    }

    /// Whether a stand-in's name may lead to another. Only a host that lists its sessions keeps
    /// their names apart.
    pub fn has_namesake(&self, stand_in: &Session) -> bool {
        let Session { id, machine, .. } = *stand_in;
        let mut others = self.stand_ins().filter(|it| it.machine == machine && it.id != id);
        !self.is_mirrored(stand_in) && others.any(|it| it.is_called(stand_in.label().as_str()))
    }

    pub(crate) fn is_mirrored(&self, session: &Session) -> bool {
        session.original.is_some()
            && self.role(session.machine) == Role::Far
            && self.state(session.id) != State::Archived
    }

    /// The host that a party is on, if that is another.
    pub(crate) fn host_of(&self, party: Party) -> Option<MachineId> {
        match party {
            Party::Session(id) => self.session(id).and_then(|it| it.original.and(Some(it.machine))),
            Party::Script(machine) => Some(machine).filter(|&machine| self.is_host(machine)),
            Party::Operator | Party::Recado => None,
        }
    }

    /// Checks that a session is this host's to manage.
    pub(crate) fn check_own(session: &Session) -> Result<(), Refusal> {
        require(session.original.is_none(), Refusal::Remote(session.id))
    }
}

impl Step<'_, '_> {
    /// The stand-in for the session that has this id on its host, archived or not.
    pub(super) fn stand_in(&mut self, host: MachineId, original: SessionId) -> Option<Session> {
        let live = self.broker.by_original(host, original).cloned();
        live.or_else(|| self.world.archived(Lookup::Original(host, original)))
    }

    /// Makes or restores the stand-in for a card, and brings it up to date.
    pub(super) fn stand_in_for(
        &mut self,
        host: MachineId,
        card: &Card,
    ) -> Result<SessionId, Refusal> {
        let known = self.stand_in(host, card.id).map(|session| session.id);
        let id = match known.filter(|&id| self.broker.session(id).is_some()) {
            Some(id) => id,
            None => self.seat_stand_in(host, card, known)?,
        };
        self.edit(id, |session| {
            (session.name, session.nickname) = (card.name.clone(), card.nickname.clone());
            session.class = card.class;
        });
        self.change_afar(id, |afar| (afar.state, afar.heard) = (card.state, true));
        Ok(id)
    }

    fn seat_stand_in(
        &mut self,
        host: MachineId,
        card: &Card,
        id: Option<SessionId>,
    ) -> Result<SessionId, Refusal> {
        self.broker.check_stand_in_room(host)?;
        let id = id.unwrap_or_else(|| SessionId(self.broker.new_id()));
        let session = Session {
            id,
            machine: host,
            original: Some(card.id),
            name: card.name.clone(),
            nickname: card.nickname.clone(),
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
            // Another host's word is a claim like any other.
            access: Access::Prompts,
            class: card.class,
            policy: Policy::UNSET,
            project: Policy::UNSET,
            inherited: Policy::UNSET,
        };
        self.reseat(session).map(|()| id)
    }

    pub(super) fn change_afar(&mut self, id: SessionId, change: impl FnOnce(&mut Afar)) {
        if let Some(seat) = self.broker.seats.get_mut(id) {
            change(&mut seat.afar);
            self.broker.touch(id);
        }
    }

    pub(super) fn unlisted(&mut self, host: MachineId, original: SessionId) {
        if let Some(id) = self.broker.by_original(host, original).map(|session| session.id) {
            self.change_afar(id, |afar| afar.state = State::Archived);
        }
    }

    pub(super) fn unlist_the_unheard(&mut self, host: MachineId) {
        let far = self.broker.role(host) == Role::Far;
        self.each_seat(
            |seat| far && seat.session.machine == host && !seat.afar.heard,
            |step, id| step.change_afar(id, |afar| afar.state = State::Archived),
        );
    }

    /// Archives the stand-ins of hosts that the settings no longer have.
    pub(crate) fn archive_strays(&mut self) {
        self.each_seat(
            |seat| seat.session.original.is_some(),
            |step, id| {
                if step.broker.host_of(id.into()).is_some_and(|it| !step.broker.is_host(it)) {
                    step.retire(id);
                }
            },
        );
    }

    /// A stand-in stays for as long as anything hangs on it: only its host can say how that ends.
    /// One that is here only as a sender stays for as long as it can be replied to.
    pub(crate) fn archive_if_spent(&mut self, id: SessionId, alarm: &mut Alarm) {
        let Some(seat) = self.broker.seats.get(id).filter(|seat| seat.is_bare()) else { return };
        let spent = match self.broker.role(seat.session.machine) {
            Role::Near => alarm.rings(seat.session.since + DAY),
            _ => seat.afar.state == State::Archived,
        };
        if spent {
            self.retire(id);
        }
    }
}
