//! Environment variables as text.

use std::collections::BTreeMap;
use std::ffi::OsString;

/// Environment variables by name.
pub type Variables = BTreeMap<String, String>;

/// Keeps the variables whose name and value are both UTF-8.
pub fn utf8_variables(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Variables {
    let text =
        |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    variables.into_iter().filter_map(text).collect()
}
