//! The name of a git object.

use core::fmt::{self, Write};
use core::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::as_name;

/// The id of a git commit, tree or blob: 20 bytes of SHA-1, or 32 of SHA-256.
///
/// Its text is only ever hex digits, so an id from a machine that is not trusted is safe to pass to
/// git. A precision abbreviates it, as in `{id:.12}`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    bytes: [u8; 32],
    length: u8,
}

/// The text is not a git object's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a git object's id is 40 or 64 hex digits")]
pub struct InvalidObjectId;

impl ObjectId {
    /// The id's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    /// Whether this is the id of all zeros, by which git means "none".
    pub fn is_null(&self) -> bool {
        self.bytes == [0; 32]
    }
}

impl FromStr for ObjectId {
    type Err = InvalidObjectId;

    fn from_str(text: &str) -> Result<Self, InvalidObjectId> {
        if ![40, 64].contains(&text.len()) {
            return Err(InvalidObjectId);
        }
        let mut id = Self { bytes: [0; 32], length: (text.len() / 2) as u8 };
        for (index, digit) in text.bytes().enumerate() {
            let value = char::from(digit).to_digit(16).ok_or(InvalidObjectId)?;
            id.bytes[index / 2] = id.bytes[index / 2] << 4 | value as u8;
        }
        Ok(id)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = heapless::String::<64>::new();
        self.as_bytes().iter().try_for_each(|byte| write!(text, "{byte:02x}"))?;
        f.pad(&text)
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for ObjectId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        as_name::serialize(self, to)
    }
}

impl<'de> Deserialize<'de> for ObjectId {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        as_name::deserialize(from)
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::format;

    use super::*;

    #[test]
    fn only_whole_ids_parse_and_they_print_as_they_were_written() {
        for text in ["0a".repeat(20), "f1".repeat(32)] {
            let id: ObjectId = text.parse().unwrap();
            assert_eq!((format!("{id}"), &*format!("{id:.7}")), (text.clone(), &text[..7]));
        }
        for text in ["", "0a1b2c3", &"-".repeat(40), &"é".repeat(20), &"a".repeat(41)] {
            assert_eq!(text.parse::<ObjectId>(), Err(InvalidObjectId), "{text}");
        }
    }
}
