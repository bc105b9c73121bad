//! How sessions begin, are named, end, and are archived.

use crate::broker::Step;
use crate::directory::folder_name;
use crate::limits::DAY;
use crate::refusal::require;
use crate::session::Seat;
use crate::table::Chain;
use crate::time::Alarm;
use crate::wire::Order;
use crate::{
    Broker, Digest, Effect, Life, Limit, Lookup, MachineId, Opening, Policy, Record, Refusal,
    Session, SessionId, Time,
};

impl Broker<'_> {
    /// Adds a session to the tables. `false` if they are full.
    pub(crate) fn seat(&mut self, session: Session, now: Time) -> bool {
        if self.seats.free() == 0 {
            return false;
        }
        self.list(&session);
        self.seats.insert(Seat::new(session, now))
    }

    /// Checks that a session can be opened.
    pub(crate) fn check_opening(&self, opening: Opening<'_>) -> Result<(), Refusal> {
        require(!self.is_host(opening.machine), Refusal::UnknownMachine)?;
        opening.nickname.map(|nickname| self.free_nickname(nickname, None)).transpose()?;
        self.check_seat_room(opening.machine)
    }

    /// The other session that has this one's conversation open.
    pub(crate) fn rival(&self, session: &Session) -> Option<SessionId> {
        let same = self.in_conversation(session.machine, session.conversation?);
        same.filter(|other| other.life.is_alive())
            .map(|other| other.id)
            .find(|&id| id != session.id)
    }

    fn in_conversation(
        &self,
        machine: MachineId,
        conversation: Digest,
    ) -> impl Iterator<Item = &Session> {
        self.sessions()
            .filter(move |it| it.machine == machine && it.conversation == Some(conversation))
    }
}

impl Step<'_, '_> {
    pub fn run(&mut self, opening: Opening<'_>) -> Result<SessionId, Refusal> {
        self.broker.check_machine_on(opening.machine)?;
        self.broker.check_opening(opening)?;
        let id = self.create(opening, Life::Planned, None);
        self.launch(id);
        Ok(id)
    }

    pub fn join(
        &mut self,
        opening: Opening<'_>,
        conversation: Option<&str>,
    ) -> Result<SessionId, Refusal> {
        let conversation = conversation.map(|text| Digest::of([text]));
        let class = opening.access.class();
        let opening = Opening { access: opening.access.believed_from(opening.machine), ..opening };
        let id = match conversation.and_then(|digest| self.reclaim(opening.machine, digest)) {
            Some(id) => id,
            None => {
                self.broker.check_opening(opening)?;
                self.create(opening, Life::Running, None)
            }
        };
        self.edit(id, |session| {
            (session.conversation, session.class) = (conversation, class);
            session.access = session.access_with(opening.access);
        });
        Ok(id)
    }

    /// Adds a session whose opening has been checked.
    pub fn create(
        &mut self,
        opening: Opening<'_>,
        life: Life,
        parent: Option<SessionId>,
    ) -> SessionId {
        let id = SessionId(self.broker.new_id());
        let asker = parent.and_then(|id| self.broker.session(id));
        let session = Session {
            id,
            machine: opening.machine,
            original: None,
            name: self.broker.free_name(opening.folder, id),
            nickname: opening.nickname.and_then(|nickname| nickname.parse().ok()),
            // A delegate's folder is not known until its guest has placed it.
            folder: Digest::caseless(if parent.is_some() {
                ""
            } else {
                folder_name(opening.folder)
            }),
            conversation: None,
            parent,
            depth: asker.map_or(0, |asker| asker.depth.saturating_add(1)),
            life,
            since: self.now,
            launches: 0,
            notices: 0,
            hops: 0,
            hops_from: None,
            access: opening.access,
            class: opening.access.class(),
            policy: asker.map_or(Policy::UNSET, |asker| asker.policy),
            project: Policy::UNSET,
            inherited: asker.map_or(Policy::UNSET, Session::project_settings),
        };
        self.emit(Effect::Store(Record::Session(session.clone())));
        self.broker.seat(session, self.now);
        self.broker.touch(id);
        id
    }

    /// Changes a session's record, and stores it if that made a difference.
    pub fn edit(&mut self, id: SessionId, change: impl FnOnce(&mut Session)) {
        let Some(seat) = self.broker.seats.get_mut(id) else { return };
        let before = seat.session.clone();
        change(&mut seat.session);
        if seat.session == before {
            return;
        }
        let after = seat.session.clone();
        if (&after.name, &after.nickname) != (&before.name, &before.nickname) {
            self.broker.unlist(&before);
            self.broker.list(&after);
        }
        if let Some(parent) = after.parent.filter(|_| after.life != before.life) {
            // Its `delegate` may still be waiting for this.
            self.broker.touch(parent);
        }
        self.broker.touch(id);
        self.emit(Effect::Store(Record::Session(after)));
    }

    /// A session that is this host's to manage.
    fn unarchived(&self, id: SessionId) -> Result<&Session, Refusal> {
        let session = self.broker.session(id).ok_or(Refusal::Archived(id))?;
        Broker::check_own(session).map(|()| session)
    }

    pub fn rename(&mut self, id: SessionId, nickname: Option<&str>) -> Result<(), Refusal> {
        self.unarchived(id)?;
        let nickname =
            nickname.map(|text| self.broker.free_nickname(text, Some(id))).transpose()?;
        self.edit(id, |session| session.nickname = nickname);
        Ok(())
    }

