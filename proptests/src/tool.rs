//! Calls, with their usual arguments.

use recado_core::limits::DEFAULT_TIMEOUT;
use recado_core::{Call, Delegation, Files, Verdict};

pub fn send<'a>(to: &'a str, text: &'a str) -> Call<'a> {
    Call::SendMessage { to, text, files: Files::new(), notify_when_idle: false, urgent: false }
}

/// A message with `notify_when_idle`.
pub fn send_watched<'a>(to: &'a str, text: &'a str) -> Call<'a> {
    Call::SendMessage { to, text, files: Files::new(), notify_when_idle: true, urgent: false }
}

pub fn send_file<'a>(to: &'a str, path: &'a str) -> Call<'a> {
    Call::SendMessage {
        to,
        text: path,
        files: [path].into(),
        notify_when_idle: false,
        urgent: false,
    }
}

pub fn request<'a>(to: &'a str, text: &'a str) -> Call<'a> {
    Call::Request { to, text, files: Files::new(), timeout: DEFAULT_TIMEOUT }
}

pub fn delegate(brief: &str) -> Call<'_> {
    Call::Delegate(Delegation { title: "work", brief, ..Delegation::default() })
}

/// A delegation that waits for others to land.
pub fn delegate_after<'a>(brief: &'a str, after: &[&'a str]) -> Call<'a> {
    let after = after.iter().copied().collect();
    Call::Delegate(Delegation { title: "work", brief, after, ..Delegation::default() })
}

pub fn read_inbox() -> Call<'static> {
    Call::ReadInbox { exchange: None, history: false }
}

pub fn wait(exchange: Option<&str>) -> Call<'_> {
    Call::Wait { exchange, timeout: DEFAULT_TIMEOUT }
}

pub fn ask(question: &str) -> Call<'_> {
    Call::Ask { question, exchange: None, timeout: DEFAULT_TIMEOUT }
}

pub fn report(text: &str) -> Call<'_> {
    Call::Report { text, exchange: None }
}

pub fn deliver(summary: &str) -> Call<'_> {
    Call::Deliver { summary, files: Files::new(), exchange: None, checkout: None, commit: None }
}

pub fn answer<'a>(ask: &'a str, text: &'a str) -> Call<'a> {
    Call::Answer { ask, text }
}

pub fn steer<'a>(exchange: &'a str, text: &'a str) -> Call<'a> {
    Call::Steer { exchange, text, files: Files::new() }
}

pub fn close(exchange: &str, verdict: Verdict) -> Call<'_> {
    Call::Close { exchange, verdict, note: None }
}

pub fn cancel(exchange: &str) -> Call<'_> {
    Call::Cancel { exchange, reason: None }
}

pub fn merge(exchange: Option<&str>) -> Call<'_> {
    Call::Merge { exchange, into: None, squash: false, message: None }
}

pub fn review(exchange: Option<&str>) -> Call<'_> {
    Call::Review { exchange, paths: Default::default() }
}
