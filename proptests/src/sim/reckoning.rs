//! Once faults have stopped: every message is read or its sender told, and nobody waits in vain.

use recado_core::limits::NOTICE_PATIENCE;
use recado_core::{CallId, Envelope, Exchange, Kind, Party, Standing, Status};

use super::judge::{came_from_afar, wakes};
use super::{FAR, NEAR, PEER, Side, Simulation, Site};

impl Simulation<'_> {
    pub(super) fn reckon(&mut self) {
        for side in [NEAR, FAR] {
            let Site { scene, guests, judge, .. } = &self.sites[side];
            let mut shims = guests.iter().flat_map(|guest| &guest.shims);
            assert!(!shims.any(|shim| shim.is_waiting()), "a call is never answered");
            for (&call, code) in &judge.refused {
                let applied = [true, false].iter().find_map(|&it| judge.applied.get(&(call, it)));
                // Its exchange may have ended here while it was crossing, and then does so there too.
                let stands =
                    |id: &&_| scene.store.records.envelopes[*id].standing != Standing::Withdrawn;
                assert!(
                    applied.filter(stands).is_none(),
                    "a refused call is applied: {code}, {applied:?}"
                );
            }
            for envelope in scene.store.records.envelopes.values() {
                assert!(!envelope.standing.is_pending(), "it is stuck: {side}, {envelope:?}");
                if judge.account(envelope.id).accepted && !came_from_afar(envelope) {
                    self.tally.accepted += 1;
                    self.tally.read += u64::from(self.check_fate(side, envelope));
                }
            }
        }
        self.check_exchanges();
    }

    /// Checks a message that its sender knows to be accepted. Gives whether it was read.
    fn check_fate(&self, side: Side, it: &Envelope) -> bool {
        let (Site { scene, judge, .. }, other) = (&self.sites[side], &self.sites[1 - side]);
        let account = judge.account(it.id);
        let seen = account.copy.map_or(account.seen, |copy| other.judge.account(copy).seen);
        let note = scene.store.bad_news.get(&it.id);
        let exchange = it.exchange.and_then(|id| scene.store.records.exchanges.get(&id));
        // Both ends learn that an exchange is over, unless it lapses; and a worker that its question is.
        let over = |it: &Exchange| it.phase.is_final() && it.phase != Status::Lapsed;
        let moot = exchange.is_some_and(over) || it.kind == Kind::Ask;
        let told_since = note.is_some_and(|note| note.0 >= account.since);
        let accounted_for = match it.standing {
            Standing::Read => seen,
            // Scripts and the operator get no notes. They have the timeline, whose rows are checked.
            _ if it.from.session().is_none() => true,
            Standing::Unread => seen || note.is_some() || !wakes(it),
            Standing::Withdrawn => seen || told_since || moot,
            _ => told_since,
        };
        assert!(accounted_for, "it is lost in silence: {side}, {it:?}");
        let stopped =
            matches!(it.standing, Standing::Refused | Standing::Denied | Standing::Expired);
        // Once its stand-in is archived, nobody asks that host any more.
        let archived = it.to.session().is_some_and(|id| judge.archived.contains(&id));
        // A host that has had no room for the note all this time is still asking for the news.
        let asks = scene.broker().deadline().is_some_and(|at| at <= scene.now + NOTICE_PATIENCE);
        assert!(
            !(stopped && seen) || (account.overruled && (archived || asks)),
            "it is read, and said to be not sent: {it:?}"
        );
        seen
    }

    /// Neither end of a request between hosts waits for what the other will not give.
    fn check_exchanges(&self) {
        let [near, far] = [NEAR, FAR].map(|side| &self.sites[side].scene);
        let owed = |it: &Exchange| it.phase < Status::Delivered;
        for here in near.store.records.exchanges.values() {
            if near.store.records.sessions.get(&here.worker).is_none_or(|it| it.machine != PEER) {
                continue;
            }
            // An opening that was withheld, and then let through, has a new exchange.
            let of_it = |it: &&Envelope| it.exchange == Some(here.id);
            let opening = &near.store.records.envelopes[&here.opening];
            if !of_it(&opening) {
                continue;
            }
            let mut sessions = far.store.records.sessions.values();
            let asker = sessions.find(|it| it.original == Some(here.asker));
            let call = CallId::of_crossing(here.opening);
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
