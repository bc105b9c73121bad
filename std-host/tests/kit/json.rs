//! Reading and checking results, with failures that show the whole result.

use serde_json::Value;

/// Fields that must be there.
pub trait Fields {
    /// The string under `key`.
    fn text(&self, key: &str) -> &str;
    /// The list under `key`.
    fn list(&self, key: &str) -> &[Value];
}

impl Fields for Value {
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

/// Whether `actual` is like `expected`. Objects may have more fields, since results may gain some,
/// and `null` stands for an absent one too. Lists have to match item for item.
pub fn has(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, value)| has(&actual[key], value))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| has(a, e))
        }
        _ => actual == expected,
    }
}

/// Asserts [`has`]: `assert_has!(result, {"status": "queued"})`.
macro_rules! assert_has {
    ($actual:expr, $($expected:tt)+) => {{
        let (actual, expected) = (serde_json::json!($actual), serde_json::json!($($expected)+));
        assert!($crate::kit::has(&actual, &expected), "expected {expected:#}\nbut got {actual:#}");
    }};
}
pub(crate) use assert_has;
