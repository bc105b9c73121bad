//! The checks on a group send: who is in the group, and that each gets what a message to it alone would.

use std::collections::BTreeMap;

use recado_core::wire::Caller;
use recado_core::{
    CallId, Effect, Incoming, Input, Member, MessageId, MessageState, Record, Refusal, Reply,
    SessionId, Span,
};

use crate::TestHost;
use crate::sim::model::{Expected, Rules};

type Results = BTreeMap<SessionId, Result<MessageId, Refusal>>;

#[derive(Default)]
pub struct GroupChecker {
    /// For the current step's call, each member and its predicted result, if the model can tell.
    expected: Option<BTreeMap<SessionId, Expected>>,
    must_be_refused: bool,
    results: BTreeMap<CallId, Results>,
    /// The messages that each call's reply reported as accepted.
    pub accepted: BTreeMap<CallId, Vec<MessageId>>,
}

fn id_of(incoming: Incoming<'_>) -> CallId {
    CallId { link: incoming.link, number: incoming.request.number }
}

impl GroupChecker {
    pub fn before(&mut self, rules: Rules<'_>, input: Input<'_>) {
        (self.expected, self.must_be_refused) = (None, false);
        if let Input::Call(incoming) = input {
            self.results.remove(&id_of(incoming));
            self.expected = rules.expect_group(incoming);
            self.must_be_refused = rules.lists_without_right(incoming);
        }
    }

    pub fn after(&mut self, host: &TestHost, input: Input<'_>) {
        let mut refusal = None;
        for effect in &host.store.effects {
            match *effect {
                Effect::GroupResult(_, call, Member::Session(to), result) => {
                    self.results.entry(call).or_default().insert(to, result);
                }
                Effect::Reply(_, _, call, Reply::Group) => {
                    let results = self.results.get(&call).into_iter().flat_map(Results::values);
                    self.accepted.insert(call, results.flatten().copied().collect());
                }
                Effect::Reply(_, _, call, Reply::Refused(it)) if matches!(input, Input::Call(incoming) if id_of(incoming) == call) => {
                    refusal = Some(it)
                }
                _ => {}
            }
        }
        assert!(refusal.is_some() || !self.must_be_refused, "a group is listed without the right");
        let (Input::Call(incoming), Some(expected)) = (input, &self.expected) else { return };
        if let Some(refusal) = refusal {
            let is_limit = matches!(refusal, Refusal::RateLimited(_) | Refusal::Limit(_));
            return assert!(is_limit, "a group send is refused: {refusal:?}");
        }
        let results = self.results.get(&id_of(incoming)).cloned().unwrap_or_default();
        assert!(
            results.keys().eq(expected.keys()),
            "a group has other members: {results:?}, not {expected:?}"
        );
        check_rate_is_spent(host, incoming);
        check_not_answered_early(host, incoming, &results);
        for (to, result) in results {
            assert!(
                expected[&to].admits(result.err()),
                "the model has another result for a member: {:?}, not {result:?}",
                expected[&to]
            );
        }
    }
}

/// Checks that an agent's group send is charged to the rate that all its groups share.
fn check_rate_is_spent(host: &TestHost, incoming: Incoming<'_>) {
    let is_charge = |effect: &Effect<'_>| matches!(effect, Effect::Store(Record::Contact(it)) if it.to == SessionId::GROUPS);
    let is_braked = host.config.brakes.burst > 0 && matches!(incoming.caller, Caller::Session(_));
    assert!(!is_braked || host.store.effects.iter().any(is_charge), "a group send is free");
}

/// Checks that a caller who has only just begun to wait gets no answer while a message is being screened.
fn check_not_answered_early(host: &TestHost, incoming: Incoming<'_>, results: &Results) {
    let is_answer = |it: &Effect<'_>| matches!(*it, Effect::Reply(_, _, call, Reply::Group) if call == id_of(incoming));
    let is_patient = !incoming.orphaned && incoming.request.waited == Span::ZERO;
    if is_patient && host.store.effects.iter().any(is_answer) {
        let mut states =
            results.values().flatten().map(|id| host.store.records.envelopes[id].state);
        assert!(states.all(|it| it != MessageState::Screening), "a group send is answered early");
    }
}
