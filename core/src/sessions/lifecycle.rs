//! How sessions are created, named, launched, archived and restored.

use super::directory::folder_name;
use crate::broker::{Broker, Effect, Lookup, NewSession, Record, Step};
use crate::model::limits::DAY;
use crate::model::{
    Attention, Digest, Life, Limit, MachineId, Policy, Refusal, Session, SessionId, Timer, require,
};
use crate::protocol::wire::Order;

impl Broker<'_> {
    /// Checks that a session can be created.
    pub(crate) fn check_new_session(&self, new_session: NewSession<'_>) -> Result<(), Refusal> {
        require(!self.is_host(new_session.machine), Refusal::UnknownMachine)?;
        new_session.nickname.map(|nickname| self.free_nickname(nickname, None)).transpose()?;
        self.check_session_capacity(new_session.machine)
    }

    /// The other live session that has this session's conversation open, if any.
    pub(crate) fn conversation_holder(&self, session: &Session) -> Option<SessionId> {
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
    pub fn run(&mut self, new_session: NewSession<'_>) -> Result<SessionId, Refusal> {
        self.broker.check_machine_on(new_session.machine)?;
        self.broker.check_new_session(new_session)?;
        let id = self.create_session(new_session, Life::Planned, None);
        self.launch(id);
        Ok(id)
    }

    pub fn join(
        &mut self,
        new_session: NewSession<'_>,
        conversation: Option<&str>,
    ) -> Result<SessionId, Refusal> {
        let conversation = conversation.map(|text| Digest::of([text]));
        let class = new_session.access.class();
        let new_session = NewSession {
            access: new_session.access.trusted_from(new_session.machine),
            ..new_session
        };
        let id = match conversation
            .and_then(|digest| self.reclaim_conversation(new_session.machine, digest))
        {
            Some(id) => id,
            None => {
                self.broker.check_new_session(new_session)?;
                self.create_session(new_session, Life::Running, None)
            }
        };
        self.edit_session(id, |session| {
            (session.conversation, session.class) = (conversation, class);
            session.access = session.access_with(new_session.access);
        });
        Ok(id)
    }

    /// Creates a session that has passed `check_new_session`.
    pub fn create_session(
        &mut self,
        new_session: NewSession<'_>,
        life: Life,
        parent: Option<SessionId>,
    ) -> SessionId {
        let id = SessionId(self.broker.new_id());
        let asker = parent.and_then(|id| self.broker.session(id));
        let session = Session {
            id,
            machine: new_session.machine,
            remote_id: None,
            name: self.broker.free_name(new_session.folder, id),
            nickname: new_session.nickname.and_then(|nickname| nickname.parse().ok()),
            // A delegate's folder is unknown until its guest reports it.
            folder: Digest::caseless(if parent.is_some() {
                ""
            } else {
                folder_name(new_session.folder)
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
            access: new_session.access,
            class: new_session.access.class(),
            policy: asker.map_or(Policy::UNSET, |asker| asker.policy),
            project: Policy::UNSET,
            inherited: asker.map_or(Policy::UNSET, Session::project_settings),
            awaits_trust: false,
            attention: Attention::None,
        };
        self.emit(Effect::Store(Record::Session(session.clone())));
        self.broker.add_session(session, self.now);
        self.broker.mark_dirty(id);
        id
    }

    /// Changes a session's record, and stores it if that made a difference.
    pub fn edit_session(&mut self, id: SessionId, change: impl FnOnce(&mut Session)) {
        let Some((before, after)) = self.broker.update_session(id, change) else { return };
        if let Some(parent) = after.parent.filter(|_| after.life != before.life) {
            // The parent's `delegate` call may be waiting for this change.
            self.broker.mark_dirty(parent);
        }
        self.broker.mark_dirty(id);
        self.emit(Effect::Store(Record::Session(after)));
    }

    /// An unarchived session that is not a proxy.
    fn unarchived(&self, id: SessionId) -> Result<&Session, Refusal> {
        let session = self.broker.session(id).ok_or(Refusal::Archived(id))?;
        Broker::check_own(session).map(|()| session)
    }

    pub fn rename(&mut self, id: SessionId, nickname: Option<&str>) -> Result<(), Refusal> {
        self.unarchived(id)?;
        let nickname =
            nickname.map(|text| self.broker.free_nickname(text, Some(id))).transpose()?;
        self.edit_session(id, |session| session.nickname = nickname);
        Ok(())
    }

    pub fn set_policy(&mut self, id: SessionId, policy: Policy) -> Result<(), Refusal> {
        self.unarchived(id)?;
        self.edit_session(id, |session| session.policy = policy);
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
            self.edit_session(id, |session| session.project = policy);
            self.review_holds();
        }
        Ok(())
    }

    /// Resumes a session for the operator. This does nothing to a session that is alive.
    pub fn resume(&mut self, id: SessionId) -> Result<(), Refusal> {
        let session = self.unarchived(id)?;
        if session.life.is_over() {
            self.broker
                .conversation_holder(session)
                .map_or(Ok(()), |holder| Err(Refusal::Live(holder)))?;
            self.broker.check_machine_on(session.machine)?;
            self.launch(id);
        }
        Ok(())
    }

    /// Begins a session's next launch. The order goes out when the session is settled.
    pub fn launch(&mut self, id: SessionId) {
        self.set_life(id, Life::Starting);
        self.edit_session(id, |session| session.launches = session.launches.wrapping_add(1));
    }

    /// Records that a session's process has begun or ended, and forgets what was known of the
    /// previous one.
    pub fn set_life(&mut self, id: SessionId, life: Life) {
        let (now, was_over) =
            (self.now, self.broker.session(id).is_some_and(|it| it.life.is_over()));
        self.edit_session(id, |session| (session.life, session.since) = (life, now));
        self.forget_presence(id);
        // A session that is on record as over has prompts only if a sync is about to say that it runs.
        if !(was_over && life.is_alive()) {
            self.forget_prompts(id);
        }
        if life.is_over() || life == Life::Archived {
            self.mark_deferred_dirty();
        }
    }

    /// Gives a conversation's ended or archived session to a process that has just resumed the
    /// conversation.
    pub fn reclaim_conversation(
        &mut self,
        machine: MachineId,
        conversation: Digest,
    ) -> Option<SessionId> {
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

    /// Archives a session for the operator. A session that a mirrored host lists is refused, since
    /// it would only come back.
    pub fn archive_for_operator(&mut self, id: SessionId) -> Result<(), Refusal> {
        let mirrored = self.broker.session(id).is_some_and(|it| self.broker.is_mirrored(it));
        require(!mirrored, Refusal::Remote(id)).map(|()| self.archive(id))
    }

    pub fn archive(&mut self, id: SessionId) {
        // A delegate that has exited may have left processes behind.
        let may_run = |it: &Session| it.life.is_alive() || (it.parent.is_some() && it.launches > 0);
        if let Some(session) = self.archive_record(id).filter(may_run) {
            self.order(session.machine, id, Order::End);
        }
    }

    /// Archives a session without ending its process, and returns the record as it was before.
    pub fn archive_record(&mut self, id: SessionId) -> Option<Session> {
        let before =
            self.broker.session(id).filter(|session| session.life != Life::Archived)?.clone();
        // Do this first, so that the endings below neither send it notes nor archive it again.
        self.set_life(id, Life::Archived);
        self.end_exchanges_of(id);
        self.empty_mailbox(id);
        self.remove_session(id);
        self.mark_landings_dirty();
        Some(before)
    }

    /// Removes a session whose mailbox is empty from the tables.
    pub fn remove_session(&mut self, id: SessionId) {
        self.clear_caller(id.into());
        self.broker.remove_session(id);
    }

    pub fn restore(&mut self, id: SessionId) -> Result<(), Refusal> {
        if let Some(session) = self.broker.session(id) {
            return Broker::check_own(session);
        }
        let mut session = self.world.archived(Lookup::Id(id)).ok_or(Refusal::UnknownSession)?;
        Broker::check_own(&session)?;
        // Otherwise a message would start it with an access, or in a place, that nobody has
        // approved.
        require(session.parent.is_none() || session.launches > 0, Refusal::NeverStarted(id))?;
        self.broker.check_session_capacity(session.machine)?;
        // Other sessions may have taken its names while it was archived.
        session.nickname.take_if(|name| self.broker.free_nickname(name.as_str(), None).is_err());
        if self.broker.free_nickname(session.name.as_str(), None).is_err() {
            session.name = self.broker.free_name(session.name.stem(), id);
        }
        (session.life, session.since, session.depth) = (Life::Ended, self.now, 0);
        self.store_and_add_session(session)?;
        self.broker.mark_dirty(id);
        self.mark_landings_dirty();
        Ok(())
    }

    /// Stores and adds a session that may have been archived earlier, and may still have open
    /// exchanges.
    pub fn store_and_add_session(&mut self, session: Session) -> Result<(), Refusal> {
        let id = session.id;
        self.emit(Effect::Store(Record::Session(session.clone())));
        require(self.broker.add_session(session, self.now), Limit::Sessions)?;
        self.broker.relink_worker(id);
        Ok(())
    }

    pub fn archive_if_stale(&mut self, id: SessionId, timer: &mut Timer) {
        let Some(entry) = self.broker.entry(id) else { return };
        let session = entry.session();
        let unused = session.nickname.is_none() && !entry.has_exchanges();
        if session.life.is_over() && unused && timer.is_due(session.since + DAY) {
            self.archive(id);
        }
    }
}
