//! Records why a turn ended early: the operator's interruption, or an API error.

use recado_core::{Halt, Span};
use recado_sys::clock;
use recado_sys::process::variable_of;

use super::api_error;
use crate::guest::state::session::SessionState;

/// The extra delay after a limit's reset did not help. It grows exponentially with each further
/// failure.
const FIRST_DELAY: Span = Span::seconds(15);

/// Records that the operator interrupted the turn. The caller must then report the end of the turn.
pub fn interrupted(session: &SessionState) {
    session.update(|record| (record.halt, record.resets) = (Some(Halt::Interrupted), None));
}

/// Records that an API error with this text ended the turn. The caller must then report the end of
/// the turn.
pub fn failed(session: &SessionState, text: &str) {
    let (now, record) = (clock::now(), session.record().clone());
    let zone = record.process.and_then(|it| variable_of(it.pid, "TZ")?.into_string().ok());
    let delay = Span::millis(FIRST_DELAY.as_millis() * ((1 << record.failures.min(8)) - 1));
    let resets = api_error::reset(text, now, zone.as_deref()).map(|at| at.max(now + delay));
    session.update(|record| {
        (record.halt, record.resets) = (Some(api_error::kind(text)), resets);
        record.failures = record.failures.saturating_add(1);
    });
}
