//! The `status` command, which shows who the caller is, whether messaging is live, and the
//! settings.

use std::time::Duration;

use anyhow::Result;
use recado_core::Call;
use recado_ipc::home::Home;
use recado_ipc::lock;
use recado_text::printable_line;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::terminal::{print_line, role};
use crate::client::{Connection, ConnectionState, LinkId, PendingCall, Refusal, Reply};

/// How long the guest may take to accept the link, or to say that it has no host.
const WELCOME_TIMEOUT: Duration = Duration::from_secs(5);
/// The shorter limit after a `stop`, when no answer is expected.
const STOPPED_WELCOME_TIMEOUT: Duration = Duration::from_millis(100);
/// How long a connected host may take to answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn run(home: &Home, json: bool) -> Result<()> {
    let status = match ask(home).await {
        Ok(reply) if reply.refused => {
            not_live(&serde_json::from_str::<Refusal>(&reply.json)?.message)
        }
        Ok(reply) => reply.read()?,
        Err(_) if home.stop_marker().exists() => {
            not_live("the host was stopped; `recado restart` starts it")
        }
        Err(cause) => not_live(&lock::orphaned_host(home).unwrap_or(cause)),
    };
    print_line(&if json { status.to_string() } else { render(&status) })
}

/// Requests the status once. Unlike other calls, it does not wait for a missing host to return.
async fn ask(home: &Home) -> Result<Reply, String> {
    let advised = |cause: &str| format!("{cause}; run `recado doctor` on the host");
    let silent = |who: &str, limit: Duration| {
        let seconds = limit.as_secs();
        format!(
            "the {who} has not answered within {seconds} s, and may only be busy; try again, or run `recado doctor` on the host"
        )
    };
    let connection = Connection::open(home, role(), LinkId::random());
    let first_attempt = connection.wait_for(|state| match state {
        ConnectionState::Connecting => None,
        ConnectionState::Connected => Some(Ok(())),
        ConnectionState::Disconnected { cause, .. } => Some(Err(advised(cause))),
        ConnectionState::Rejected(refusal) => Some(Err(refusal.to_string())),
    });
    let limit = if home.stop_marker().exists() { STOPPED_WELCOME_TIMEOUT } else { WELCOME_TIMEOUT };
    timeout(limit, first_attempt).await.map_err(|_| silent("guest", limit))??;

    let pending_call = PendingCall::new(connection, CancellationToken::new());
    let answer =
        timeout(ANSWER_TIMEOUT, async { pending_call.queue(Call::Status)?.answer().await }).await;
    let answer = answer.map_err(|_| silent("host", ANSWER_TIMEOUT))?;
    answer.map(|(reply, _no_messages)| reply).map_err(|refusal| refusal.to_string())
}

fn not_live(problem: &str) -> Value {
    json!({
        "session_id": null,
        "name": null,
        "machine": null,
        "live": false,
        "version": env!("CARGO_PKG_VERSION"),
        "settings": {},
        "problems": [problem],
    })
}

fn render(status: &Value) -> String {
    let you = match (&status["session_id"], &status["name"]) {
        (Value::Null, Value::Null) => Value::Null,
        (Value::Null, name) => format!("{} (not in a session)", plain(name)).into(),
        (id, name) => format!("@{} (session {})", plain(name), plain(id)).into(),
    };
    let live = json!(if status["live"] == true { "live" } else { "not live" });
    let mut facts = vec![("messaging", &live), ("you", &you)];
    facts.extend(["machine", "version", "scanner"].map(|key| (key, &status[key])));
    let audit = describe_export(&status["audit"]);
    facts.push(("audit", &audit));
    let hosts: Vec<_> = status["hosts"].as_array().into_iter().flatten().map(host).collect();
    facts.extend(hosts.iter().map(|it| ("host", it)));
    facts.extend(status["problems"].as_array().into_iter().flatten().map(|it| ("problem", it)));
    facts.retain(|(_, value)| !value.is_null());
    let mut lines: Vec<_> =
        facts.iter().map(|(label, value)| format!("{label:<11}{}", plain(value))).collect();

    let settings = status["settings"].as_object().into_iter().flatten();
    let settings: Vec<_> = settings
        .map(|(key, it)| [printable_line(key).into(), plain(&it["value"]), plain(&it["source"])])
        .collect();
    if !settings.is_empty() {
        let rows = [vec![["SETTING", "VALUE", "SOURCE"].map(String::from)], settings].concat();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let [keys, values] = [0, 1].map(|column| width(column).unwrap_or(0));
        lines.push(String::new());
        for [key, value, source] in &rows {
            lines.push(format!("{key:keys$}  {value:values$}  {source}"));
        }
    }
    lines.join("\n")
}

/// Describes another host and its link in one line.
fn host(host: &Value) -> Value {
    let role = if host["mirrored"] == true { "" } else { " (mirrors this one)" };
    let problem = host["problem"].as_str().map(|it| format!("; {it}")).unwrap_or_default();
    format!("{}{role}: {}{problem}", plain(&host["name"]), plain(&host["state"])).into()
}

/// Describes the export of the timeline in one line. Returns null if that is not configured.
fn describe_export(audit: &Value) -> Value {
    let Some(endpoint) = audit["endpoint"].as_str() else { return Value::Null };
    let text = if audit["include_text"] == true { "with" } else { "without" };
    let mut line = format!("{endpoint}, {text} text; rows waiting: {}", audit["waiting"]);
    if audit["rejected"] != 0 {
        line += &format!(", rejected: {}", audit["rejected"]);
    }
    if let Some(error) = audit["error"].as_str() {
        line += &format!("; {error}");
    }
    line.into()
}

/// Formats a JSON value for a person, without quotes.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => "unset".to_owned(),
        Value::String(text) => printable_line(text).into_owned(),
        other => printable_line(&other.to_string()).into_owned(),
    }
}
