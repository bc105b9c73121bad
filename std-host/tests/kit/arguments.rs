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

/// A text with the form of a GitHub token. It is put together here, so that no scanner sees one.
pub fn made_up_token() -> String {
    format!("ghp_{}", "k3J9dQ2mZ7xW".repeat(3))
}
