//! What senders were told and what recipients were shown, and whether the two agree.

use std::collections::{BTreeMap, HashMap};

/// What a sender was told.
#[derive(Clone, Debug, PartialEq)]
pub enum Told {
    /// It was accepted, under this id if the result has one.
    Accepted(Option<String>),
    /// Nothing happened.
    Refused,
    /// Its shim died, or said `outcome_unknown`.
    Nothing,
}

/// One send. Its text is like no other's.
#[derive(Clone, Debug)]
pub struct Sent {
    pub from: String,
    pub to: String,
    pub text: String,
    pub told: Told,
    /// Whether it was made only after the last such send to this recipient had its result.
    pub in_line: bool,
}

/// One message in a result.
#[derive(Clone, Debug)]
pub struct Shown {
    pub from: String,
    pub to: String,
    pub text: String,
    /// The `reply` of a `request` has none.
    pub id: Option<String>,
}

/// Both lists are in the order of events.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub sent: Vec<Sent>,
    pub shown: Vec<Shown>,
}

impl Tally {
    /// Every broken promise.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        let sent: HashMap<_, _> = self.sent.iter().map(|it| (&it.text, it)).collect();
        let (mut first, mut ids) = (HashMap::new(), HashMap::new());
        for (place, shown) in self.shown.iter().enumerate() {
            first.entry(&shown.text).or_insert(place);
            let fault = match (sent.get(&shown.text), &shown.id) {
                (None, _) => "invented",
                (Some(it), _) if (&it.from, &it.to) != (&shown.from, &shown.to) => "misaddressed",
                (Some(Sent { told: Told::Refused, .. }), _) => "refused, yet delivered",
                (Some(Sent { told: Told::Accepted(Some(told)), .. }), Some(id)) if told != id => {
                    "doubled"
                }
                // In doubt a message is shown twice, but under one id.
                (_, Some(id)) if *ids.entry(&shown.text).or_insert(id) != id => "doubled",
                _ => continue,
            };
            faults.push(format!("{fault}: {shown:?}"));
        }
        let mut latest = BTreeMap::new();
        for sent in self.accepted() {
            match first.get(&sent.text) {
                None => faults.push(format!("lost: {sent:?}")),
                Some(&place)
                    if sent.in_line
                        && latest.insert((&sent.from, &sent.to), place) > Some(place) =>
                {
                    faults.push(format!("out of order: {sent:?}"));
                }
                Some(_) => {}
            }
        }
        faults
    }

    pub fn accepted(&self) -> impl Iterator<Item = &Sent> {
        self.sent.iter().filter(|it| matches!(it.told, Told::Accepted(_)))
    }
}

#[test]
fn each_kind_of_fault_is_found() {
    let mut sound = Tally::default();
    for text in ["1", "2"] {
        let [from, to, text, id] = ["a", "b", text, text].map(String::from);
        sound.shown.push(Shown {
            from: from.clone(),
            to: to.clone(),
            text: text.clone(),
            id: Some(id),
        });
        sound.sent.push(Sent { from, to, text, told: Told::Accepted(None), in_line: true });
    }
    let found = |plant: fn(&mut Tally)| {
        let mut tally = sound.clone();
        plant(&mut tally);
        tally.faults().iter().filter_map(|it| it.split(':').next()).collect::<String>()
    };
    assert_eq!(found(|it| it.shown.push(it.shown[0].clone())), "");
    assert_eq!(found(|it| it.shown.truncate(1)), "lost");
    assert_eq!(found(|it| it.sent.truncate(1)), "invented");
    assert_eq!(found(|it| it.shown.reverse()), "out of order");
    assert_eq!(found(|it| it.shown[0].from = "c".into()), "misaddressed");
    assert_eq!(found(|it| it.sent[0].told = Told::Refused), "refused, yet delivered");
    assert_eq!(found(|it| it.sent[0].told = Told::Accepted(Some("9".into()))), "doubled");
    assert_eq!(
        found(|it| it.shown.push(Shown { id: Some("9".into()), ..it.shown[0].clone() })),
        "doubled"
    );
}
