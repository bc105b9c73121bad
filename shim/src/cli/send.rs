//! The `send` command, which sends one message from a person, a script or an agent's shell.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use recado_core::limits::{FILES, FRAME_BYTES};
use recado_core::{Address, Call, Code};
use recado_ipc::home::Home;
use recado_text::printable_line;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::progress;
use super::terminal::{print_line, role};
use crate::client::{Connection, LinkId, PendingCall, Refusal, Reply};
use crate::hash::stable_hash;

/// The arguments of `send`.
#[derive(Clone, Debug, Args)]
pub struct SendArgs {
    /// A session's name or id, or several with commas between them; `:all`, `:project` or
    /// `:delegates`; or `.` for the session that this command runs under
    pub to: String,
    /// The message; `-` reads it from standard input
    #[arg(allow_hyphen_values = true)]
    pub text: OsString,
    /// A file or folder to attach; may be repeated
    #[arg(long = "file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Make a retry safe: of all sends to TO with this key, only the first is applied
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub key: Option<String>,
    /// Get a note when the recipient has read the message and next goes idle
    #[arg(long)]
    pub notify_when_idle: bool,
    /// Reach a working agent at its next tool call; your own messages always do
    #[arg(long)]
    pub urgent: bool,
}

/// The fields of the host's result that are shown to a person.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Sent {
    /// For a group send, the result for each recipient.
    results: Option<Vec<Sent>>,
    to: String,
    status: String,
    error: String,
    message: String,
    message_id: String,
    sending: bool,
    link: String,
    secret: String,
    left_out: Vec<String>,
    more_left_out: u32,
}

pub async fn run(home: &Home, args: SendArgs, json: bool) -> Result<()> {
    let reply = match send(home, &args).await {
        Ok(reply) => reply,
        Err(refusal) => {
            if json {
                print_line(&refusal.json())?;
            }
            return Err(refusal.into());
        }
    };
    if json {
        print_line(&reply.json)?;
    }
    let sent: Sent = reply.read()?;
    if !json {
        describe(&args.to, &sent).iter().try_for_each(|line| print_line(&printable_line(line)))?;
    }
    let results = sent.results.unwrap_or_default();
    let refused = results.iter().filter(|it| !it.error.is_empty()).count();
    ensure!(refused == 0, "{refused} of {} messages were not sent", results.len());
    Ok(())
}

/// A line for each recipient, and one for what was left out.
fn describe(to: &str, sent: &Sent) -> Vec<String> {
    let mut lines = match (&sent.results, Address::new(to).as_str()) {
        (Some(results), _) if results.is_empty() => vec!["Nobody is in that group.".to_owned()],
        (Some(results), _) => results.iter().map(|it| outcome(&it.to, it, &sent.secret)).collect(),
        (None, ".") => vec![outcome("this session", sent, &sent.secret)],
        (None, name) => vec![outcome(&format!("@{name}"), sent, &sent.secret)],
    };
    if !sent.left_out.is_empty() {
        let more = match sent.more_left_out {
            0 => String::new(),
            more => format!(", and {more} more"),
        };
        lines.push(format!(
            "Left out, as secrets or as links out of their folder: {}{more}. To send one, give it with --file.",
            sent.left_out.join(", ")
        ));
    }
    lines
}

fn outcome(to: &str, sent: &Sent, secret: &str) -> String {
    let Sent { message_id, error, message, .. } = sent;
    let held = sent.status == "held";
    if !error.is_empty() {
        format!("Nothing was sent to {to}: {}.", if message.is_empty() { error } else { message })
    } else if held && !secret.is_empty() {
        format!(
            "Message {message_id} to {to} is held until the operator approves it, for a secret: {secret}."
        )
    } else if held {
        format!("Message {message_id} to {to} is held until the operator approves it.")
    } else if sent.sending {
        format!("Message {message_id} to {to} is still being sent.")
    } else if sent.link == "down" {
        format!("Message {message_id} is queued for {to}, until the link to its host is back.")
    } else {
        format!("Message {message_id} is queued for {to}.")
    }
}

async fn send(home: &Home, args: &SendArgs) -> Result<Reply, Refusal> {
    let text = text(&args.text)?;
    if args.files.len() > FILES {
        let message = format!("a message takes at most {FILES} files; send their folder instead");
        return Err(Refusal::new(Code::TooLarge, message));
    }
    let files = args.files.iter().map(|file| absolute(file)).collect::<Result<Vec<_>, _>>()?;
    let call = Call::SendMessage {
        to: &args.to,
        text: &text,
        files: files.iter().map(String::as_str).collect(),
        notify_when_idle: args.notify_when_idle,
        urgent: args.urgent,
    };
    let id = args.key.as_deref().map_or_else(LinkId::random, |key| link_id_for_key(key, &args.to));
    let connection = Connection::open(home, role(), id);
    let queued = PendingCall::new(connection, CancellationToken::new()).queue(call)?;
    let (reply, _no_messages) = match files.is_empty() {
        true => queued.answer().await?,
        false => queued.answer_before(progress::follow(connection.progress())).await?,
    };
    Ok(reply)
}

fn text(argument: &OsString) -> Result<String, Refusal> {
    let mut bytes = Vec::new();
    if argument == "-" {
        io::stdin().take(FRAME_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| {
            Refusal::new(Code::Invalid, format!("cannot read standard input: {error}"))
        })?;
    } else {
        bytes.extend(argument.as_encoded_bytes());
    }
    if bytes.len() > FRAME_BYTES {
        return Err(Refusal::too_large(format_args!("the text is over {FRAME_BYTES} bytes")));
    }
    String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        let message = format!("the text is not UTF-8 at byte {at}; convert it, or use --file");
        Refusal::new(Code::Invalid, message)
    })
}

/// Makes a path absolute, because the host would resolve a relative one against the session's
/// folder and not this process's.
fn absolute(file: &Path) -> Result<String, Refusal> {
    let invalid = |cause: &str| {
        Refusal::new(Code::Invalid, format!("cannot send {}: {cause}", file.display()))
    };
    // The guest expands a `~` that the shell did not.
    let path = if file.starts_with("~") { Ok(file.to_owned()) } else { path::absolute(file) };
    let path = path.map_err(|error| invalid(&error.to_string()))?;
    path.into_os_string().into_string().map_err(|_| invalid("its path is not UTF-8; rename it"))
}

/// Derives the link id from an idempotency key. The same key and address give the same call id,
/// which the host applies only once.
fn link_id_for_key(key: &str, to: &str) -> LinkId {
    LinkId::Reused(stable_hash(format!("{key}\0{}", Address::new(to).as_str().to_lowercase())))
}
