//! A lock that is given in the order in which it was asked for.
//!
//! A plain mutex lets a thread with many windows take it again and again while another waits.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

pub struct Turns<T> {
    tickets: AtomicU64,
    /// The ticket whose turn it is, and the value.
    serving: Mutex<(u64, T)>,
    moved: Condvar,
}

impl<T> Turns<T> {
    pub fn new(value: T) -> Self {
        Self { tickets: AtomicU64::new(0), serving: Mutex::new((0, value)), moved: Condvar::new() }
    }

    /// Does `work` once all who asked earlier have done theirs.
    pub fn take<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let ticket = self.tickets.fetch_add(1, Ordering::Relaxed);
        let serving = self.serving.lock().unwrap_or_else(PoisonError::into_inner);
        let serving = self.moved.wait_while(serving, |serving| serving.0 != ticket);
        let (turn, value) = &mut *serving.unwrap_or_else(PoisonError::into_inner);
        // The others wake now and wait for the mutex, so even a panic passes the turn on.
        *turn += 1;
        self.moved.notify_all();
        work(value)
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn one_who_waits_goes_before_the_holders_next_turn() {
        let turns = Turns::new(Vec::new());
        thread::scope(|scope| {
            turns.take(|order| {
                scope.spawn(|| turns.take(|order| order.push("short")));
                while turns.tickets.load(Ordering::Relaxed) < 2 {
                    thread::yield_now();
                }
                order.push("long");
            });
            turns.take(|order| order.push("long"));
        });
        assert_eq!(turns.take(|order| order.clone()), ["long", "short", "long"]);
    }
}