    pub fn set_policy(&mut self, id: SessionId, policy: Policy) -> Result<(), Refusal> {
        self.unarchived(id)?;
        self.edit(id, |session| session.policy = policy);
        self.review_holds();
        Ok(())
    }

    pub fn set_project(
        &mut self,
        machine: MachineId,
        id: SessionId,
        policy: Policy,
    ) -> Result<(), Refusal> {
        let session = self.unarchived(id)?;
        require(session.machine == machine, Refusal::NoIdentity)?;
        if session.project != policy {
            self.edit(id, |session| session.project = policy);
            self.review_holds();
        }
        Ok(())
    }

    /// Resumes a session for the operator. One that is alive needs nothing.
    pub fn resume(&mut self, id: SessionId) -> Result<(), Refusal> {
        let session = self.unarchived(id)?;
        if session.life.is_over() {
            self.broker.rival(session).map_or(Ok(()), |rival| Err(Refusal::Live(rival)))?;
            self.broker.check_machine_on(session.machine)?;
            self.launch(id);
        }
        Ok(())
    }

    /// Begins a session's next launch. The order goes out when it is settled.
    pub fn launch(&mut self, id: SessionId) {
        self.set_life(id, Life::Starting);
        self.edit(id, |session| session.launches = session.launches.wrapping_add(1));
    }

    /// Marks a session's process as begun or gone, and forgets what was known of the last one.
    pub fn set_life(&mut self, id: SessionId, life: Life) {
        let now = self.now;
        self.edit(id, |session| (session.life, session.since) = (life, now));
        self.forget_presence(id);
    }

    /// Gives the ended session of a conversation to a process that has just resumed it.
    pub fn reclaim(&mut self, machine: MachineId, conversation: Digest) -> Option<SessionId> {
        let known =
            self.broker.in_conversation(machine, conversation).last().map(|it| (it.id, it.life));
        let id = match known {
            Some((id, life)) => life.is_over().then_some(id)?,
            None => {
                let id = self.world.archived(Lookup::Conversation(machine, conversation))?.id;
                self.restore(id).ok().map(|()| id)?
            }
        };
        self.set_life(id, Life::Running);
        Some(id)
    }

    /// Archives a session for the operator. What a mirrored host lists would only come back.
    pub fn archive_by_hand(&mut self, id: SessionId) -> Result<(), Refusal> {
        let mirrored = self.broker.session(id).is_some_and(|it| self.broker.is_mirrored(it));
        require(!mirrored, Refusal::Remote(id)).map(|()| self.archive(id))
    }

    pub fn archive(&mut self, id: SessionId) {
        // A delegate that has exited may have left processes behind.
        let may_run = |it: &Session| it.life.is_alive() || (it.parent.is_some() && it.launches > 0);
        if let Some(session) = self.retire(id).filter(may_run) {
            self.order(session.machine, id, Order::End);
        }
    }

    /// Archives a session and leaves its process alone. Gives the session as it was.
    pub fn retire(&mut self, id: SessionId) -> Option<Session> {
        let before =
            self.broker.session(id).filter(|session| session.life != Life::Archived)?.clone();
        // From here on nothing is posted to it, and the endings below do not come back to it.
        self.set_life(id, Life::Archived);
        self.end_exchanges_of(id);
        self.empty_mailbox(id);
        self.unseat(id);
        Some(before)
    }

    /// Takes a session with no mail out of the tables.
    pub fn unseat(&mut self, id: SessionId) {
        self.clear_desk(id.into());
        self.broker.untouch(id);
        if let Some(mut seat) = self.broker.seats.remove(id) {
            self.broker.unlist(&seat.session);
            // What it has delivered stays open for the asker's verdict.
            while self.broker.working.pop(&mut seat.working).is_some() {}
        }
    }

    pub fn restore(&mut self, id: SessionId) -> Result<(), Refusal> {
        if let Some(session) = self.broker.session(id) {
            return Broker::check_own(session);
        }
        let mut session = self.world.archived(Lookup::Id(id)).ok_or(Refusal::UnknownSession)?;
        Broker::check_own(&session)?;
        // A message would start it with an access, or in a place, that nobody has approved.
        require(session.parent.is_none() || session.launches > 0, Refusal::NeverStarted(id))?;
        self.broker.check_seat_room(session.machine)?;
        // Its names were free for others to take.
        session.nickname.take_if(|name| self.broker.free_nickname(name.as_str(), None).is_err());
        if self.broker.free_nickname(session.name.as_str(), None).is_err() {
            session.name = self.broker.free_name(session.name.stem(), id);
        }
        (session.life, session.since, session.depth) = (Life::Ended, self.now, 0);
        self.reseat(session)?;
        self.broker.touch(id);
        Ok(())
    }

    /// Stores and seats a session that may have been here before, and have exchanges still open.
    pub fn reseat(&mut self, session: Session) -> Result<(), Refusal> {
        let id = session.id;
        self.emit(Effect::Store(Record::Session(session.clone())));
        require(self.broker.seat(session, self.now), Limit::Sessions)?;
        self.broker.relink_worker(id);
        Ok(())
    }

    pub fn archive_if_stale(&mut self, id: SessionId, alarm: &mut Alarm) {
        let Some(Seat { session, asking, working, .. }) = self.broker.seats.get(id) else { return };
        let unused =
            session.nickname.is_none() && *asking == Chain::EMPTY && *working == Chain::EMPTY;
        if session.life.is_over() && unused && alarm.rings(session.since + DAY) {
            self.archive(id);
        }
    }
}
