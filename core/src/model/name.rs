//! Names, and the addresses that refer to them.

use core::fmt::{self, Write};
use core::str::FromStr;

use heapless::String;
use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use serde::{Deserialize, Deserializer, de};

use super::SessionId;
use super::limits::{NAME_BYTES, SMALL};

/// The names of the senders that are not sessions.
const RESERVED: [&str; 3] = ["operator", "script", "recado"];

/// A nickname, an automatic name or a machine's name. Letter case is preserved, and ignored in
/// comparisons.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(String<NAME_BYTES, u8>);

/// Why a text is not a [`Name`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidName {
    /// The text is empty or too long.
    #[error("a name has 1 to {NAME_BYTES} characters")]
    Length,
    /// The text has a character that is not allowed.
    #[error("a name has only ASCII letters, digits, '.', '-' and '_', not {0:?}")]
    Character(char),
    /// The name would be mistaken for a sender that is not a session, or for the caller itself.
    #[error("'operator', 'script', 'recado' and '.' are reserved")]
    Reserved,
    /// The name would capture the mail of a present or future session with this id.
    #[error("a name must not be a session's id")]
    Id,
}

impl Name {
    /// A session's automatic name: its folder's name, and the first `digits` of its id.
    pub(crate) fn automatic(folder: &str, id: SessionId, digits: usize) -> Self {
        let mut suffix = String::<NAME_BYTES>::new();
        // An id's text is shorter than a name, so the write cannot fail.
        let _ = write!(suffix, "{id}");
        suffix.truncate(digits);

        let words = folder.split(|c| !allowed(c)).filter(|word| !word.is_empty());
        let stem = words.flat_map(|word| word.chars().chain(['-'])).skip_while(|&c| c == '.');
        let mut name: String<NAME_BYTES, u8> = stem.take(NAME_BYTES - 1 - suffix.len()).collect();
        name.truncate(name.trim_end_matches('-').len());
        let stem = if name.is_empty() { "agent" } else { "" };
        // The stem was cut short enough for this suffix.
        let _ = write!(name, "{stem}-{suffix}");
        Self(name)
    }

    /// An automatic name without its suffix.
    pub(crate) fn stem(&self) -> &str {
        self.0.rsplit_once('-').map_or(&self.0, |(stem, _)| stem)
    }

    /// The name as it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `text` is this name, in any letter case.
    pub fn is(&self, text: &str) -> bool {
        self.0.eq_ignore_ascii_case(text)
    }
}

fn allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_')
}

impl FromStr for Name {
    type Err = InvalidName;

    /// Reads a name, with or without `@`, ignoring spaces around it.
    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let text = Address::new(text).as_str();
        if let Some(c) = text.chars().find(|&c| !allowed(c)) {
            return Err(InvalidName::Character(c));
        }
        if text == "." || RESERVED.iter().any(|word| word.eq_ignore_ascii_case(text)) {
            return Err(InvalidName::Reserved);
        }
        text.parse().ok().filter(|_| !text.is_empty()).map(Self).ok_or(InvalidName::Length)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl<C> Encode<C> for Name {
    fn encode<W: encode::Write>(
        &self,
        encoder: &mut Encoder<W>,
        _: &mut C,
    ) -> Result<(), encode::Error<W::Error>> {
        encoder.str(&self.0)?.ok()
    }
}

impl<'b, C> Decode<'b, C> for Name {
    fn decode(decoder: &mut Decoder<'b>, _: &mut C) -> Result<Self, decode::Error> {
        decoder.str()?.parse().map_err(|_| decode::Error::message("it is not a name"))
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&str>::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// What a caller wrote to refer to a session, without its `@` and surrounding spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a>(&'a str);

impl<'a> Address<'a> {
    /// Trims a text to an address. This does not check that it refers to a session.
    pub fn new(text: &'a str) -> Self {
        let text = text.trim();
        Self(text.strip_prefix('@').unwrap_or(text).trim_start())
    }

    /// Splits `name@host` into the name and the host.
    pub fn remote(self) -> Option<(Self, &'a str)> {
        self.0.rsplit_once('@').map(|(name, host)| (Self(name), host))
    }

    /// The bare address.
    pub fn as_str(self) -> &'a str {
        self.0
    }
}

/// An FNV-1a hash of a text that core compares but has no memory to keep. It resists accidents, not
/// attacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(pub u64);

impl Digest {
    /// Hashes these texts in order, byte for byte.
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        // No text contains 0xff, so it marks where each one ends.
        let bytes = texts.into_iter().flat_map(|text| text.bytes().chain([0xff]));
        Self::fnv(bytes.map(u64::from))
    }

    /// Hashes a text, ignoring letter case. A [`SMALL`] build folds only ASCII, which saves
    /// Unicode's tables.
    pub fn caseless(text: &str) -> Self {
        if SMALL {
            return Self::fnv(text.chars().map(|c| u64::from(c.to_ascii_lowercase())));
        }
        Self::fnv(text.chars().flat_map(char::to_lowercase).map(u64::from))
    }

    fn fnv(units: impl Iterator<Item = u64>) -> Self {
        Self(
            units.fold(0xcbf2_9ce4_8422_2325, |sum, unit| {
                (sum ^ unit).wrapping_mul(0x100_0000_01b3)
            }),
        )
    }
}
