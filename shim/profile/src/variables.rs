//! Environment variables as text.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde_json::Value;

/// Environment variables by name.
pub type Variables = BTreeMap<String, String>;

/// Keeps the variables whose name and value are both UTF-8.
pub fn utf8_variables(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Variables {
    let text =
        |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    variables.into_iter().filter_map(text).collect()
}

/// Sets a profile's variables. One that holds a JSON object is merged into an object that the variable
/// has already, since that may be the user's own settings for the agent.
pub fn add_variables(variables: &mut Variables, added: &[(String, String)]) {
    let object = |text: &str| {
        jsonc_parser::parse_to_serde_value(text, &Default::default()).ok().filter(Value::is_object)
    };
    for (name, value) in added {
        let merged = variables.get(name).and_then(|present| {
            let mut present = object(present)?;
            merge_json(&mut present, object(value)?);
            Some(present.to_string())
        });
        variables.insert(name.clone(), merged.unwrap_or_else(|| value.clone()));
    }
}

/// Merges `changes` into `base`: objects merge, lists gain the items that they lack, and any other
/// value replaces.
pub(crate) fn merge_json(base: &mut Value, changes: Value) {
    match (base, changes) {
        (Value::Object(base), Value::Object(changes)) => {
            for (key, change) in changes {
                merge_json(base.entry(key).or_insert(Value::Null), change);
            }
        }
        (Value::Array(base), Value::Array(mut items)) => {
            items.retain(|item| !base.contains(item));
            base.append(&mut items);
        }
        (base, change) => *base = change,
    }
}
