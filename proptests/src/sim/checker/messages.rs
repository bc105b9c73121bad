//! The checks on each message that a step has stored.

use super::{Checker, MessageHistory, Other, is_from_peer};
use crate::sim::model::Admission;
use crate::sim::{PEER, teams};
use crate::{TestHost, TimelineEntry};
use recado_core::hosts::{DeliveryStatus, PeerEvent};
use recado_core::{
    Decision, Envelope, Hold, Inbound, Input, Kind, Life, MessageState, Party, Session,
};

impl Checker {
    pub(super) fn on_message_stored(
        &mut self,
        host: &TestHost,
        input: Input<'_>,
        it: &Envelope,
        other: &mut Other<'_>,
    ) {
        use MessageState::*;
        let before = self.history(it.id);
        if before.state == Some(it.state) {
            return;
        }
        if before.state.is_none() {
            self.check_sender(host, it, other.0);
            self.model.sent(it, host.config.brakes.burst, host.now);
        }
        self.check_row(host, before, it);
        self.check_admission(host, input, before, it);
        if !(before.relayed && it.state == Unread) {
            self.model.on_message_state(it);
        }
        let since = self.next_id;
        let history = self.entry(it.id);
        (history.state, history.since) = (Some(it.state), since);
        history.relayed |= it.state == Unread;
        history.delayed |= matches!(it.state, Held | Withheld);
        history.approved_late |=
            matches!(before.state, Some(Withheld | Expired)) && it.state != Denied;
        let to = it.to.session().and_then(|id| host.store.records.sessions.get(&id));
        let here = to.is_some_and(|to| to.machine != PEER);
        match it.state {
            Withheld | Expired => self.withheld.push(it.id),
            Unread if here && !before.relayed => self.relayed(host, it, other),
            // A delivery status does not say whether the message was readable before its exchange
            // ended on the peer.
            Unread
                if matches!(
                    input,
                    Input::FromPeer(_, PeerEvent::DeliveryStatus(_, DeliveryStatus::Withdrawn), _)
                ) => {}
            Unread if !before.relayed => {
                assert!(before.copy.is_some(), "a message never arrived on the peer: {it:?}")
            }
            Read => {
                let seen = before.copy.map_or(before.seen, |copy| other.1.history(copy).seen);
                assert!(
                    seen || (!here && it.kind.ends_exchange()),
                    "a message counts as read, but no agent saw it: {it:?}"
                );
            }
            _ => {}
        }
    }

    /// Checks that a new message is from the caller, or from the proxy of its sender on the peer.
    fn check_sender(&self, host: &TestHost, it: &Envelope, there: &TestHost) {
        let Some(call) = host.store.call(it.id) else {
            return assert!(it.from == Party::Recado, "a message has no call: {it:?}");
        };
        if !is_from_peer(it) {
            return assert!(Some(it.from) == self.caller, "a message has the wrong sender: {it:?}");
        }
        let original = &there.store.records.envelopes[&call.peer_message()];
        let asker = || Some(there.store.records.exchanges[&original.exchange?].asker);
        let speaker = it.from.session().map(|id| host.session(id).remote_id);
        let same = speaker == original.from.session().or_else(asker).map(Some);
        assert!(same && it.from != Party::Operator, "a message has the wrong sender: {it:?}");
        let to = original.to.session().and_then(|id| there.session(id).remote_id);
        assert!(it.to.session() == to, "a message reaches the wrong recipient: {it:?}");
        let text = host.store.text(it.id);
        let bare = it.kind.ends_exchange() && text.is_empty();
        assert!(
            bare || text == there.store.text(original.id),
            "a message's text has changed: {it:?}"
        );
    }

    /// Checks that each decision is on the timeline, in the step that makes it.
    fn check_row(&self, host: &TestHost, before: MessageHistory, it: &Envelope) {
        let decisions: &[Decision] = match it.state {
            MessageState::Unread | MessageState::Withdrawn if before.relayed => return,
            MessageState::Unread => &[Decision::Relayed],
            MessageState::Withdrawn => &[Decision::Relayed, Decision::Expired],
            MessageState::Held | MessageState::HeldOnPeer => &[Decision::Held],
            MessageState::Withheld => &[Decision::Withheld],
            MessageState::Denied => &[Decision::Denied],
            MessageState::Expired => &[Decision::Expired],
            MessageState::Refused => &[Decision::Refused],
            _ => return,
        };
        let has =
            |&decision| host.store.timeline.contains(&TimelineEntry::Message(it.id, decision));
        assert!(decisions.iter().any(has), "a decision has no row: {it:?}");
    }

