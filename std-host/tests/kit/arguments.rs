//! The arguments of the commonest calls.

use serde_json::{Value, json};

/// For `send_message`.
pub fn message(to: &str, text: &str) -> Value {
    json!({"to": to, "text": text})
}

/// For a `request` that does not wait for its reply.
pub fn request(to: &str, text: &str) -> Value {
    json!({"to": to, "text": text, "timeout_seconds": 0})
}
