//! Time, as the broker's caller supplies it. Core has no clock.

use core::ops::{Add, Sub};
use core::time::Duration;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Encode,
    Decode,
)]
#[cbor(transparent)]
pub struct Time(pub u64);

impl Time {
    /// Later than every other time.
    pub const NEVER: Self = Self(u64::MAX);
}

/// Checks deadlines against the current time, and remembers the earliest one that is still ahead.
pub(crate) struct Timer {
    now: Time,
    pub next: Time,
}

impl Timer {
    pub fn new(now: Time) -> Self {
        Self { now, next: Time::NEVER }
    }

    /// Whether `at` has come. If it has not, the broker will wake up for it.
    pub fn is_due(&mut self, at: Time) -> bool {
        self.wake_at(at);
        at <= self.now
    }

    /// Has the broker wake up at `at`, if that is still ahead.
    pub fn wake_at(&mut self, at: Time) {
        if at > self.now {
            self.next = self.next.min(at);
        }
    }
}

/// A length of time, in milliseconds. All arithmetic saturates, so a clock may jump either way.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Encode, Decode,
)]
#[cbor(transparent)]
pub struct Span(u64);

impl Span {
    /// A span of zero length.
    pub const ZERO: Self = Self(0);
    /// Added to any time, gives [`Time::NEVER`].
    pub const FOREVER: Self = Self(u64::MAX);

    /// A span of this many milliseconds.
    pub const fn millis(millis: u64) -> Self {
        Self(millis)
    }

    /// A span of this many seconds.
    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    /// A span of this many minutes.
    pub const fn minutes(minutes: u64) -> Self {
        Self::seconds(minutes.saturating_mul(60))
    }

    /// The length in milliseconds.
    pub const fn as_millis(self) -> u64 {
        self.0
    }
}

impl Add<Span> for Time {
    type Output = Time;

    fn add(self, span: Span) -> Time {
        Time(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Time;

    fn sub(self, span: Span) -> Time {
        Time(self.0.saturating_sub(span.0))
    }
}

impl Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Time) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX))
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Duration::from_millis(span.0)
    }
}
