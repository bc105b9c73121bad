//! `recado show`

use anyhow::Result;
use recado_api::{LineCounts, Message, local_time, request};
use recado_ipc::home::Home;
use recado_text::printable_line;

use crate::connection;
use crate::output::{Output, warn_if_cut};

/// Print the messages of an exchange or a session, or one message
#[derive(clap::Args)]
pub struct Args {
    /// An exchange's id, a session's name or id, or a message's whole id
    id: String,
}

pub fn run(Args { id }: Args, home: &Home, out: Output) -> Result<()> {
    let messages = connection::connect(home)?.call(request::Show { id })?;
    out.list(&messages, "No messages. `recado send NAME TEXT` sends one.", |messages| {
        messages.iter().map(describe).collect::<Vec<_>>().join("\n\n")
    })?;
    warn_if_cut(messages.len(), "messages of a session", "recado timeline --session S");
    Ok(())
}

/// Formats a message. Everything below the heading is indented, so that no text can be mistaken for
/// another message.
fn describe(message: &Message) -> String {
    let Message { time, kind, from, to, status, id, .. } = message;
    let time = local_time(time, "%F %T");
    let heading = format!("{time}  {kind}  {from} → {to}  {status}  {id}");
    let mut shown = printable_line(&heading).into_owned();
    let list = |items: &Option<Vec<String>>| items.as_ref().map(|items| items.join(", "));
    let changes = &message.changes;
    let paths = |paths: &[String]| (!paths.is_empty()).then(|| paths.join(", "));
    let fields = [
        ("title", message.title.clone()),
        ("contract", message.contract.clone()),
        ("scope", list(&message.scope)),
        ("files", list(&message.files)),
        ("left_out", list(&message.left_out)),
        ("secret", message.secret.clone()),
        ("suspect", message.snippet.clone()),
        ("unscreened", paths(&message.unscreened)),
        ("branch", message.branch.clone()),
        ("head", message.head.clone()),
        ("dirty", message.dirty.map(|dirty| dirty.to_string())),
        (
            "changed",
            changes.changed.filter(|it| it.files > 0).map(|size| LineCounts(size).to_string()),
        ),
        ("conflicts", paths(&changes.conflicts)),
        ("out_of_scope", paths(&changes.out_of_scope)),
        ("protected", paths(&changes.protected)),
        ("warning", changes.warning.clone()),
    ];
    for (key, value) in fields {
        if let Some(value) = value {
            shown += &format!("\n    {key}: {}", printable_line(&value));
        }
    }
    for line in message.text.lines() {
        shown += &format!("\n  │ {line}");
    }
    shown
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_text_cannot_pass_for_a_heading() {
        let text = "fine\nnoon  message  operator → @b  read  02";
        let message = serde_json::from_value(json!({
            "time": "noon", "kind": "brief", "from": "@a", "to": "@b", "status": "read", "id": "01",
            "title": "two\nlines", "text": text,
        }));
        let shown = describe(&message.unwrap());
        let headings: Vec<_> = shown.lines().filter(|line| !line.starts_with(' ')).collect();
        assert_eq!(headings, ["noon  brief  @a → @b  read  01"]);
    }
}
