//! Sending one message to several sessions.
//!
//! Each recipient gets a message of its own, under the usual rules, and all are made in one step. They
//! share the call's id, so a repeat of the call finds who has one already.

use heapless::Vec;

use super::arguments::check_arguments;
use crate::broker::tables::{Awaited, BlockedCall};
use crate::broker::{Broker, Effect, Reply, Step};
use crate::delivery::IdentifiedCall;
use crate::model::limits::GROUP;
use crate::model::{
    Address, Connection, Envelope, Group, Kind, Limit, Member, MessageId, MessageState, Party,
    Recipient, Recipients, Refusal, SessionId, State, require,
};

/// The members of a group send, each once. One that means no session has its refusal.
type Members = Vec<Result<SessionId, (usize, Refusal)>, GROUP>;

fn add(members: &mut Members, member: Result<SessionId, (usize, Refusal)>) -> Result<(), Refusal> {
    require(members.contains(&member) || members.push(member).is_ok(), Limit::Group)
}

impl Broker<'_> {
    /// Whether a message is on its way, and waits neither for an operator nor for a link that is down.
    fn is_moving(&self, envelope: &Envelope) -> bool {
        let is_down = |host| self.connection(host) != Connection::Connected;
        match envelope.state {
            MessageState::Ready | MessageState::Forwarding => {
                !self.host_of(envelope.to).is_some_and(is_down)
            }
            state => state.in_transit() || state == MessageState::Spooling,
        }
    }
}

impl Step<'_, '_> {
    pub fn send_to_group(
        &mut self,
        identified: IdentifiedCall<'_>,
        recipients: Recipients<'_>,
    ) -> Result<(), Refusal> {
        let IdentifiedCall { from, id, .. } = identified;
        check_arguments(identified.call)?;
        let is_repeat = identified.incoming.request.again && self.world.receipt(from, id).is_some();
        let members =
            self.check_may_open_contact(from).and_then(|()| self.members(from, recipients));
        let members = members.and_then(|it| self.broker.check_call_capacity(from).map(|()| it));
        // Any other refusal would wrongly say that nothing was sent.
        let members =
            members.map_err(|refusal| if is_repeat { Refusal::PartlySent } else { refusal })?;
        if !is_repeat {
            let to = SessionId::GROUPS;
            let shared = Envelope::new(MessageId(0), Kind::Message, from, to.into(), self.now);
            self.check_brakes(&shared, to)?;
            self.apply_brakes(&shared);
        }

        let blocked = self.block(identified, Awaited::Group { is_complete: false })?;
        for member in members {
            match member {
                Ok(to) => {
                    let identified = IdentifiedCall { member: Some(to), ..identified };
                    if let Err(refusal) = self.send_once(identified) {
                        self.record_refusal(identified, refusal);
                        self.refuse(identified, refusal);
                    }
                }
                Err((index, refusal)) => {
                    self.record_refusal(identified, refusal);
                    self.emit(Effect::GroupResult(from, id, Member::Unknown(index), Err(refusal)));
                }
            }
        }
        let blocked = BlockedCall { on: Awaited::Group { is_complete: true }, ..blocked };
        self.broker.add_blocked(blocked);
        self.answer_group_if_done(&blocked);
        Ok(())
    }

    fn members(&mut self, from: Party, recipients: Recipients<'_>) -> Result<Members, Refusal> {
        require(recipients.texts().next().is_some(), Refusal::Empty("to"))?;
        let mut members = Members::new();
        for (index, recipient) in recipients.iter().enumerate() {
            match recipient? {
                Recipient::Session(address) => {
                    let found = self.broker.resolve(from, address, self.world);
                    add(&mut members, found.map_err(|refusal| (index, refusal)))?
                }
                Recipient::Group(group, of) => self.add_group(&mut members, from, group, of)?,
            }
        }
        Ok(members)
    }

    /// Adds a group's sessions, without the sender and without those that have ended or cannot be
    /// reached.
    fn add_group(
        &mut self,
        members: &mut Members,
        from: Party,
        group: Group,
        of: Option<Address<'_>>,
    ) -> Result<(), Refusal> {
        let Self { broker, world, .. } = self;
        // The results name the recipients, and a session knows only its own delegates anyway.
        let is_own = (group, of) == (Group::Delegates, None) && from.session().is_some();
        require(is_own || broker.may_list(from), Refusal::Disabled("list"))?;
        let of = of.map(|address| broker.resolve(from, address, *world)).transpose()?;
        let machine = of.and_then(|id| broker.machine_of(id.into()));
        require(machine.is_none_or(|it| broker.reaches(from, it)), Refusal::OutOfReach)?;

        let of = of.or(from.session());
        let project = of.filter(|_| group == Group::Project).and_then(|id| world.project(id));
        require(group != Group::Project || project.is_some(), Refusal::NoProject)?;
        let mut is_member = |id| match group {
            Group::Delegates => {
                broker.worked_by(id).any(|it| !it.request && of.is_none_or(|of| it.asker == of))
            }
            Group::Project => world.project(id) == project,
            Group::All => true,
        };
        let is_present =
            |id| !matches!(broker.state(id), State::Ended | State::Unreachable | State::Archived);
        let peers = broker.peers(from).map(|session| session.id);
        peers.filter(|&id| is_present(id) && is_member(id)).try_for_each(|id| add(members, Ok(id)))
    }

    /// Gives what has become of a message to the group send that made it. Returns `false` if no such
    /// call is waiting.
    pub fn report_to_group(&mut self, envelope: &Envelope, refusal: Option<Refusal>) -> bool {
        let is_group = |it: &&BlockedCall| matches!(it.on, Awaited::Group { .. });
        let mut groups = self.broker.blocked(envelope.from).filter(is_group);
        let found = groups.find(|it| self.world.call_of(envelope.id) == Some(it.call)).copied();
        drop(groups);
        let Some((blocked, to)) = found.zip(envelope.to.session()) else { return false };
        let result = refusal.map_or(Ok(envelope.id), Err);
        self.emit(Effect::GroupResult(blocked.from, blocked.call, Member::Session(to), result));
        self.answer_group_if_done(&blocked);
        true
    }

    fn answer_group_if_done(&mut self, blocked: &BlockedCall) {
        let Awaited::Group { is_complete: true } = blocked.on else { return };
        let Self { broker, world, .. } = self;
        let is_awaited = |it: &Envelope| {
            it.from == blocked.from
                && broker.is_moving(it)
                && world.call_of(it.id) == Some(blocked.call)
        };
        if !broker.envelopes().any(is_awaited) {
            self.broker.remove_blocked(blocked);
            self.reply(blocked.from, blocked.call, Reply::Group);
        }
    }
}
