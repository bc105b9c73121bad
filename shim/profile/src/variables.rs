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

/// Sets a profile's variables. A variable may hold the user's own settings for the agent already, so a
/// JSON object is merged into its object, and a value that begins with a comma is added to its list.
pub fn add_variables(variables: &mut Variables, added: &[(String, String)]) {
    let object = |text: &str| {
        jsonc_parser::parse_to_serde_value(text, &Default::default()).ok().filter(Value::is_object)
    };
    for (name, value) in added {
        let merged = variables.get(name).filter(|it| !it.is_empty()).and_then(|present| {
            if value.starts_with(',') {
                return Some(format!("{present}{value}"));
            }
            let mut present = object(present)?;
            merge_json(&mut present, object(value)?);
            Some(present.to_string())
        });
        variables
            .insert(name.clone(), merged.unwrap_or_else(|| value.trim_start_matches(',').into()));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profiles_variable_keeps_the_users_own_settings() {
        for (present, added, expected) in [
            (
                r#"{"a":{"b":1},"list":[1,],} // Mine."#,
                r#"{"list":[2]}"#,
                r#"{"a":{"b":1},"list":[1,2]}"#,
            ),
            ("/mine", ",/ours", "/mine,/ours"),
            ("", ",/ours", "/ours"),
            ("old", "new", "new"),
        ] {
            let mut variables = Variables::from([("NAME".into(), present.into())]);
            add_variables(&mut variables, &[("NAME".into(), added.into())]);
            assert_eq!(variables["NAME"], expected);
        }
    }
}
