//! Starting, showing, listing and changing sessions.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use anyhow::{Context, Result, bail, ensure};
use recado_core::limits::RECONNECT;
use recado_shim::guest;
use recado_shim::home::Home;
use serde_json::{Value, json};

use super::arguments;
use super::host::STEP;
use super::output::{Output, address, plain, rows};
use super::table::{Column, table};
use crate::hosts::without_forwarding;
use crate::operator::{self, Client, Command, Resume, Run, Shell};
use crate::settings::LOCAL;

pub fn run(host: &mut Client, home: &Home, typed: arguments::Run, out: Output) -> Result<()> {
    let arguments::Run { agent, name, title, dir, machine, prompt, detach, args } = typed;
    let env = Vec::new();
    let run =
        Run { agent, nickname: name, title, folder: dir, machine, prompt, args, env }.placed()?;
    let is_local = run.is_local();
    let session = host.call(&Command::Run(run))?;
    out.result(&session, |it| {
        let (name, folder) = (address(it), plain(&it["folder"]));
        format!("Started {name} in {folder}. `recado attach {name}` shows it.")
    })?;
    if detach || out.json || !at_terminal() || (!is_local && window_on(host, &session).is_err()) {
        return Ok(());
    }
    show(host, home, session)
}

pub fn at_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Attaches to `session`, or without one to a session that needs the operator. With `--json` it
/// gives that session's row instead.
pub fn attach(host: &mut Client, home: &Home, session: Option<String>, out: Output) -> Result<()> {
    let session = match session {
        Some(session) => host.call(&Command::Session { session })?,
        None => {
            let all = host.call(&Command::Sessions { all: false })?;
            let mut own = rows(&all).iter().filter(|row| row["host"].is_null());
            let needy = own.find(|row| !row["needs_you"].is_null());
            needy.cloned().context("no session needs you; `recado sessions` lists them all")?
        }
    };
    if out.json {
        return out.value(&session);
    }
    let (name, other) = (address(&session), plain(&session["host"]));
    ensure!(other.is_empty(), "{name} is read-only here; run `recado attach` on {other}");
    // Inside Recado's tmux, as from a key binding, there is a client to switch and no terminal.
    ensure!(at_terminal() || env::var_os("TMUX").is_some(), "showing {name} needs a terminal");
    if session["machine"] != LOCAL {
        // Before its machine is started for nothing.
        window_on(host, &session)?;
    }
    if session["state"] == "ended" || session["state"] == "archived" {
        let (session, shell) = (Some(plain(&session["session_id"])), Shell::own());
        host.call(&Command::Resume(Resume {
            session,
            attaching: true,
            shell,
            ..Resume::default()
        }))?;
    }
    show(host, home, session)
}

/// Becomes the tmux client that shows the session, as soon as it has a pane.
fn show(host: &mut Client, home: &Home, session: Value) -> Result<()> {
    let (id, name) = (plain(&session["session_id"]), address(&session));
    if session["machine"] != LOCAL {
        let mut window = window_on(host, &session)?;
        let error = window.exec();
        return Err(error).context(format!("cannot run {}", window.get_program().display()));
    }
    let deadline = Instant::now() + Duration::from(RECONNECT);
    loop {
        let state = host.call(&Command::Session { session: id.clone() })?["state"].take();
        match guest::attach_command(home, id.parse()?) {
            Ok(mut tmux) => return Err(tmux.exec()).context("cannot run tmux"),
            Err(_) if state == "starting" && Instant::now() < deadline => thread::sleep(STEP),
            Err(error) => return Err(error.context(format!("cannot show {name}"))),
        }
    }
}

/// The `attach` command of the machine that a session is on.
fn window_on(host: &mut Client, session: &Value) -> Result<process::Command> {
    let machines = host.call(&Command::Machines)?;
    let row = rows(&machines).iter().find(|row| row["name"] == session["machine"]);
    let [id, name, machine] = ["session_id", "name", "machine"].map(|key| plain(&session[key]));
    let words = row.map_or(&[][..], |row| rows(&row["attach"])).iter().filter_map(Value::as_str);
    let words = words.map(|word| word.replace("{session}", &id).replace("{name}", &name));
    let mut words = without_forwarding(words.collect()).into_iter();
    let Some(program) = words.next() else {
        bail!(
            "@{name} runs on {machine}, which has no `attach` command. Run `recado-shim pane {id}` \
             there, or add one to [machines.{machine}], such as \
             attach = [\"ssh\", \"-a\", \"-t\", \"{machine}\", \"recado-shim\", \"pane\", \"{{session}}\"]"
        );
    };
    let mut command = process::Command::new(program);
    command.args(words);
    Ok(command)
}

