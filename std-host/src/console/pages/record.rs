//! The latest timeline rows that fit a filter, kept up with the host's.

use std::collections::VecDeque;

use serde::Deserialize;

use crate::console::layer::Context;
use crate::operator::{Command, Filter, Response};

/// Rows that are kept. A filter reaches older ones.
pub const ROWS: usize = 500;
/// Characters that are kept of a text. `Show` has the rest of a message's, and no other is longer.
const TEXT_CHARS: usize = 2048;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Row {
    pub seq: u64,
    pub time: String,
    pub kind: String,
    pub from: String,
    pub to: String,
    pub machine: String,
    pub decision: String,
    pub message_id: Option<String>,
    pub text: String,
    pub reason: String,
    pub snippet: String,
}

#[derive(Default)]
pub struct Record {
    /// Newest first.
    pub rows: VecDeque<Row>,
    /// Why the last question got no rows.
    pub refusal: Option<String>,
    filter: Filter,
    /// The question that is out, and the host's newest row when it was put.
    asked: Option<(Command, u64)>,
    /// No row up to this one is missing.
    read_to: Option<u64>,
}

impl Record {
    pub fn of(filter: Filter) -> Self {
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
            let filter = Filter { after, last: Some(ROWS as u32), ..self.filter.clone() };
            let command = Command::Timeline(filter);
            self.asked = Some((command.clone(), cx.snapshot.seq));
            cx.ask(command);
        }
    }

    /// Takes in a page, unless it is for an earlier filter.
    pub fn answered(&mut self, command: &Command, response: Response, cx: &mut Context) {
        let Some((_, newest)) = self.asked.take_if(|(asked, _)| asked == command) else { return };
        let page = response.map_err(|failure| failure.message);
        match page.and_then(|page| serde_json::from_value(page).map_err(|error| error.to_string()))
        {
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
    fn add(&mut self, page: Vec<Row>) -> bool {
        let any = !page.is_empty();
        for row in page {
            let text = row.text.chars().take(TEXT_CHARS).collect();
            self.rows.push_front(Row { text, ..row });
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
        record
            .add((1..=600).map(|seq| Row { seq, text: text.clone(), ..Row::default() }).collect());
        assert!(record.rows.iter().map(|row| row.seq).eq((101..=600).rev()));
        assert_eq!(record.rows[0].text.chars().count(), TEXT_CHARS);
    }
}