    /// Checks that screening, holds, reach and `refuse` stop what the model says, and nothing else.
    fn check_admission(
        &self,
        host: &TestHost,
        input: Input<'_>,
        before: MessageHistory,
        it: &Envelope,
    ) {
        use MessageState::*;
        let rules = self.model.at(host);
        let approved = matches!(input,
            Input::Approve { message, .. } | Input::ApproveLate { message, .. } if message == it.id);
        let admission = match (before.state, it.state) {
            _ if approved => None,
            (
                None | Some(Screening | Spooling | Held | Withheld),
                Copying | Ready | Forwarding | Unread,
            ) => Some(Admission::Free),
            (None | Some(Screening), Spooling | Held) if it.hold != Some(Hold::PingPong) => {
                Some(Admission::Held)
            }
            (None | Some(Screening), Withheld) => Some(Admission::Withheld),
            _ => None,
        };
        let Some(to) = it.to.session().and_then(|id| host.store.records.sessions.get(&id)) else {
            return;
        };
        if let Some(admission) = admission {
            let wanted = rules.admission(it);
            assert!(admission == wanted, "screening or a hold goes wrong: {wanted:?}, {it:?}");
        }
        let last_gate = if to.machine == PEER { Forwarding } else { Unread };
        if it.state == last_gate && !it.stopped_on_peer && !before.relayed {
            assert!(rules.may_go(it.kind, (it.from, it.origin), to), "reach is passed: {it:?}");
            let refused = rules.inbound(it.kind, it.from, it.to) == Some(Inbound::Refuse);
            assert!(!refused || before.delayed, "`refuse` is passed: {it:?}");
        }
    }

    /// Checks a message that has become readable: only once, in order, and with its files.
    fn relayed(&mut self, host: &TestHost, it: &Envelope, other: &mut Other<'_>) {
        let MessageHistory { received, delayed, approved_late, .. } = self.history(it.id);
        assert!(received || !it.files, "a message is readable before its files: {it:?}");
        if let Some(exchange) =
            it.exchange.filter(|_| it.kind == Kind::Brief).and_then(|id| host.broker().exchange(id))
        {
            assert!(
                teams::may_start(host, exchange),
                "a delegation starts too early: {exchange:?}"
            );
            // The limit stops no resume, and one may have come later in this step.
            let is_resumed = |it: &&Session| it.parent.is_some() && it.life == Life::Starting;
            let resumed = host.broker().sessions().filter(is_resumed).filter(|it| it.launches > 1);
            let has_room = teams::running_delegates(host)
                <= host.config.brakes.max_delegates as usize + resumed.count();
            assert!(has_room || exchange.after.is_empty(), "a delegate too many: {exchange:?}");
        }
        let Some(call) = host.store.call(it.id) else { return };
        let (home, checker, id) = match is_from_peer(it) {
            true => (other.0, &mut *other.1, call.peer_message()),
            false => (host, self, it.id),
        };
        let (original, history) = (&home.store.records.envelopes[&id], checker.entry(id));
        if is_from_peer(it) {
            let earlier = history.copy.replace(it.id);
            assert!(
                earlier.is_none() || it.kind.ends_exchange(),
                "a message arrives twice: {it:?}"
            );
        }
        (history.delayed, history.approved_late) =
            (history.delayed | delayed, history.approved_late | approved_late);
        let MessageHistory { delayed, approved_late, .. } = *history;
        if let Some(call) = home.store.call(id).filter(|_| !approved_late) {
            let earlier =
                checker.applied.insert((call, host.store.text(it.id).is_empty(), original.to), id);
            assert!(earlier.is_none(), "a call is applied twice: {original:?}");
        }
        if !delayed && !original.kind.ends_exchange() {
            let latest = checker.latest.insert((original.from, original.to), id);
            assert!(latest < Some(id), "a message is overtaken: {original:?}, by {latest:?}");
        }
    }
}
