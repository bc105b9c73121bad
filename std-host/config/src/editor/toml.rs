//! TOML settings.

use anyhow::{Context, Result};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::format::{Format, Operation};

pub struct Toml;

impl Format for Toml {
    fn read(&self, text: &str) -> Result<Value> {
        Ok(serde_json::to_value(text.parse::<toml::Table>()?)?)
    }

    fn edit(
        &self,
        text: &str,
        parents: &[String],
        key: &str,
        operation: Operation,
    ) -> Result<String> {
        let mut document: DocumentMut = text.parse()?;
        let top: &mut dyn TableLike = document.as_table_mut();
        (parents.iter().try_fold(top, |table, key| table.get_mut(key)?.as_table_like_mut()))
            .and_then(|table| apply(table, key, operation))
            .with_context(|| format!("the value of `{key}` cannot be written in TOML"))?;
        Ok(document.to_string())
    }
}

fn apply(table: &mut dyn TableLike, key: &str, operation: Operation) -> Option<()> {
    match (operation, table.get_mut(key)) {
        (Operation::Set(value), Some(Item::Value(old))) => {
            let comments = old.decor().clone();
            *old = inline(value)?;
            *old.decor_mut() = comments;
        }
        (Operation::Set(value), _) => drop(table.insert(key, item(value)?)),
        (Operation::Remove, _) => drop(table.remove(key)),
        (Operation::Push(value), Some(Item::ArrayOfTables(list))) => list.push(section(value)?),
        (Operation::Push(value), list) => list?.as_array_mut()?.push(inline(value)?),
        (Operation::RemoveAt(index), Some(Item::ArrayOfTables(list))) => _ = list.remove(index),
        (Operation::RemoveAt(index), list) => drop(list?.as_array_mut()?.remove(index)),
    }
    Some(())
}

/// Converts a value, giving tables headers so that the operator can add subtables later. An inline
/// table could not be extended.
fn item(value: &Value) -> Option<Item> {
    Some(match value {
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| Some((key, item(value)?)));
            let mut table: Table = fields.collect::<Option<_>>()?;
            table.set_implicit(!table.is_empty());
            Item::Table(table)
        }
        Value::Array(items) if items.first().is_some_and(Value::is_object) => {
            Item::ArrayOfTables(items.iter().map(section).collect::<Option<_>>()?)
        }
        _ => Item::Value(inline(value)?),
    })
}

fn section(value: &Value) -> Option<Table> {
    Some(inline(value)?.as_inline_table()?.clone().into_table())
}

fn inline(value: &Value) -> Option<toml_edit::Value> {
    toml::Value::try_from(value).ok()?.to_string().parse().ok()
}
