//! Ids that every process derives alike.

use sha2::{Digest, Sha256};

/// The first 64 bits of the SHA-256 of `bytes`. Unlike `std`'s hashers, it is the same in every
/// release.
pub fn stable_hash(bytes: impl AsRef<[u8]>) -> u64 {
    Sha256::digest(bytes).iter().take(8).fold(0, |hash, &byte| hash << 8 | u64::from(byte))
}
