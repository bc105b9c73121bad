//! The checks on a group send: who is in the group, and that each gets what a message to it alone would.

use std::collections::BTreeMap;

use recado_core::{CallId, Effect, Incoming, Input, Member, MessageId, Refusal, Reply, SessionId};

use crate::TestHost;
use crate::sim::model::{Expected, Rules};

type Results = BTreeMap<SessionId, Result<MessageId, Refusal>>;

#[derive(Default)]
pub struct GroupChecker {
    /// For the current step's call, each member and its predicted result, if the model can tell.
    expected: Option<BTreeMap<SessionId, Expected>>,
    results: BTreeMap<CallId, Results>,
    /// The messages that each call's reply reported as accepted.
    pub accepted: BTreeMap<CallId, Vec<MessageId>>,
}

fn id_of(incoming: Incoming<'_>) -> CallId {
    CallId { link: incoming.link, number: incoming.request.number }
}

impl GroupChecker {
    pub fn before(&mut self, rules: Rules<'_>, input: Input<'_>) {
        self.expected = None;
        if let Input::Call(incoming) = input {
            self.results.remove(&id_of(incoming));
            self.expected = rules.expect_group(incoming);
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
        for (to, result) in results {
            assert!(
                expected[&to].admits(result.err()),
                "the model has another result for a member: {:?}, not {result:?}",
                expected[&to]
            );
        }
    }
}
