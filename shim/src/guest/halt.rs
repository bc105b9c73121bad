//! Noting why a turn ended early: the operator's interruption, or an API error.

use recado_core::{Halt, Span};

use super::api_error;
use super::session::Session;
use crate::os;

/// How long an agent waits after a reset that did not help. It doubles each time.
const FIRST_PAUSE: Span = Span::seconds(15);

/// The operator has interrupted the turn. The caller then reports that the turn is over.
pub fn interrupted(session: &Session) {
    session.amend(|record| (record.halt, record.resets) = (Some(Halt::Interrupted), None));
}

/// An API error with this text has ended the turn. The caller then reports that.
pub fn failed(session: &Session, text: &str) {
    let (now, record) = (os::now(), session.record().clone());
    let zone = record.process.and_then(|it| os::variable(it.pid, "TZ")?.into_string().ok());
    let pause = Span::millis(FIRST_PAUSE.as_millis() * ((1 << record.failures.min(8)) - 1));
    let resets = api_error::reset(text, now, zone.as_deref()).map(|at| at.max(now + pause));
    session.amend(|record| {
        (record.halt, record.resets) = (Some(api_error::kind(text)), resets);
        record.failures = record.failures.saturating_add(1);
    });
}
