//! The liveness checks after faults have stopped: every message is read or its sender is told, and
//! nobody is left waiting.

use recado_core::limits::NOTICE_TIMEOUT;
use recado_core::{CallId, Envelope, Exchange, Kind, MessageState, Party, Status};

use super::checker::{is_from_peer, wakes};
use super::{FAR, NEAR, PEER, Side, SimHost, Simulation, prompts};

impl Simulation<'_> {
    pub(super) fn check_final_state(&mut self) {
        for side in [NEAR, FAR] {
            let SimHost { host, guests, checker, repositories, .. } = &self.nodes[side];
            repositories.check_final_state(host);
            prompts::check_listed(host, guests);
            let mut shims = guests.iter().flat_map(|guest| &guest.shims);
            assert!(!shims.any(|shim| shim.is_waiting()), "a call is never answered");
            for (&call, code) in &checker.refused {
                let applied =
                    checker.applied.iter().find(|(key, _)| key.0 == call).map(|(_, id)| id);
                // The exchange may have ended here while the message was being forwarded. It then
                // ends on the peer too.
                let stands =
                    |id: &&_| host.store.records.envelopes[*id].state != MessageState::Withdrawn;
                assert!(
                    applied.filter(stands).is_none(),
                    "a refused call is applied: {code}, {applied:?}"
                );
            }
            for envelope in host.store.records.envelopes.values() {
                let exchange = envelope.exchange.and_then(|id| host.broker().exchange(id));
                if exchange.is_some_and(|it| it.phase == Status::Waiting) {
                    continue;
                }
                assert!(!envelope.state.is_pending(), "a message is stuck: {side}, {envelope:?}");
                if checker.history(envelope.id).accepted && !is_from_peer(envelope) {
                    self.coverage.accepted += 1;
                    self.coverage.read += u64::from(self.check_accounted_for(side, envelope));
                }
            }
        }
        self.check_exchanges();
    }

    /// Checks that a message which was reported as accepted was not silently lost. Returns whether
    /// it was read.
    fn check_accounted_for(&self, side: Side, it: &Envelope) -> bool {
        let (SimHost { host, checker, .. }, other) = (&self.nodes[side], &self.nodes[1 - side]);
        let history = checker.history(it.id);
        let seen = history.copy.map_or(history.seen, |copy| other.checker.history(copy).seen);
        let note = host.store.failure_notes.get(&it.id);
        // A worker also learns that its question is closed.
        let needs_no_note =
            it.exchange.is_some_and(|id| checker.ended.contains(&id)) || it.kind == Kind::Ask;
        let told_since = note.is_some_and(|note| note.0 >= history.since);
        let accounted_for = match it.state {
            MessageState::Read => seen,
            // Scripts and the operator get no notes. They have the timeline, whose rows are checked.
            _ if it.from.session().is_none() => true,
            MessageState::Unread => seen || note.is_some() || !wakes(it),
            MessageState::Withdrawn => seen || told_since || needs_no_note,
            _ => told_since,
        };
        assert!(accounted_for, "a message is lost without a note: {side}, {it:?}");
        let stopped = matches!(
            it.state,
            MessageState::Refused | MessageState::Denied | MessageState::Expired
        );
        // Once the proxy is archived, nobody queries its host any more.
        let archived = it.to.session().is_some_and(|id| checker.archived.contains(&id));
        // A host that has never had capacity for the note is still querying the status.
        let asks = host.broker().deadline().is_some_and(|at| at <= host.now + NOTICE_TIMEOUT);
        // The agent cancelled the only call that showed the copy, so it counts as unread there too.
        let copy = history.copy.and_then(|id| other.host.store.records.envelopes.get(&id));
        let given_back = copy.is_some_and(|it| it.returned && it.state == MessageState::Withdrawn);
        assert!(
            !(stopped && seen) || given_back || (history.approved_late && (archived || asks)),
            "a message is read, but reported as not sent: {it:?}"
        );
        seen
    }

    /// Checks that neither end of a request between hosts waits for something that the other will
    /// not send.
    fn check_exchanges(&self) {
        let [near, far] = [NEAR, FAR].map(|side| &self.nodes[side].host);
        let owed = |it: &Exchange| it.phase < Status::Delivered;
        for here in near.store.records.exchanges.values() {
            if near.store.records.sessions.get(&here.worker).is_none_or(|it| it.machine != PEER) {
                continue;
            }
            // An opening that was withheld, and then approved, has a new exchange.
            let of_it = |it: &&Envelope| it.exchange == Some(here.id);
            let opening = &near.store.records.envelopes[&here.opening];
            if !of_it(&opening) {
                continue;
            }
            let mut sessions = far.store.records.sessions.values();
            let asker = sessions.find(|it| it.remote_id == Some(here.asker));
            let call = CallId::for_peer_message(here.opening);
            let opening = asker.and_then(|it| far.store.made_by(Party::Session(it.id), call));
            let there = opening.and_then(|it| far.store.records.exchanges.get(&it.exchange?));
            let works = there.is_some_and(owed);
            assert!(!owed(here) || works, "an asker waits in vain: {here:?}, {there:?}");
            assert!(
                !works || !here.phase.is_final(),
                "a worker works in vain: {here:?}, {there:?}"
            );
            let asks = there.is_some_and(|it| it.questions.len() > here.questions.len());
            assert!(!asks || here.phase.is_final(), "a worker asks in vain: {here:?}, {there:?}");
        }
    }
}
