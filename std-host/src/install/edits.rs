//! Merges settings into a document, reverts such a merge, and lists the differences.
//!
//! Tables are merged, lists gain the items that they lack, and any other value is replaced.

use anyhow::{Result, bail};
use recado_config::editor::{Document, Operation};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The value of this key belongs to Recado, and is replaced or removed whole: half of an MCP
/// server's entry would break the agent.
const OWN_KEY: &str = "recado";

/// One change that a merge made, at the path `keys`. Receipts store these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    keys: Vec<String>,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "did")]
enum Kind {
    /// Created a table or a list. The user may add to it later, so it is removed only when empty.
    Make,
    Set {
        value: Value,
        replaced: Option<Value>,
    },
    Push {
        value: Value,
    },
}

impl Edit {
    /// Whether `settings` still has this change.
    pub fn is_applied(&self, settings: &Value) -> bool {
        value_at(settings, &self.keys).is_some_and(|present| match &self.kind {
            Kind::Make => true,
            Kind::Set { value, .. } => includes(present, value),
            Kind::Push { value } => items(present).contains(value),
        })
    }
}

/// Merges each of `tables` into the document, and returns the edits that this made.
pub fn merge(document: &mut Document, tables: &[Value]) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    tables.iter().try_for_each(|table| merge_at(document, &[], table, &mut edits))?;
    Ok(edits)
}

fn merge_at(
    document: &mut Document,
    keys: &[String],
    wanted: &Value,
    edits: &mut Vec<Edit>,
) -> Result<()> {
    match (value_at(document.value(), keys).cloned(), wanted) {
        (Some(present), _) if present == *wanted => {}
        (present, _) if present.is_none() || is_atomic(keys, wanted) => {
            document.edit(keys, Operation::Set(wanted))?;
            record(keys, wanted, present, edits);
        }
        (Some(Value::Object(_)), Value::Object(fields)) => {
            for (key, value) in fields {
                merge_at(document, &child_path(keys, key), value, edits)?;
            }
        }
        (Some(Value::Array(present)), Value::Array(wanted)) => {
            for value in wanted.iter().filter(|value| !present.contains(value)) {
                document.edit(keys, Operation::Push(value))?;
                edits.push(Edit { keys: keys.into(), kind: Kind::Push { value: value.clone() } });
            }
        }
        (_, Value::Array(_)) => bail!("`{}` is not a list", keys.join(".")),
        _ => bail!("`{}` is not a table", keys.join(".")),
    }
    Ok(())
}

/// Records a newly set value as one edit for each part, so that the parts can be reverted
/// separately.
fn record(keys: &[String], value: &Value, replaced: Option<Value>, edits: &mut Vec<Edit>) {
    let edit = |kind| Edit { keys: keys.into(), kind };
    if is_atomic(keys, value) {
        return edits.push(edit(Kind::Set { value: value.clone(), replaced }));
    }
    edits.push(edit(Kind::Make));
    edits.extend(items(value).iter().map(|item| edit(Kind::Push { value: item.clone() })));
    for (key, value) in fields(value) {
        record(&child_path(keys, key), value, None, edits);
    }
}

/// Undoes those of `edits` that nobody has overridden since.
pub fn revert(document: &mut Document, edits: &[Edit]) -> Result<()> {
    for Edit { keys, kind } in edits.iter().rev() {
        let Some(present) = value_at(document.value(), keys) else { continue };
        let undo = match kind {
            Kind::Make => is_empty(present).then_some(Operation::Remove),
            Kind::Set { value, replaced } => (present == value || is_own(keys))
                .then(|| replaced.as_ref().map_or(Operation::Remove, Operation::Set)),
            Kind::Push { value } => {
                items(present).iter().rposition(|item| item == value).map(Operation::RemoveAt)
            }
        };
        undo.map_or(Ok(()), |operation| document.edit(keys, operation))?;
    }
    Ok(())
}

/// Returns a line for each value that was removed or added. Unlike a text diff, this cannot show a
/// secret on a neighbouring line.
pub fn difference(old: &Value, new: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    list_missing('-', &[], old, Some(new), &mut lines);
    list_missing('+', &[], new, Some(old), &mut lines);
    lines
}

/// Adds a line to `out` for each part of `one` that `other` lacks.
fn list_missing(
    sign: char,
    keys: &[String],
    one: &Value,
    other: Option<&Value>,
    out: &mut Vec<String>,
) {
    let line = |value: &Value| format!("{sign} {}: {value}", keys.join("."));
    if other == Some(one) {
        return;
    }
    if is_atomic(keys, one) {
        return out.push(line(one));
    }
    let others = other.map_or(&[][..], items);
    out.extend(items(one).iter().filter(|item| !others.contains(item)).map(line));
    for (key, value) in fields(one) {
        list_missing(sign, &child_path(keys, key), value, other.and_then(|it| it.get(key)), out);
    }
}

/// Whether `whole` equals `part`, ignoring keys that were added to its tables.
fn includes(whole: &Value, part: &Value) -> bool {
    let has = |(key, value)| whole.get(key).is_some_and(|present| includes(present, value));
    if part.is_object() { fields(part).all(has) } else { whole == part }
}

fn is_own(keys: &[String]) -> bool {
    keys.last().is_some_and(|key| key == OWN_KEY)
}

/// Whether a value is replaced as one piece, rather than merged.
fn is_atomic(keys: &[String], value: &Value) -> bool {
    is_own(keys) || !(value.is_object() || value.is_array())
}

fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}

fn value_at<'a>(settings: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter().try_fold(settings, |table, key| table.get(key))
}

fn child_path(keys: &[String], key: &str) -> Vec<String> {
    [keys, &[key.to_owned()]].concat()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
