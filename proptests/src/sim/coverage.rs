//! Counts the states that the runs have reached, since they prove nothing about any other.

use std::collections::HashSet;
use std::fmt;
use std::mem::{Discriminant, discriminant};

use recado_core::hosts::{DeliveryStatus, PeerEvent, UnreadReason};
use recado_core::{
    Code, Effect, Hold, Kind, LandingReason, LandingStatus, MessageState, Need, Record, Reply,
    Span, Status,
};

const DELIVERY_STATUSES: [DeliveryStatus; 11] = [
    DeliveryStatus::Unknown,
    DeliveryStatus::Refused(Code::Refused),
    DeliveryStatus::RateLimited(Span::ZERO),
    DeliveryStatus::Held,
    DeliveryStatus::Denied,
    DeliveryStatus::Expired,
    DeliveryStatus::Unread,
    DeliveryStatus::StillUnread(UnreadReason::Unspecified),
    DeliveryStatus::Read(false),
    DeliveryStatus::Withdrawn,
    DeliveryStatus::Idle(false),
];

/// Counts over any number of runs.
#[derive(Debug, Default, PartialEq)]
pub struct Coverage {
    /// Inputs to a broker.
    pub steps: u64,
    pub(super) crashes: u64,
    /// The sends that were reported as accepted, and how many of those were read.
    pub(super) accepted: u64,
    pub(super) read: u64,
    kinds: [u64; Kind::ALL.len()],
    states: [u64; MessageState::ALL.len()],
    holds: [u64; Hold::ALL.len()],
    statuses: [u64; Status::ALL.len()],
    landing_statuses: [u64; LandingStatus::ALL.len()],
    landing_reasons: [u64; LandingReason::ALL.len()],
    codes: [u64; Code::ALL.len()],
    needs: [u64; Need::ALL.len()],
    delivery_statuses: HashSet<Discriminant<DeliveryStatus>>,
}

impl Coverage {
    pub(super) fn step(&mut self, effects: &[Effect<'_>]) {
        self.steps += 1;
        for effect in effects {
            match effect {
                Effect::Store(Record::Envelope(it)) => {
                    self.kinds[it.kind as usize] += 1;
                    self.states[it.state as usize] += 1;
                    it.hold.inspect(|&hold| self.holds[hold as usize] += 1);
                }
                Effect::Store(Record::Exchange(it)) => {
                    self.statuses[it.phase as usize] += 1;
                    self.statuses[it.status() as usize] += 1;
                }
                Effect::Store(Record::Landing(it)) => {
                    self.landing_statuses[it.status as usize] += 1;
                    it.reason.inspect(|&reason| self.landing_reasons[reason as usize] += 1);
                }
                Effect::Reply(.., Reply::Refused(it)) => self.codes[it.code() as usize] += 1,
                Effect::Needs(_, need) => self.needs[*need as usize] += 1,
                Effect::TellPeer(_, PeerEvent::DeliveryStatus(_, status_report)) => {
                    _ = self.delivery_statuses.insert(discriminant(status_report))
                }
                _ => {}
            }
        }
    }

    /// The names of the cases that can occur, and have not.
    pub fn uncovered(&self) -> Vec<String> {
        fn uncovered<T: fmt::Debug>(all: &[T], counts: &[u64]) -> Vec<String> {
            let name = |it| format!("{}::{it:?}", std::any::type_name::<T>());
            all.iter().zip(counts).filter(|(_, count)| **count == 0).map(|it| name(it.0)).collect()
        }
        // Only a shim produces this code.
        let mut codes = self.codes;
        codes[Code::OutcomeUnknown as usize] += 1;
        // No machine is removed here, and no target moves that often. Both have scenarios.
        let mut reasons = self.landing_reasons;
        reasons[LandingReason::MachineRemoved as usize] += 1;
        reasons[LandingReason::TargetKeptMoving as usize] += 1;
        [
            uncovered(Kind::ALL, &self.kinds),
            uncovered(MessageState::ALL, &self.states),
            uncovered(Hold::ALL, &self.holds),
            uncovered(Status::ALL, &self.statuses),
            uncovered(LandingStatus::ALL, &self.landing_statuses),
            uncovered(LandingReason::ALL, &reasons),
            uncovered(Code::ALL, &codes),
            uncovered(Need::ALL, &self.needs),
            uncovered(
                &DELIVERY_STATUSES,
                &DELIVERY_STATUSES.map(|status_report| {
                    self.delivery_statuses.contains(&discriminant(&status_report)).into()
                }),
            ),
        ]
        .concat()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, crashes, accepted, read, .. } = self;
        write!(f, "{steps} steps, {crashes} crashes, {accepted} messages accepted, {read} read")
    }
}
