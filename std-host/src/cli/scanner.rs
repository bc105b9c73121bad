//! `scanner install`: gets what stage two of screening needs.

use std::{process, thread};

use anyhow::{Result, bail};
use recado_shim::home::Home;
use serde_json::json;

use super::arguments::ScannerAction;
use super::host::STEP;
use super::output::{Output, warn};
use crate::daemon;
use crate::operator::{Client, Command, guard};
use crate::scanner::{self, Progress, State, Wheel};
use crate::settings::{Runtime, Settings};

pub fn run(action: ScannerAction, home: &Home, out: Output) -> Result<()> {
    let ScannerAction::Install { from, sha256 } = action;
    scanner::forbid_telemetry()?;
    guard(home, process::id())?;
    let settings = Settings::load(home);
    settings.problems.iter().for_each(|problem| warn(problem));
    // A runtime that the settings name would be used anyway, so only the model may be missing.
    let wanted = from.is_some() || !matches!(settings.scanner.runtime, Runtime::At(_));
    let install = || scanner::install(home, &Wheel { from, sha256 }, Progress::Shown);
    let runtime = wanted.then(install).transpose()?;

    let own = scanner::open(home, &settings.scanner, Progress::Shown).state;
    let hosts = tell_host(home)?;
    let state = hosts.filter(|_| own.problem().is_none()).unwrap_or(own);
    if let Some(problem) = state.problem() {
        bail!(problem);
    }
    out.result(&json!({ "runtime": runtime, "scanner": state.to_string() }), |_| {
        format!("Screening runs {state}.")
    })
}

/// Has a host that runs take up what is there now, and gives its state after that.
fn tell_host(home: &Home) -> Result<Option<State>> {
    if daemon::connect_if_running(home)?.is_none() {
        return Ok(None);
    }
    let mut host = Client::connect(home)?;
    let mut command = Command::ReloadScanner;
    loop {
        match serde_json::from_value(host.call(&command)?["scanner"].take())? {
            State::Loading => thread::sleep(STEP),
            state => return Ok(Some(state)),
        }
        command = Command::Ping;
    }
}
