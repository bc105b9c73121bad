//! A history of sends and receives, and a checker for the delivery guarantees.

use std::collections::{BTreeMap, HashMap};

/// The result that a sender saw.
#[derive(Clone, Debug, PartialEq)]
pub enum SendResult {
    /// The message was accepted, under this id if the result has one.
    Accepted(Option<String>),
    /// The message was refused, so it must not be delivered.
    Refused,
    /// The shim died or reported `outcome_unknown`, so the message may or may not be delivered.
    Unknown,
}

/// One send. Its text is unique, and identifies it.
#[derive(Clone, Debug)]
pub struct Sent {
    pub from: String,
    pub to: String,
    pub text: String,
    pub send_result: SendResult,
    /// Whether this send began after the previous sequential send to the same recipient had
    /// returned. Only such sends must arrive in order.
    pub is_sequential: bool,
}

/// One message that a recipient saw in a result.
#[derive(Clone, Debug)]
pub struct Received {
    pub from: String,
    pub to: String,
    pub text: String,
    /// `None` for the `reply` of a `request`, which has no id.
    pub id: Option<String>,
}

/// All sends and receives, each list in the order of events.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub sent: Vec<Sent>,
    pub received: Vec<Received>,
}

impl History {
    /// Describes every violation of the delivery guarantees.
    pub fn violations(&self) -> Vec<String> {
        let mut violations = Vec::new();
        let sent: HashMap<_, _> = self.sent.iter().map(|it| (&it.text, it)).collect();
        let (mut first, mut ids) = (HashMap::new(), HashMap::new());
        for (index, received) in self.received.iter().enumerate() {
            first.entry(&received.text).or_insert(index);
            let violation = match (sent.get(&received.text), &received.id) {
                (None, _) => "invented",
                (Some(it), _) if (&it.from, &it.to) != (&received.from, &received.to) => {
                    "misaddressed"
                }
                (Some(Sent { send_result: SendResult::Refused, .. }), _) => {
                    "refused, yet delivered"
                }
                (
                    Some(Sent { send_result: SendResult::Accepted(Some(send_result)), .. }),
                    Some(id),
                ) if send_result != id => "doubled",
                // Delivery is at least once, so a message may be shown again, but under the same
                // id.
                (_, Some(id)) if *ids.entry(&received.text).or_insert(id) != id => "doubled",
                _ => continue,
            };
            violations.push(format!("{violation}: {received:?}"));
        }
        let mut latest = BTreeMap::new();
        for sent in self.accepted() {
            match first.get(&sent.text) {
                None => violations.push(format!("lost: {sent:?}")),
                Some(&index)
                    if sent.is_sequential
                        && latest.insert((&sent.from, &sent.to), index) > Some(index) =>
                {
                    violations.push(format!("out of order: {sent:?}"));
                }
                Some(_) => {}
            }
        }
        violations
    }

    pub fn accepted(&self) -> impl Iterator<Item = &Sent> {
        self.sent.iter().filter(|it| matches!(it.send_result, SendResult::Accepted(_)))
    }
}

#[test]
fn the_checker_finds_each_kind_of_violation() {
    let mut valid = History::default();
    for text in ["1", "2"] {
        let [from, to, text, id] = ["a", "b", text, text].map(String::from);
        valid.received.push(Received {
            from: from.clone(),
            to: to.clone(),
            text: text.clone(),
            id: Some(id),
        });
        valid.sent.push(Sent {
            from,
            to,
            text,
            send_result: SendResult::Accepted(None),
            is_sequential: true,
        });
    }
    let found = |corrupt: fn(&mut History)| {
        let mut history = valid.clone();
        corrupt(&mut history);
        history.violations().iter().filter_map(|it| it.split(':').next()).collect::<String>()
    };
    assert_eq!(found(|it| it.received.push(it.received[0].clone())), "");
    assert_eq!(found(|it| it.received.truncate(1)), "lost");
    assert_eq!(found(|it| it.sent.truncate(1)), "invented");
    assert_eq!(found(|it| it.received.reverse()), "out of order");
    assert_eq!(found(|it| it.received[0].from = "c".into()), "misaddressed");
    assert_eq!(found(|it| it.sent[0].send_result = SendResult::Refused), "refused, yet delivered");
    assert_eq!(
        found(|it| it.sent[0].send_result = SendResult::Accepted(Some("9".into()))),
        "doubled"
    );
    assert_eq!(
        found(|it| it.received.push(Received { id: Some("9".into()), ..it.received[0].clone() })),
        "doubled"
    );
}
