//! A number that a process passes on to all of its descendants.
//!
//! A daemon leaves its parent and its kernel session, and may clear or overwrite its environment.
//! It does keep its resource limits, which `/proc` shows. So the number is stored as the soft limit
//! on file locks, which Linux has not enforced since 2.4.25.

use std::fs;
use std::hash::{BuildHasher, RandomState};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

/// The smallest mark, which is far above any limit that a person would set.
const MIN_MARK: u64 = 1 << 62;

/// A random number that identifies the processes of one delegate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessMark(u64);

impl ProcessMark {
    /// Generates a new mark.
    pub fn random() -> Self {
        Self(MIN_MARK + RandomState::new().hash_one(0) % MIN_MARK)
    }

    /// The mark of the process with this id, if it has one.
    pub fn of(pid: u32) -> Option<Self> {
        let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
        let values = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
        values.split_whitespace().next()?.parse().ok().filter(|&soft| soft >= MIN_MARK).map(Self)
    }

    /// Marks this process. If a hard limit prevents that, the process stays unmarked.
    pub fn apply(self) {
        let limit = Rlimit { current: Some(self.0), ..getrlimit(Resource::Locks) };
        let _ = setrlimit(Resource::Locks, limit);
    }

    /// Removes any mark that this process has inherited.
    pub fn clear() {
        let Rlimit { current, maximum } = getrlimit(Resource::Locks);
        if current.is_some_and(|soft| soft >= MIN_MARK) {
            let _ = setrlimit(Resource::Locks, Rlimit { current: maximum, maximum });
        }
    }
}
