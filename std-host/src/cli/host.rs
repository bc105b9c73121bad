//! The host itself: reaching, running, stopping and replacing it, and its machines.

use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Result, ensure};
use recado_core::Span;
use recado_core::limits::RECONNECT;
use recado_shim::home::Home;
use serde::Deserialize;
use serde_json::{Value, json};

use super::output::{Output, address, plain, rows, warn};
use super::table::{Column, table};
use crate::daemon::Stopped;
use crate::operator::{Client, Command, guard};
use crate::{console, daemon, scanner};

/// How often to ask for something that is starting.
pub const STEP: Duration = Duration::from_millis(20);
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Connects, and passes on what the operator should know of the host.
pub fn connect(home: &Home) -> Result<Client> {
    let mut host = Client::connect(home)?;
    let state = host.call(&Command::Ping)?;
    if let Some(version) = state["version"].as_str().filter(|&version| version != VERSION) {
        warn(&format!("the host is version {version}, this is {VERSION}; run `recado restart`"));
    }
    rows(&state["problems"]).iter().for_each(|problem| warn(&plain(problem)));
    if let Ok(stage_two) = scanner::State::deserialize(&state["scanner"]) {
        let notice = stage_two.problem().or_else(|| scanner::first_notice(home, &stage_two));
        notice.iter().for_each(|notice| warn(notice));
    }
    Ok(host)
}

pub fn ui(home: &Home, out: Output) -> Result<()> {
    guard(home, process::id())?;
    ensure!(!out.json, "the console has no JSON; `recado sessions --json` lists the sessions");
    ensure!(
        console::at_terminal(),
        "the console needs a terminal; `recado sessions` lists the sessions"
    );
    connect(home)?;
    console::open(home)
}

pub fn serve(home: Home) -> Result<()> {
    scanner::forbid_telemetry()?;
    // A keeper's host is the operator's, whichever command wanted it.
    if !daemon::is_kept(&home) {
        guard(&home, process::id())?;
    }
    daemon::serve(home, crate::serve::run)
}

pub fn stop(home: &Home, all: bool, out: Output) -> Result<()> {
    guard(home, process::id())?;
    if all {
        let stopped = daemon::stop_all(home)?;
        let Stopped { host, guest, tmux, agents } = stopped;
        let result =
            json!({ "stopped": host, "all": true, "guest": guest, "tmux": tmux, "agents": agents });
        return out.result(&result, |_| stopped_words(&stopped, home.store().exists()));
    }
    let ran = daemon::stop_host(home)?;
    let words = match ran {
        true => "The host is stopped. Agents keep running; `recado stop --all` ends them.",
        false => "The host was not running.",
    };
    out.result(&json!({ "stopped": ran, "all": false }), |_| words.to_owned())
}

fn stopped_words(stopped: &Stopped, has_store: bool) -> String {
    let agents = format!("{} agent{}", stopped.agents, if stopped.agents == 1 { "" } else { "s" });
    let parts = [
        (stopped.host, "the host"),
        (stopped.guest, "the guest"),
        (stopped.tmux, "the tmux server"),
        (stopped.agents > 0, &agents),
    ];
    let parts: Vec<_> = parts.into_iter().filter_map(|(ran, name)| ran.then_some(name)).collect();
    let list = match parts.split_last() {
        None => return "Nothing was running.".to_owned(),
        Some((only, [])) => (*only).to_owned(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    };
    let next = match (stopped.agents, has_store) {
        (0, _) => "",
        (_, true) => " `recado resume --all` brings the agents back.",
        (_, false) => " The store is gone, so their sessions cannot be resumed without a backup.",
    };
    format!("Stopped {list}.{next}")
}

pub fn restart(home: &Home, out: Output) -> Result<()> {
    guard(home, process::id())?;
    daemon::stop_host(home)?;
    daemon::stop_guest(home)?;
    let mut host = connect(home)?;
    let mut state = await_guest(&mut host, RECONNECT)?;
    let folder = home.path().display();
    ensure!(state["guest"] != false, "the guest did not start; see guest.log in {folder}");
    let sessions = host.call(&Command::Sessions { all: false })?;
    let outdated = rows(&sessions).iter().filter(|row| row["outdated"] == true);
    state["outdated"] = outdated.map(address).collect();
    out.result(&state, |it| match plain(&it["outdated"]) {
        names if names.is_empty() => format!("The host runs as process {}.", it["pid"]),
        names => format!(
            "The host runs as process {}.\nThese agents still run the older shim, and have no Recado \
             tools until they are restarted: {names}.\n`recado resume --outdated` ends them, and \
             brings each back in its conversation.",
            it["pid"]
        ),
    })
}

/// Gives the local guest this long to connect, and then the host's state.
pub fn await_guest(host: &mut Client, patience: Span) -> Result<Value> {
    let deadline = Instant::now() + Duration::from(patience);
    loop {
        let state = host.call(&Command::Ping)?;
        if state["guest"] != false || Instant::now() >= deadline {
            return Ok(state);
        }
        thread::sleep(STEP);
    }
}

pub fn machines(host: &mut Client, out: Output) -> Result<()> {
    const COLUMNS: &[Column] = &[
        Column::exact("NAME", |row| plain(&row["name"])),
        Column::exact("HOST", |row| match row["mirrored"].as_bool() {
            Some(true) => "mirrored".to_owned(),
            Some(false) => "mirrors this one".to_owned(),
            None => String::new(),
        }),
        Column::exact("STATE", |row| plain(&row["state"])),
        Column::exact("SESSIONS", |row| plain(&row["sessions"])),
        Column::exact("VERSION", |row| plain(&row["version"])),
        Column::prose("LISTEN", |row| plain(&row["listen"])),
        Column::prose("REACH", |row| match row["reach"].as_array() {
            _ if row["host"] == true => String::new(),
            Some(names) if names.is_empty() => "only itself".to_owned(),
            _ if row["reach"].is_null() => "all".to_owned(),
            _ => plain(&row["reach"]),
        }),
    ];
    out.result(&host.call(&Command::Machines)?, |list| {
        let troubled = rows(list).iter().filter(|row| !row["problem"].is_null());
        let problems =
            troubled.map(|row| format!("{}: {}", plain(&row["name"]), plain(&row["problem"])));
        [table(COLUMNS, rows(list))].into_iter().chain(problems).collect::<Vec<_>>().join("\n\n")
    })
}
