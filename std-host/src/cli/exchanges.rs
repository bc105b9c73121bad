//! Exchanges and their messages, and the operator's say in them.

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use recado_core::limits::TEXT_BYTES;
use serde_json::Value;

use super::output::{Output, plain, rows, warn};
use super::table::{Column, relative, table};
use crate::operator::{Client, Command, LISTED};

pub fn list(host: &mut Client, session: Option<String>, out: Output) -> Result<()> {
    const COLUMNS: &[Column] = &[
        Column::exact("ID", |row| plain(&row["delegation_id"])),
        Column::exact("STATUS", |row| plain(&row["status"])),
        Column::exact("ASKER", |row| plain(&row["asker"])),
        Column::exact("WORKER", |row| plain(&row["worker"])),
        Column::exact("HOST", |row| match row["read_only"] == true {
            true => format!("{} (read-only)", plain(&row["host"])),
            false => plain(&row["host"]),
        }),
        Column::prose("TITLE", |row| plain(&row["title"])),
        Column::prose("BRANCH", |row| plain(&row["branch"])),
    ];
    let none = "No delegations or requests. Tell an agent to delegate something, or to ask @NAME.";
    let exchanges = host.call(&Command::Delegations { session })?;
    out.list(&exchanges, none, |rows| {
        let questions = rows.iter().filter(|row| !row["pending_ask"].is_null()).map(|row| {
            let (ask, worker) = (&row["pending_ask"], plain(&row["worker"]));
            let (question, id) = (plain(&ask["question"]), plain(&ask["ask_id"]));
            let advice = match row["read_only"] == true {
                true => format!("It can be answered only on {}.", plain(&row["host"])),
                false => format!("To answer it yourself: recado answer {id} TEXT"),
            };
            format!("{worker} asks: {question}\n{advice}")
        });
        [table(COLUMNS, rows)].into_iter().chain(questions).collect::<Vec<_>>().join("\n\n")
    })?;
    mention_limit(&exchanges, "finished exchanges", "recado timeline");
    Ok(())
}

pub fn show(host: &mut Client, id: String, out: Output) -> Result<()> {
    let none = "No messages. `recado send NAME TEXT` sends one.";
    let messages = host.call(&Command::Show { id })?;
    out.list(&messages, none, |messages| {
        messages.iter().map(message).collect::<Vec<_>>().join("\n\n")
    })?;
    mention_limit(&messages, "messages of a session", "recado timeline --session S");
    Ok(())
}

/// Says so if a list is long enough to have been cut.
fn mention_limit(list: &Value, what: &str, command: &str) {
    if rows(list).len() >= LISTED as usize {
        warn(&format!("this lists only the latest {LISTED} {what}; `{command}` has the rest"));
    }
}

/// A heading, and the rest indented, so that no text passes for another message.
fn message(message: &Value) -> String {
    let [time, kind, from, to, status, id] =
        ["time", "kind", "from", "to", "status", "id"].map(|key| plain(&message[key]));
    let mut shown = format!("{time}  {kind}  {from} → {to}  {status}  {id}");
    for key in [
        "title",
        "contract",
        "scope",
        "files",
        "left_out",
        "secret",
        "branch",
        "head",
        "dirty",
        "text_file",
    ] {
        if !message[key].is_null() {
            shown += &format!("\n    {key}: {}", plain(&message[key]));
        }
    }
    for line in message["text"].as_str().unwrap_or_default().lines() {
        shown += &format!("\n  │ {line}");
    }
    shown
}

pub fn cancel(host: &mut Client, id: String, reason: Option<String>, out: Output) -> Result<()> {
    out.result(&host.call(&Command::Cancel { id, reason })?, |it| {
        format!("Exchange {} is {}.", plain(&it["delegation_id"]), plain(&it["status"]))
    })
}

pub fn answer(host: &mut Client, ask: String, mut text: String, out: Output) -> Result<()> {
    if text == "-" {
        let mut bytes = Vec::new();
        let read = io::stdin().take(TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.context("cannot read standard input")?;
        ensure!(bytes.len() <= TEXT_BYTES, "an answer has at most {TEXT_BYTES} bytes");
        text = String::from_utf8(bytes).context("the answer is not UTF-8; convert it first")?;
    }
    let sent = host.call(&Command::Answer { ask, text })?;
    out.result(&sent, |it| format!("Answered, in message {}.", plain(&it["message_id"])))
}

pub fn held(host: &mut Client, all: bool, out: Output) -> Result<()> {
    const COLUMNS: &[Column] = &[
        Column::exact("ID", |row| plain(&row["id"])),
        Column::exact("FROM", |row| plain(&row["from"])),
        Column::exact("TO", |row| plain(&row["to"])),
        Column::exact("EXPIRES", |row| match row["status"].as_str() {
            Some(status @ ("expired" | "withheld")) => status.to_owned(),
            _ => relative(&row["expires"]),
        }),
        Column::prose("REASON", |row| plain(&row["reason"])),
        Column::prose("TEXT", |row| plain(&row["preview"])),
    ];
    let others = if all { String::new() } else { undecided(&host.call(&Command::Undecided)?) };
    out.list(&host.call(&Command::Held { all })?, &format!("No message is held.{others}"), |rows| {
        let table = table(COLUMNS, rows);
        format!("{table}\n\nDecide with `recado approve ID` or `recado deny ID`.{others}")
    })
}

/// A line on the messages that only `held --all` lists, if there are any.
fn undecided(counts: &Value) -> String {
    let kinds = ["expired", "withheld"].into_iter().filter(|&kind| counts[kind] != 0);
    match kinds.map(|kind| format!("{} {kind}", counts[kind])).collect::<Vec<_>>().join(" and ") {
        none if none.is_empty() => none,
        some => format!("\nYou can still approve {some}: see `recado held --all`."),
    }
}

pub fn approve(host: &mut Client, id: String, always: bool, out: Output) -> Result<()> {
    out.result(&host.call(&Command::Approve { id, always })?, decided)
}

pub fn deny(host: &mut Client, id: String, out: Output) -> Result<()> {
    out.result(&host.call(&Command::Deny { id })?, decided)
}

fn decided(result: &Value) -> String {
    let id = plain(&result["id"]);
    match result["reason"].as_str() {
        Some(why) => format!("Message {id} is now held for another reason ({why}). Decide again."),
        None => format!("Message {id} is {}.", plain(&result["status"])),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_text_cannot_pass_for_a_heading() {
        let text = "fine\nnoon  message  operator → @b  read  02";
        let shown = message(&json!({
            "time": "noon", "kind": "brief", "from": "@a", "to": "@b", "status": "read", "id": "01",
            "title": "two\nlines", "text": text,
        }));
        let headings: Vec<_> = shown.lines().filter(|line| !line.starts_with(' ')).collect();
        assert_eq!(headings, ["noon  brief  @a → @b  read  01"]);
    }
}
