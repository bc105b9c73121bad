//! Accessors and assertions for JSON results. A failure prints the whole result.

use serde_json::Value;

/// Accessors for fields that must exist. They panic if the field is missing or has another type.
pub trait JsonExt {
    /// Returns the string under `key`.
    fn text(&self, key: &str) -> &str;
    /// Returns the array under `key`.
    fn list(&self, key: &str) -> &[Value];
}

impl JsonExt for Value {
    #[track_caller]
    fn text(&self, key: &str) -> &str {
        let Some(text) = self[key].as_str() else { panic!("no text `{key}` in {self:#}") };
        text
    }

    #[track_caller]
    fn list(&self, key: &str) -> &[Value] {
        let Some(list) = self[key].as_array() else { panic!("no list `{key}` in {self:#}") };
        list
    }
}

/// Whether `actual` matches the pattern `expected`.
///
/// An object may have extra fields, since results may gain some, and `null` also matches an absent
/// field. Arrays must match item for item.
pub fn json_has(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, value)| json_has(&actual[key], value))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(a, e)| json_has(a, e))
        }
        _ => actual == expected,
    }
}

/// Asserts that a value matches a JSON pattern, by the rules of [`json_has`]: `assert_has!(result,
/// {"status": "queued"})`.
#[macro_export]
macro_rules! assert_has {
    ($actual:expr, $($expected:tt)+) => {{
        let (actual, expected) = (serde_json::json!($actual), serde_json::json!($($expected)+));
        assert!($crate::json_has(&actual, &expected), "expected {expected:#}\nbut got {actual:#}");
    }};
}
