//! Ids: distinct types, drawn from one counter and never reused.
//!
//! A counter keeps tables sorted and appends cheap, but neighbouring numbers share long prefixes.
//! So an id is written as twelve hex digits of a reversible xorshift-multiply hash of its number,
//! and a short prefix of that is almost always unique.

use core::fmt;
use core::str::FromStr;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::limits::ID_PREFIX;

const DIGITS: usize = 12;
const MASK: u64 = (1 << (4 * DIGITS)) - 1;
const FACTOR: u64 = 0x9e37_79b9_7f4b;
const INVERSE: u64 = inverse(FACTOR);

/// The inverse of an odd number modulo 2^48, by Newton's method.
const fn inverse(odd: u64) -> u64 {
    let mut inverse = odd;
    while odd.wrapping_mul(inverse) != 1 {
        inverse = inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
    }
    inverse & MASK
}

/// Hashes a number when given `FACTOR`, and reverses the hash when given `INVERSE`.
fn scramble(mut number: u64, factor: u64) -> u64 {
    for _ in 0..2 {
        number = (number ^ (number >> 24)).wrapping_mul(factor) & MASK;
    }
    number ^ (number >> 24)
}

fn hex(text: &str) -> Option<u64> {
    text.chars().try_fold(0, |value, digit| Some(value << 4 | u64::from(digit.to_digit(16)?)))
}

/// The text is not an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an id is twelve hex digits")]
pub struct InvalidId;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode)]
        #[cbor(transparent)]
        pub struct $name(pub u64);

        impl $name {
            /// Whether the id's text begins with `prefix`.
            pub fn starts_with(self, prefix: Prefix) -> bool {
                prefix.matches(self.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:0DIGITS$x}", scramble(self.0, FACTOR))
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                Prefix::parse(text).and_then(Prefix::whole).map(Self).ok_or(InvalidId)
            }
        }
    };
}

id! {
    /// Identifies a session.
    SessionId
}
id! {
    /// Identifies a delegation or a request.
    ExchangeId
}
id! {
    /// Identifies a message. A question has the id of the message that asked it.
    MessageId
}

id! {
    /// Identifies a landing.
    LandingId
}

id! {
    /// Identifies a permission prompt.
    PromptId
}

impl SessionId {
    /// The recipient in the [`Contact`](crate::Contact) that all of a sender's group sends share. No
    /// session has this id.
    pub const GROUPS: Self = Self(MASK);
}

/// Identifies a machine. The host assigns each machine name a number, once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Encode, Decode)]
#[cbor(transparent)]
pub struct MachineId(pub u16);

impl MachineId {
    /// The host's own operating system.
    pub const LOCAL: Self = Self(0);
}

/// A call's idempotency key. It is unique for ever, so that a repeated call is applied only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct CallId {
    /// Drawn at random by the calling process, or derived from a script's `--key`.
    #[n(0)]
    pub link: u64,
    /// The call's sequence number in that process.
    #[n(1)]
    pub number: u32,
}

impl CallId {
    /// The link of the calls that the host makes itself for the operator. No guest carries them, so
    /// they outlive the local guest's link, and are never repeated.
    pub const DIRECT: u64 = 0;
}

/// An id's text, or enough of its beginning to identify it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    value: u64,
    digits: usize,
}

impl Prefix {
    /// Reads six to twelve hex digits, in any letter case, ignoring spaces around them.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let digits = Some(text.len()).filter(|digits| (ID_PREFIX..=DIGITS).contains(digits))?;
        Some(Self { value: hex(text)?, digits })
    }

    /// The id's number, if the prefix has all twelve digits.
    pub fn whole(self) -> Option<u64> {
        (self.digits == DIGITS).then(|| scramble(self.value, INVERSE))
    }

    fn matches(self, number: u64) -> bool {
        scramble(number, FACTOR) >> (4 * (DIGITS - self.digits)) == self.value
    }
}

impl From<ExchangeId> for Prefix {
    fn from(id: ExchangeId) -> Self {
        Self { value: scramble(id.0, FACTOR), digits: DIGITS }
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:0digits$x}", self.value, digits = self.digits)
    }
}
