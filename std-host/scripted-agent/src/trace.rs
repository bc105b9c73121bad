//! Prints each tool call and its result in the agent's pane, for anyone who is watching.

use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};
use serde_json::Value;

const DIM: Style = Style::new().dimmed();
const TOOL: Style = AnsiColor::Green.on_default().bold();
const SENDER: Style = AnsiColor::Cyan.on_default();
/// The most lines printed for one call or result.
const MAX_LINES: usize = 6;
/// The most characters printed of one text.
const MAX_CHARS: usize = 300;

pub fn sent(line: &str) {
    let request: Value = serde_json::from_str(line).unwrap_or_default();
    let (Some(method), Some(tool)) =
        (request["method"].as_str(), request["params"]["name"].as_str())
    else {
        return print_lines([format!("> {}", sanitize(line))]);
    };
    print_lines([format!("\n{DIM}> {}{DIM:#} {TOOL}{}{TOOL:#}", sanitize(method), sanitize(tool))]);
    print_lines(
        fields(&request["params"]["arguments"]).map(|(key, value)| format!("  {key}: {value}")),
    );
}

pub fn received(response: &Value) {
    let text = response["result"]["content"][0]["text"].as_str().unwrap_or_default();
    let Ok(result) = serde_json::from_str::<Value>(text) else {
        return print_lines([format!("< {}", sanitize(&response.to_string()))]);
    };
    match result["messages"].as_array().filter(|messages| !messages.is_empty()) {
        Some(messages) => print_lines(messages.iter().map(|message| {
            let [from, kind, text] =
                ["from", "kind", "text"].map(|key| display_value(&message[key]));
            format!("{DIM}<{DIM:#} {SENDER}{from}, {kind}:{SENDER:#} {text}")
        })),
        None => {
            print_lines(fields(&result).map(|(key, value)| format!("{DIM}< {key}: {value}{DIM:#}")))
        }
    }
}

/// An object's scalar fields. Arrays and objects are left out, because they would fill the pane.
fn fields(object: &Value) -> impl Iterator<Item = (String, String)> {
    let fields = object.as_object().into_iter().flatten();
    fields
        .filter(|(_, value)| !value.is_array() && !value.is_object())
        .map(|(key, value)| (sanitize(key), display_value(value)))
}

fn display_value(value: &Value) -> String {
    value.as_str().map_or_else(|| sanitize(&value.to_string()), sanitize)
}

fn sanitize(text: &str) -> String {
    text.chars().filter(|c| !c.is_control()).take(MAX_CHARS).collect()
}

fn print_lines(lines: impl IntoIterator<Item = String>) {
    for line in lines.into_iter().take(MAX_LINES) {
        let _ = writeln!(io::stdout(), "{line}");
    }
}
