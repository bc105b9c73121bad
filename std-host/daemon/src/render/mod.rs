//! Renders core's decisions as text and JSON. Nothing is decided here.
//!
//! | module | renders |
//! |---|---|
//! | `results` | the result of each tool |
//! | `groups` | the result of a group send |
//! | `messages` | messages, cut short to fit in a result |
//! | `lists` | sessions, exchanges, held messages and machines |
//! | `work`, `landings` | sessions' branches, and their landings |
//! | `status` | a caller's own status and settings |
//! | `hosts` | other hosts |
//! | `refusals` | the cause of a refusal, and what to do next |
//! | `notes` | what the host tells sessions and the operator |
//! | `caution` | what screening doubts, or has not read |
//! | `secrets` | which secrets a message holds, and what was left out of it |
//! | `timeline` | timeline rows |
//! | `needs`, `digest` | what waits for the operator, and what has happened since they last looked |
//! | `snapshot` | what the console shows |

mod caution;
mod digest;
mod groups;
mod hosts;
mod landings;
mod lists;
mod messages;
mod needs;
mod notes;
mod refusals;
mod results;
mod secrets;
mod snapshot;
mod status;
mod timeline;
mod work;

use std::collections::HashMap;

use recado_core::{Broker, MachineId};
use serde_json::Value;

use crate::link::Link;

pub use caution::marks_size;
pub use groups::GroupSend;
pub use landings::{LISTED_PATHS, list_paths};
pub use lists::folder_of;
pub use messages::{may_overflow, size};
pub use needs::{PromptText, PromptTexts};
pub use notes::{describe_need, hold_reason, note};
pub use results::{CallContext, ToolResult};
pub use timeline::entry;
pub use work::{add_unmerged, review_result};

pub use secrets::secrets;

use recado_config::Settings;
use recado_scanner::Scanner;
use recado_store::Store;

use crate::audit::ExporterHandle;
use crate::hosts::Mirrors;

/// The message of a `no_space` refusal when it is the host's own disk that is full.
pub const DISK_FULL: &str =
    "the host's disk is full, so nothing can be sent; the operator can make room with `recado gc`";

/// Read-only access to all of the host's state, between two inputs to the broker.
#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub broker: &'a Broker<'a>,
    pub store: &'a Store,
    pub settings: &'a Settings,
    pub exporter: Option<&'a ExporterHandle>,
    pub scanner: &'a Scanner,
    pub mirrors: &'a Mirrors,
    pub prompts: &'a PromptTexts,
    /// The current link of each connected machine and other host.
    pub links: &'a HashMap<MachineId, Link>,
}

impl Renderer<'_> {
    /// The problems that keep the host from working as its settings say.
    fn problems(&self) -> impl Iterator<Item = String> {
        let full = self.store.is_full().then(|| DISK_FULL.to_owned());
        full.into_iter().chain(self.settings.problems.iter().cloned())
    }
}

/// Removes an object's null fields.
fn without_nulls(mut object: Value) -> Value {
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

/// The bytes that a value takes as JSON.
fn json_len(value: &Value) -> usize {
    value.to_string().len()
}
