//! A number that a process passes on to all of its descendants, where the system allows that.

use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};

use crate::backend::{mark_of, set_mark};

/// The smallest mark, which is far above any resource limit that a person would set.
pub const MIN_MARK: u64 = 1 << 62;

/// A random number that identifies the processes of one delegate. Only the Linux back end can mark
/// a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessMark(u64);

impl ProcessMark {
    /// Generates a new mark.
    pub fn random() -> Self {
        Self(MIN_MARK + RandomState::new().hash_one(0) % MIN_MARK)
    }

    /// The mark of the process with this id, if it has one.
    pub fn of(pid: u32) -> Option<Self> {
        mark_of(pid).map(Self)
    }

    /// Marks this process, if it can be marked.
    pub fn apply(self) {
        set_mark(Some(self.0));
    }

    /// Removes any mark that this process has inherited.
    pub fn clear() {
        set_mark(None);
    }
}
