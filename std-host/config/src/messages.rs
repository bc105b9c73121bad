//! The `[messages]` table, which the managed, session, user and project scopes share.

use recado_core::{Inbound, Policy, Screening};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::document::{ConfigError, Document, reword_serde_error};
use super::repository::parse_project_file;
use super::values::{Boolean, Keyword, TimeSpan};

/// A [`Policy`] as it is written in a file.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [messages] table")]
pub struct Messages {
    inbound: Option<Keyword<Inbound>>,
    send: Option<Boolean>,
    list: Option<Boolean>,
    isolate_machines: Option<Boolean>,
    screening: Option<Keyword<Screening>>,
    hold_expiry: Option<TimeSpan>,
    renotify_after: Option<TimeSpan>,
}

impl From<Messages> for Policy {
    fn from(written: Messages) -> Self {
        Self {
            inbound: written.inbound.map(|it| it.0),
            send: written.send.map(|it| it.0),
            list: written.list.map(|it| it.0),
            isolate_machines: written.isolate_machines.map(|it| it.0),
            screening: written.screening.map(|it| it.0),
            hold_expiry: written.hold_expiry.map(|it| it.0),
            renotify_after: written.renotify_after.map(|it| it.0),
        }
    }
}

impl From<&Policy> for Messages {
    fn from(policy: &Policy) -> Self {
        Self {
            inbound: policy.inbound.map(Keyword),
            send: policy.send.map(Boolean),
            list: policy.list.map(Boolean),
            isolate_machines: policy.isolate_machines.map(Boolean),
            screening: policy.screening.map(Keyword),
            hold_expiry: policy.hold_expiry.map(TimeSpan),
            renotify_after: policy.renotify_after.map(TimeSpan),
        }
    }
}

/// Reads the `[messages]` of a project's `.recado.toml`, and checks its other keys.
pub fn parse_project(bytes: &[u8]) -> Result<Policy, ConfigError> {
    parse_project_file(bytes).map(|(messages, _)| messages.into())
}

/// Reads the managed file, which holds only `[messages]`.
pub fn parse_managed(bytes: &[u8]) -> Result<Policy, ConfigError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        #[serde(default)]
        messages: Messages,
    }
    Ok(Document::decode(bytes)?.read::<File>()?.messages.into())
}

/// Sets one key, given with or without `messages.`. The value `unset` or `default` clears it.
pub fn set(policy: &mut Policy, key: &str, value: &str) -> Result<(), ConfigError> {
    let key = key.trim().to_lowercase().replace('-', "_");
    let key = key.strip_prefix("messages.").unwrap_or(&key);
    let clears = ["unset", "default"].iter().any(|word| word.eq_ignore_ascii_case(value.trim()));
    let mut keys = keys(policy);
    keys.insert(key.to_owned(), if clears { Value::Null } else { value.into() });
    *policy = read(serde_json::from_value(keys.into()), key)?;
    Ok(())
}

/// Serializes the keys that a policy sets as a JSON object, for the store.
pub fn policy_to_text(policy: &Policy) -> String {
    Value::from(keys(policy)).to_string()
}

/// Reads what [`policy_to_text`] wrote.
pub fn policy_from_text(text: &str) -> Result<Policy, ConfigError> {
    read(serde_json::from_str(text), "")
}

fn keys(policy: &Policy) -> Map<String, Value> {
    let Value::Object(mut keys) = serde_json::json!(Messages::from(policy)) else {
        unreachable!("a struct is written as an object")
    };
    keys.retain(|_, value| !value.is_null());
    keys
}

fn read(parsed: serde_json::Result<Messages>, key: &str) -> Result<Policy, ConfigError> {
    let invalid = |cause| ConfigError { line: None, key: key.to_owned(), cause };
    parsed.map(Policy::from).map_err(|error| invalid(reword_serde_error(&error.to_string())))
}
