//! Predicts who is in a group, and the result for each of them.

use std::collections::BTreeMap;

use recado_core::wire::Request;
use recado_core::{Call, CallId, Incoming, MachineId, Party, Session, SessionId, State};

use super::{Expected, Rules};
use crate::sim::PEER;

impl<'a> Rules<'a> {
    /// Predicts the first copy of a group send that is allowed as a whole.
    pub fn expect_group(self, incoming: Incoming<'_>) -> Option<BTreeMap<SessionId, Expected>> {
        let Call::SendMessage { to, text, ref files, .. } = incoming.request.call else {
            return None;
        };
        incoming.request.call.recipients()?;
        let from = self.caller(incoming).ok()?;
        let may_send = from == Party::Operator || self.allows(from, |it| it.send);
        let call = CallId { link: incoming.link, number: incoming.request.number };
        let is_first = self.host.store.made_by(from, call).is_none();
        (may_send && is_first && to != "," && !(text.is_empty() && files.is_empty()))
            .then_some(())?;
        let mut members = Vec::new();
        for item in to.split(',').filter(|it| !it.is_empty()) {
            match item.strip_prefix(':') {
                Some(group) => members.extend(self.group((from, incoming.machine), group)?),
                None => {
                    members.extend(self.addressee((from, incoming.machine), item).map(|it| it.id))
                }
            }
        }
        let alone = |id: SessionId| {
            let (to, files) = (&id.to_string(), files.clone());
            let call =
                Call::SendMessage { to, text, files, notify_when_idle: false, urgent: false };
            let request = &Request { call, ..incoming.request.clone() };
            Some((id, self.expect(Incoming { request, ..incoming })?))
        };
        members.into_iter().map(alone).collect()
    }

    /// Whether this is a send to a group that its sender may not list.
    pub fn lists_without_right(self, incoming: Incoming<'_>) -> bool {
        let (Call::SendMessage { to, .. }, Ok(from)) =
            (&incoming.request.call, self.caller(incoming))
        else {
            return false;
        };
        from != Party::Operator
            && !self.allows(from, |it| it.list)
            && to.split(',').any(|it| [":all", ":project"].contains(&it))
    }

    /// The members of a group, or `None` if the sender may not use it or the model does not know it.
    fn group(self, sender: (Party, MachineId), name: &str) -> Option<Vec<SessionId>> {
        let (me, broker) = (self.session(sender.0), self.host.broker());
        let may_list = sender.0 == Party::Operator || self.allows(sender.0, |it| it.list);
        let is_member: &dyn Fn(&Session) -> bool = match (name, me) {
            ("all", _) if may_list => &|_| true,
            ("project", Some(me)) if may_list => {
                &move |it| it.machine != PEER && (it.machine, it.folder) == (me.machine, me.folder)
            }
            ("delegates", _) if may_list || me.is_some() => &|it| {
                let mut delegations = broker.exchanges().filter(|it| !it.request);
                delegations
                    .any(|open| open.worker == it.id && me.is_none_or(|me| open.asker == me.id))
            },
            _ => return None,
        };
        let is_present = |it: &Session| {
            !matches!(broker.state(it.id), State::Ended | State::Unreachable | State::Archived)
        };
        let others = self
            .listed()
            .filter(|it| sender.0 != it.id.into() && self.party_reaches(sender, it.machine));
        Some(others.filter(|it| is_present(it) && is_member(it)).map(|it| it.id).collect())
    }
}
