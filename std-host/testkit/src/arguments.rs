//! Arguments and texts that many tests pass to tools.

use serde_json::{Value, json};

/// Builds the arguments of `send_message`.
pub fn message(to: &str, text: &str) -> Value {
    json!({"to": to, "text": text})
}

/// Builds the arguments of a `request` that does not wait for its reply.
pub fn request(to: &str, text: &str) -> Value {
    json!({"to": to, "text": text, "timeout_seconds": 0})
}

/// Returns a text shaped like a GitHub token. It is assembled at run time, so that secret scanners
/// do not flag this file.
pub fn fake_token() -> String {
    format!("ghp_{}", "k3J9dQ2mZ7xW".repeat(3))
}
