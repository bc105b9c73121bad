//! JSON settings, which may have comments and trailing commas.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};

use super::format::{Format, Operation};

const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct Json;

impl Format for Json {
    fn read(&self, text: &str) -> Result<Value> {
        let Some(root) = CstRootNode::parse(text, &DIALECT)?.value() else { return Ok(json!({})) };
        root.to_serde_value().filter(Value::is_object).context("it is not a JSON object")
    }

    fn edit(
        &self,
        text: &str,
        parents: &[String],
        key: &str,
        operation: Operation,
    ) -> Result<String> {
        let root = CstRootNode::parse(text, &DIALECT)?;
        let edit = || {
            let top = root.object_value_or_set();
            let object = parents.iter().try_fold(top, |it, key| it.object_value(key))?;
            match (operation, object.get(key)) {
                (Operation::Set(value), Some(property)) => {
                    property.set_value(input(value, &object.to_string()));
                }
                (Operation::Set(value), None) => {
                    object.append(key, input(value, &object.to_string()));
                }
                (Operation::Remove, property) => property?.remove(),
                (Operation::Push(value), property) => {
                    let list = property?.array_value()?;
                    list.append(input(value, &list.to_string()));
                }
                (Operation::RemoveAt(index), property) => {
                    property?.array_value()?.elements().into_iter().nth(index)?.remove();
                }
            }
            Some(root.to_string())
        };
        edit().with_context(|| format!("`{key}`, or a key above it, appears twice"))
    }
}

/// Converts `value` for insertion into the object or list whose text is `container`.
fn input(value: &Value, container: &str) -> CstInputValue {
    let is_one_line = !container.contains('\n') && container.len() > "{}".len();
    match value {
        Value::Array(items) if !is_one_line => {
            CstInputValue::Array(items.iter().map(|item| input(item, "")).collect())
        }
        Value::Object(fields) if !is_one_line => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), input(value, ""))).collect(),
        ),
        // `Number` is written verbatim, which keeps an object or list on its container's one line.
        _ => CstInputValue::Number(value.to_string()),
    }
}
