//! `status`: who am I, is messaging live, and which settings apply?

use std::time::Duration;

use anyhow::Result;
use recado_core::Call;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{role, say};
use crate::connection::{Connection, Errand, LinkId, Refusal, Reply, State};
use crate::home::Home;
use crate::{lock, printable_line};

/// How long the guest may take to welcome the link, or to say that it has no host.
const WELCOME: Duration = Duration::from_secs(5);
/// The same after a `stop`, when silence is to be expected.
const WELCOME_IF_STOPPED: Duration = Duration::from_millis(100);
/// How long a host that is there may take to answer.
const ANSWER: Duration = Duration::from_secs(5);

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
    say(&if json { status.to_string() } else { render(&status) })
}

/// Asks once. Where a call would wait for the host to come back, this says that it is away.
async fn ask(home: &Home) -> Result<Reply, String> {
    let advised = |cause: &str| format!("{cause}; run `recado doctor` on the host");
    let silent = |who: &str, patience: Duration| {
        let seconds = patience.as_secs();
        format!(
            "the {who} has not answered within {seconds} s, and may only be busy; try again, or run `recado doctor` on the host"
        )
    };
    let connection = Connection::open(home, role(), LinkId::random());
    let first_attempt = connection.until(|state| match state {
        State::Dialling => None,
        State::Live => Some(Ok(())),
        State::Away { cause, .. } => Some(Err(advised(cause))),
        State::Rejected(refusal) => Some(Err(refusal.to_string())),
    });
    let patience = if home.stop_marker().exists() { WELCOME_IF_STOPPED } else { WELCOME };
    timeout(patience, first_attempt).await.map_err(|_| silent("guest", patience))??;

    let errand = Errand::new(connection, CancellationToken::new());
    let answer = timeout(ANSWER, async { errand.queue(Call::Status)?.answer().await }).await;
    let answer = answer.map_err(|_| silent("host", ANSWER))?;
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
    let audit = forwarding(&status["audit"]);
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

/// Another host and its link, on one line.
fn host(host: &Value) -> Value {
    let role = if host["mirrored"] == true { "" } else { " (mirrors this one)" };
    let problem = host["problem"].as_str().map(|it| format!("; {it}")).unwrap_or_default();
    format!("{}{role}: {}{problem}", plain(&host["name"]), plain(&host["state"])).into()
}

/// How the timeline's forwarding goes, on one line; null if it is not set up.
fn forwarding(audit: &Value) -> Value {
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

/// A value as a person would write it.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => "unset".to_owned(),
        Value::String(text) => printable_line(text).into_owned(),
        other => printable_line(&other.to_string()).into_owned(),
    }
}
