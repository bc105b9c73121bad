//! Keeps a process's mark in one of its resource limits.
//!
//! A daemon leaves its parent and its kernel session, and may clear or overwrite its environment.
//! It does keep its resource limits, which `/proc` shows. So the mark is stored as the soft limit
//! on file locks, which Linux has not enforced since 2.4.25.

use std::fs;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::mark::MIN_MARK;

pub fn mark_of(pid: u32) -> Option<u64> {
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
    let values = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
    values.split_whitespace().next()?.parse().ok().filter(|&soft| soft >= MIN_MARK)
}

/// If a hard limit prevents the mark, the process stays unmarked.
pub fn set_mark(mark: Option<u64>) {
    let Rlimit { current, maximum } = getrlimit(Resource::Locks);
    if mark.is_some() || current.is_some_and(|soft| soft >= MIN_MARK) {
        let _ = setrlimit(Resource::Locks, Rlimit { current: mark.or(maximum), maximum });
    }
}
