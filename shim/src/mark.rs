//! A number that a process passes on to all that it starts.
//!
//! A daemon leaves its parent and its kernel session, and may clear its variables or write its title
//! over them. It keeps its resource limits, and `/proc` shows them. So the number is kept as the soft
//! limit on file locks, which Linux has not enforced since 2.4.25.

use std::fs;
use std::hash::{BuildHasher, RandomState};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

/// Every mark is at least this, which is far above any limit that a person would set.
const LEAST: u64 = 1 << 62;

/// A random number that stands for one delegate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark(u64);

impl Mark {
    /// A new one.
    pub fn random() -> Self {
        Self(LEAST + RandomState::new().hash_one(0) % LEAST)
    }

    /// The mark of the process with this id, if it has one.
    pub fn of(pid: u32) -> Option<Self> {
        let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
        let values = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
        values.split_whitespace().next()?.parse().ok().filter(|&soft| soft >= LEAST).map(Self)
    }

    /// Marks this process. Under a hard limit that is not possible, and it stays unmarked.
    pub fn apply(self) {
        let limit = Rlimit { current: Some(self.0), ..getrlimit(Resource::Locks) };
        let _ = setrlimit(Resource::Locks, limit);
    }

    /// Removes any mark that this process has inherited.
    pub fn clear() {
        let Rlimit { current, maximum } = getrlimit(Resource::Locks);
        if current.is_some_and(|soft| soft >= LEAST) {
            let _ = setrlimit(Resource::Locks, Rlimit { current: maximum, maximum });
        }
    }
}