pub fn list(host: &mut Client, all: bool, out: Output) -> Result<()> {
    const COLUMNS: &[Column] = &[
        Column::exact("NAME", |row| plain(&row["name"])),
        Column::exact("HOST", |row| plain(&row["host"])),
        Column::exact("AGENT", |row| plain(&row["agent"])),
        Column::exact("STATE", |row| plain(&row["state"])),
        Column::exact("UNREAD", |row| unless(&row["unread"], json!(0))),
        Column::exact("MACHINE", |row| unless(&row["machine"], json!(LOCAL))),
        Column::prose("FOR", |row| plain(&row["parent"])),
        Column::prose("TITLE", |row| plain(&row["title"])),
        Column::prose("FOLDER", |row| match row["host"] {
            Value::Null => from_home(plain(&row["folder"])),
            _ => plain(&row["folder"]),
        }),
    ];
    let none = "No sessions. Start one with `recado run claude` or `recado run codex`.";
    out.list(&host.call(&Command::Sessions { all })?, none, |rows| {
        let remarks: Vec<_> = rows.iter().filter_map(remark).collect();
        let table = table(COLUMNS, &with_parents_named(rows));
        [table, remarks.join("\n")].join("\n\n").trim_end().to_owned()
    })
}

/// The rows, with each `parent` that is among them given by its name in place of its id.
fn with_parents_named(sessions: &[Value]) -> Vec<Value> {
    let names: HashMap<_, _> = sessions.iter().map(|it| (&it["session_id"], address(it))).collect();
    let mut sessions = sessions.to_vec();
    for session in &mut sessions {
        if let Some(name) = names.get(&session["parent"]) {
            session["parent"] = name.as_str().into();
        }
    }
    sessions
}

/// What is too important for a cell that may be cut.
fn remark(session: &Value) -> Option<String> {
    let is_over = session["state"] == "ended" || session["state"] == "archived";
    if !session["needs_you"].is_null() {
        Some(format!("{} needs you: {}", address(session), plain(&session["needs_you"])))
    } else if session["wakeable"] == false && !is_over {
        Some(format!("{} cannot be woken; it sees messages only when it looks", address(session)))
    } else {
        None
    }
}

/// A field, or nothing if it has its usual value.
fn unless(field: &Value, usual: Value) -> String {
    if *field == usual { String::new() } else { plain(field) }
}

fn from_home(folder: String) -> String {
    match env::home_dir().and_then(|home| Path::new(&folder).strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()).trim_end_matches('/').to_owned(),
        None => folder,
    }
}

pub fn name(
    host: &mut Client,
    session: String,
    nickname: Option<String>,
    out: Output,
) -> Result<()> {
    let session = host.call(&Command::Name { session, nickname })?;
    out.result(&session, |it| format!("Session {} is {}.", plain(&it["session_id"]), address(it)))
}

pub fn resume(host: &mut Client, typed: arguments::Resume, out: Output) -> Result<()> {
    let arguments::Resume { session, outdated, dir, new_credentials, .. } = typed;
    let none = match outdated {
        true => "No session runs an older Recado's shim.",
        false => "No session was lost. `recado resume NAME` resumes one that has ended.",
    };
    let before = session.clone().map(|session| host.call(&Command::Session { session }));
    let before = before.transpose()?.unwrap_or_default();
    // Only a session that runs is said to have a shim, or to lack one.
    let ran = !before["shim"].is_null();
    ensure!(!ran || dir.is_none(), "{} is running; exit its agent first", address(&before));
    let folder = match dir {
        Some(typed) if before["machine"] == LOCAL => Some(operator::folder(&typed)?),
        elsewhere => elsewhere,
    };
    let shell = Shell { new_credentials, ..Shell::own() };
    let resume = Resume { session, outdated, folder, attaching: ran, shell };
    out.list(&host.call(&Command::Resume(resume))?, none, |rows| {
        let names = rows.iter().map(address).collect::<Vec<_>>().join(", ");
        if ran { format!("{names} is running already.") } else { format!("Resumed {names}.") }
    })
}

pub fn restore(host: &mut Client, session: String, out: Output) -> Result<()> {
    out.result(&host.call(&Command::Restore { session })?, |it| {
        format!("Restored {0}. A message, or `recado attach {0}`, resumes it.", address(it))
    })
}

/// Sets a key, and shows every setting with its source, since another scope may overrule it.
pub fn set(
    host: &mut Client,
    session: String,
    key: String,
    value: String,
    out: Output,
) -> Result<()> {
    const COLUMNS: &[Column] = &[
        Column::exact("SETTING", |row| plain(&row[0])),
        Column::exact("VALUE", |row| match &row[1]["value"] {
            Value::Null => "unset".to_owned(),
            value => plain(value),
        }),
        Column::exact("SOURCE", |row| plain(&row[1]["source"])),
    ];
    out.result(&host.call(&Command::Set { session, key, value })?, |result| {
        let settings = result["settings"].as_object().into_iter().flatten();
        table(COLUMNS, &settings.map(|setting| json!(setting)).collect::<Vec<_>>())
    })
}
