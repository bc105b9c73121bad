//! What the broker keeps for each caller.

use super::{CallList, ContactList};
use crate::model::limits::{FLOOD_ROWS, FLOOD_WINDOW};
use crate::model::{Code, Time};

/// The state of one caller: a session, or all the scripts of one machine.
pub(crate) struct CallerState {
    pub calls: CallList,
    pub contacts: ContactList,
    pub flood: FloodCounter,
}

impl CallerState {
    pub fn new() -> Self {
        Self {
            calls: CallList::EMPTY,
            contacts: ContactList::EMPTY,
            flood: FloodCounter::default(),
        }
    }
}

/// Keeps one caller from flooding the timeline, with a fixed-window counter for each kind of event.
///
/// The first event opens a window of [`FLOOD_WINDOW`]. In it, the first [`FLOOD_ROWS`] events of
/// each kind get a row, and the rest are only counted, for a summary when the window ends.
#[derive(Default)]
pub(crate) struct FloodCounter {
    window_end: Option<Time>,
    refusals: [u16; Code::ALL.len()],
    class_changes: u16,
}

impl FloodCounter {
    /// Counts a refusal, and returns whether it gets a row.
    pub fn count_refusal(&mut self, code: Code, now: Time) -> bool {
        self.window_end.get_or_insert(now + FLOOD_WINDOW);
        increment(&mut self.refusals[code as usize])
    }

    /// Counts a change of permission class, and returns whether it gets a row.
    pub fn count_class_change(&mut self, now: Time) -> bool {
        self.window_end.get_or_insert(now + FLOOD_WINDOW);
        increment(&mut self.class_changes)
    }

    /// [`Time::NEVER`] while no window is open.
    pub fn window_end(&self) -> Time {
        self.window_end.unwrap_or(Time::NEVER)
    }

    /// For each code, how many refusals got no row.
    pub fn suppressed_refusals(&self) -> impl Iterator<Item = (Code, u16)> {
        Code::ALL
            .iter()
            .zip(&self.refusals)
            .filter_map(|(&code, &count)| Some((code, suppressed(count)?)))
    }

    pub fn suppressed_class_changes(&self) -> Option<u16> {
        suppressed(self.class_changes)
    }
}

fn increment(count: &mut u16) -> bool {
    *count = count.saturating_add(1);
    *count <= FLOOD_ROWS
}

fn suppressed(count: u16) -> Option<u16> {
    count.checked_sub(FLOOD_ROWS).filter(|&excess| excess > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_event_has_its_own_rows_in_one_window() {
        let mut flood = FloodCounter::default();
        assert_eq!(flood.window_end(), Time::NEVER);
        for _ in 0..FLOOD_ROWS {
            assert!(flood.count_refusal(Code::Limit, Time(1)) && flood.count_class_change(Time(2)));
        }
        assert!(!flood.count_refusal(Code::Limit, Time(3)));
        assert!(flood.count_refusal(Code::Duplicate, Time(4)));
        assert_eq!(flood.window_end(), Time(1) + FLOOD_WINDOW);
        assert!(flood.suppressed_refusals().eq([(Code::Limit, 1)]));
        assert_eq!(flood.suppressed_class_changes(), None);
    }
}
