//! The latest timeline rows that match a filter, kept up to date with the host.

use std::collections::VecDeque;

use recado_api::{Command, Request, Response, TimelineRow, request};

use crate::layer::Context;

/// The most rows that are kept. Older rows can be found with a filter.
pub const MAX_ROWS: usize = 500;
/// The most characters that are kept of a row's text. Only a message's text can be longer, and
/// `Show` returns that in full.
const MAX_TEXT_CHARS: usize = 2048;

#[derive(Default)]
pub struct TimelineBuffer {
    /// Newest first.
    pub rows: VecDeque<TimelineRow>,
    /// Why the last request failed.
    pub error: Option<String>,
    filter: request::Timeline,
    /// The request in flight, and the host's newest `seq` when it was sent.
    in_flight: Option<(Command, u64)>,
    /// Every matching row up to this `seq` has been fetched.
    fetched_to: Option<u64>,
}

impl TimelineBuffer {
    pub fn new(filter: request::Timeline) -> Self {
        Self { filter, ..Self::default() }
    }

    pub fn is_loading(&self) -> bool {
        self.fetched_to.is_none() && self.error.is_none()
    }

    /// Requests newer rows, if there may be any and no request is in flight.
    pub fn fetch_newer(&mut self, cx: &mut Context) {
        if self.in_flight.is_none() && self.fetched_to != Some(cx.snapshot.seq) {
            let newest = self.rows.front().map(|row| row.seq);
            let after = newest.max(self.fetched_to).unwrap_or(0);
            let filter =
                request::Timeline { after, last: Some(MAX_ROWS as u32), ..self.filter.clone() };
            let command = Command::from(filter);
            self.in_flight = Some((command.clone(), cx.snapshot.seq));
            cx.send(command);
        }
    }

    /// Adds a page of rows, unless it was requested with an earlier filter.
    pub fn on_response(&mut self, command: &Command, response: Response, cx: &mut Context) {
        let Some((_, newest)) = self.in_flight.take_if(|(sent, _)| sent == command) else { return };
        match request::Timeline::decode(response) {
            Ok(page) => {
                // The host cuts a page short if its texts are long, so only an empty page means
                // that no rows are left.
                if !self.add(page) {
                    self.fetched_to = Some(newest);
                }
                self.error = None;
                self.fetch_newer(cx);
            }
            Err(failure) => self.error = Some(failure.message),
        }
    }

    /// Returns whether the page had any rows.
    fn add(&mut self, page: Vec<TimelineRow>) -> bool {
        let any = !page.is_empty();
        for row in page {
            let text = row.text.chars().take(MAX_TEXT_CHARS).collect();
            self.rows.push_front(TimelineRow { text, ..row });
        }
        self.rows.truncate(MAX_ROWS);
        any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_rows_and_the_beginnings_of_texts_are_kept() {
        let mut buffer = TimelineBuffer::default();
        let text = "語".repeat(MAX_TEXT_CHARS + 1);
        let row = |seq| TimelineRow { seq, text: text.clone(), ..TimelineRow::default() };
        buffer.add((1..=600).map(row).collect());
        assert!(buffer.rows.iter().map(|row| row.seq).eq((101..=600).rev()));
        assert_eq!(buffer.rows[0].text.chars().count(), MAX_TEXT_CHARS);
    }
}
