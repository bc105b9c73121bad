//! The interface that each file format implements.

use anyhow::Result;
use serde_json::Value;

/// A change to the value of one key.
#[derive(Clone, Copy)]
pub enum Operation<'a> {
    /// Sets the key, adding it if needed.
    Set(&'a Value),
    /// Removes the key.
    Remove,
    /// Appends an item to the list.
    Push(&'a Value),
    /// Removes the item at this index from the list.
    RemoveAt(usize),
}

/// A file format whose text can be edited without losing comments or layout.
pub trait Format {
    /// Parses `text` into a JSON object.
    fn read(&self, text: &str) -> Result<Value>;
    /// Returns `text` after an operation on `key`, in the table at the path `parents`.
    fn edit(
        &self,
        text: &str,
        parents: &[String],
        key: &str,
        operation: Operation,
    ) -> Result<String>;
}
