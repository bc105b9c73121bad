//! The hosts that this one mirrors: whether each is linked.

use serde_json::Value;

use super::Finding;

/// Looks at a row of `recado machines`. A host that mirrors this one comes and goes as it likes.
pub fn examine(row: &Value) -> Option<Finding> {
    let name = row["name"].as_str().filter(|_| row["mirrored"] == true)?;
    Some(match row["problem"].as_str() {
        _ if row["state"] == "connected" => Finding::ok("hosts", format!("{name} is linked")),
        Some(problem) => Finding::wrong(
            "hosts",
            format!("{name}: {problem}"),
            "mend that; it is dialled again within 30 s, and messages to it queue meanwhile",
        ),
        None => Finding::advice("hosts", format!("{name} is being dialled"), "look again shortly"),
    })
}
