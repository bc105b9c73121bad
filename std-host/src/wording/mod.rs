//! Core's decisions, put into words and JSON. Nothing is decided here.
//!
//! | module | job |
//! |---|---|
//! | `results` | the result of each tool |
//! | `messages` | messages, cut to fit a result |
//! | `listings` | sessions, exchanges, held messages and machines |
//! | `status` | a caller's own status and settings |
//! | `hosts` | other hosts, and their read-only exchanges |
//! | `refusals` | the cause of a refusal, and what to do |
//! | `notes` | what the host tells sessions and the operator |
//! | `secrets` | which secrets a message holds, and what was left out of it |
//! | `rows` | timeline rows |
//! | `snapshot`, `screen` | what the console shows, and a session's terminal in it |

mod hosts;
mod listings;
mod messages;
mod notes;
mod refusals;
mod results;
mod rows;
mod screen;
mod secrets;
mod snapshot;
mod status;

use std::time::{Duration, UNIX_EPOCH};

use recado_core::{Broker, Time};
use serde_json::Value;

pub use listings::folder_of;
pub use messages::{may_overflow, size};
pub use notes::{hold_reason, need, note};
pub use results::{Asked, Outcome};
pub use rows::{OTHER_KINDS, entry, row, without_text};
pub use screen::screen_rows;
pub use secrets::secrets;

use crate::audit::Forwarder;
use crate::engine::Mirrors;
use crate::scanner::Scanner;
use crate::settings::Settings;
use crate::store::Store;

/// The cause of a `no_space` that is the store's.
pub const DISK_FULL: &str =
    "the host's disk is full, so nothing can be sent; the operator can make room with `recado gc`";

/// All that is known, between two inputs.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub broker: &'a Broker<'a>,
    pub store: &'a Store,
    pub settings: &'a Settings,
    pub forwarder: Option<&'a Forwarder>,
    pub scanner: &'a Scanner,
    pub mirrors: &'a Mirrors,
}

impl View<'_> {
    /// What keeps the host from working as its settings say.
    fn problems(&self) -> impl Iterator<Item = String> {
        let full = self.store.is_full().then(|| DISK_FULL.to_owned());
        full.into_iter().chain(self.settings.problems.iter().cloned())
    }
}

/// A time as results give it: RFC 3339, in UTC.
fn timestamp(time: Time) -> String {
    /// The last second that has four digits in its year.
    const LATEST: Duration = Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(time.0).min(LATEST))
        .to_string()
}

/// An object without its null fields.
fn sparse(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// Adds the fields of one object to another.
fn merge(object: &mut Value, more: Value) {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
}

/// The bytes that a value takes in a result.
fn width(value: &Value) -> usize {
    value.to_string().len()
}
