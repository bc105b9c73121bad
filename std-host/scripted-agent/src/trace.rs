//! What a puppet shows in its pane, for whoever looks: each call, and its result.

use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};
use serde_json::Value;

const DIM: Style = Style::new().dimmed();
const TOOL: Style = AnsiColor::Green.on_default().bold();
const SPEAKER: Style = AnsiColor::Cyan.on_default();
/// Lines for one call or result, and characters of one text.
const LINES: usize = 6;
const CHARS: usize = 300;

pub fn sent(line: &str) {
    let request: Value = serde_json::from_str(line).unwrap_or_default();
    let (Some(method), Some(tool)) =
        (request["method"].as_str(), request["params"]["name"].as_str())
    else {
        return show([format!("> {}", plain(line))]);
    };
    show([format!("\n{DIM}> {}{DIM:#} {TOOL}{}{TOOL:#}", plain(method), plain(tool))]);
    show(fields(&request["params"]["arguments"]).map(|(key, value)| format!("  {key}: {value}")));
}

pub fn received(response: &Value) {
    let text = response["result"]["content"][0]["text"].as_str().unwrap_or_default();
    let Ok(result) = serde_json::from_str::<Value>(text) else {
        return show([format!("< {}", plain(&response.to_string()))]);
    };
    match result["messages"].as_array().filter(|messages| !messages.is_empty()) {
        Some(messages) => show(messages.iter().map(|message| {
            let [from, kind, text] = ["from", "kind", "text"].map(|key| as_name(&message[key]));
            format!("{DIM}<{DIM:#} {SPEAKER}{from}, {kind}:{SPEAKER:#} {text}")
        })),
        None => show(fields(&result).map(|(key, value)| format!("{DIM}< {key}: {value}{DIM:#}"))),
    }
}

/// Less the lists and tables, which would fill the pane.
fn fields(object: &Value) -> impl Iterator<Item = (String, String)> {
    let fields = object.as_object().into_iter().flatten();
    fields
        .filter(|(_, value)| !value.is_array() && !value.is_object())
        .map(|(key, value)| (plain(key), as_name(value)))
}

fn as_name(value: &Value) -> String {
    value.as_str().map_or_else(|| plain(&value.to_string()), plain)
}

fn plain(text: &str) -> String {
    text.chars().filter(|c| !c.is_control()).take(CHARS).collect()
}

fn show(lines: impl IntoIterator<Item = String>) {
    for line in lines.into_iter().take(LINES) {
        let _ = writeln!(io::stdout(), "{line}");
    }
}
