//! The latest timeline rows that fit a filter, kept up with the host's.

use std::collections::VecDeque;

use recado_api::{Command, Request, Response, TimelineRow, request};

use crate::layer::Context;

/// Rows that are kept. A filter reaches older ones.
pub const ROWS: usize = 500;
/// Characters that are kept of a text. `Show` has the rest of a message's, and no other is longer.
const TEXT_CHARS: usize = 2048;

#[derive(Default)]
pub struct Record {
    /// Newest first.
    pub rows: VecDeque<TimelineRow>,
    /// Why the last question got no rows.
    pub refusal: Option<String>,
    filter: request::Timeline,
    /// The question that is out, and the host's newest row when it was put.
    asked: Option<(Command, u64)>,
    /// No row up to this one is missing.
    read_to: Option<u64>,
}

impl Record {
    pub fn of(filter: request::Timeline) -> Self {
        Self { filter, ..Self::default() }
    }

    pub fn is_loading(&self) -> bool {
        self.read_to.is_none() && self.refusal.is_none()
    }

    /// Asks for the rows that have come, if any may have.
    pub fn catch_up(&mut self, cx: &mut Context) {
        if self.asked.is_none() && self.read_to != Some(cx.snapshot.seq) {
            let newest = self.rows.front().map(|row| row.seq);
            let after = newest.max(self.read_to).unwrap_or(0);
            let filter =
                request::Timeline { after, last: Some(ROWS as u32), ..self.filter.clone() };
            let command = Command::from(filter);
            self.asked = Some((command.clone(), cx.snapshot.seq));
            cx.ask(command);
        }
    }

    /// Takes in a page, unless it is for an earlier filter.
    pub fn answered(&mut self, command: &Command, response: Response, cx: &mut Context) {
        let Some((_, newest)) = self.asked.take_if(|(asked, _)| asked == command) else { return };
        match request::Timeline::decode(response).map_err(|failure| failure.message) {
            Ok(page) => {
                // A page of long texts ends early, so only an empty one shows that none is left.
                if !self.add(page) {
                    self.read_to = Some(newest);
                }
                self.refusal = None;
                self.catch_up(cx);
            }
            Err(why) => self.refusal = Some(why),
        }
    }

    /// Says whether there were any.
    fn add(&mut self, page: Vec<TimelineRow>) -> bool {
        let any = !page.is_empty();
        for row in page {
            let text = row.text.chars().take(TEXT_CHARS).collect();
            self.rows.push_front(TimelineRow { text, ..row });
        }
        self.rows.truncate(ROWS);
        any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_rows_and_the_beginnings_of_texts_are_kept() {
        let mut record = Record::default();
        let text = "語".repeat(TEXT_CHARS + 1);
        record.add(
            (1..=600)
                .map(|seq| TimelineRow { seq, text: text.clone(), ..TimelineRow::default() })
                .collect(),
        );
        assert!(record.rows.iter().map(|row| row.seq).eq((101..=600).rev()));
        assert_eq!(record.rows[0].text.chars().count(), TEXT_CHARS);
    }
}
