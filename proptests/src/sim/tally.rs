//! What the stories have met. They say nothing of a state that they never reach.

use std::collections::HashSet;
use std::fmt;
use std::mem::{Discriminant, discriminant};

use recado_core::hosts::{Fate, Neglect, Tidings};
use recado_core::{Code, Effect, Hold, Kind, Need, Record, Reply, Span, Standing, Status};

const FATES: [Fate; 11] = [
    Fate::Unknown,
    Fate::Refused(Code::Refused),
    Fate::Braked(Span::ZERO),
    Fate::Held,
    Fate::Denied,
    Fate::Expired,
    Fate::Unread,
    Fate::Neglected(Neglect::Untold),
    Fate::Read(false),
    Fate::Withdrawn,
    Fate::Idle(false),
];

/// Counts, over any number of stories.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    /// Inputs to a broker.
    pub steps: u64,
    pub(super) crashes: u64,
    /// Sends that their callers were told are accepted, and how many of those were read.
    pub(super) accepted: u64,
    pub(super) read: u64,
    kinds: [u64; Kind::ALL.len()],
    standings: [u64; Standing::ALL.len()],
    holds: [u64; Hold::ALL.len()],
    statuses: [u64; Status::ALL.len()],
    codes: [u64; Code::ALL.len()],
    needs: [u64; Need::ALL.len()],
    fates: HashSet<Discriminant<Fate>>,
}

impl Tally {
    pub(super) fn step(&mut self, effects: &[Effect<'_>]) {
        self.steps += 1;
        for effect in effects {
            match effect {
                Effect::Store(Record::Envelope(it)) => {
                    self.kinds[it.kind as usize] += 1;
                    self.standings[it.standing as usize] += 1;
                    it.hold.inspect(|&hold| self.holds[hold as usize] += 1);
                }
                Effect::Store(Record::Exchange(it)) => {
                    self.statuses[it.phase as usize] += 1;
                    self.statuses[it.status() as usize] += 1;
                }
                Effect::Reply(.., Reply::Refused(it)) => self.codes[it.code() as usize] += 1,
                Effect::Needs(_, need) => self.needs[*need as usize] += 1,
                Effect::Tell(_, Tidings::Fate(_, fate)) => {
                    _ = self.fates.insert(discriminant(fate))
                }
                _ => {}
            }
        }
    }

    /// What can occur, and has not.
    pub fn unmet(&self) -> Vec<String> {
        fn unmet<T: fmt::Debug>(all: &[T], counts: &[u64]) -> Vec<String> {
            let name = |it| format!("{}::{it:?}", std::any::type_name::<T>());
            all.iter().zip(counts).filter(|(_, count)| **count == 0).map(|it| name(it.0)).collect()
        }
        // Only a shim says that.
        let mut codes = self.codes;
        codes[Code::OutcomeUnknown as usize] += 1;
        [
            unmet(Kind::ALL, &self.kinds),
            unmet(Standing::ALL, &self.standings),
            unmet(Hold::ALL, &self.holds),
            unmet(Status::ALL, &self.statuses),
            unmet(Code::ALL, &codes),
            unmet(Need::ALL, &self.needs),
            unmet(&FATES, &FATES.map(|fate| self.fates.contains(&discriminant(&fate)).into())),
        ]
        .concat()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, crashes, accepted, read, .. } = self;
        write!(f, "{steps} steps, {crashes} crashes, {accepted} messages accepted, {read} read")
    }
}
