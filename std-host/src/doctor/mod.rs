//! What is wrong with this installation, and how to mend it.
//!
//! It is wanted most when the host cannot run, so it starts nothing and waits for nothing long.
//!
//! | module | looks at |
//! |---|---|
//! | `programs` | tmux, git and the agents on the `PATH` |
//! | `versions` | whether an agent is newer than the tested one |
//! | `folder` | the Recado folder |
//! | `store` | whether the store is sound, and has room |
//! | `host` | whether the host runs, and its version and its guests' |
//! | `mirrors` | whether the other hosts are linked |
//! | `sessions` | whether each running session is hooked up |
//! | `audit` | whether the timeline reaches its collector |

mod audit;
mod folder;
mod host;
mod mirrors;
mod programs;
mod sessions;
mod store;
mod versions;

use std::collections::BTreeSet;

use recado_api::{MachineRow, ScannerState};
use recado_config::Settings;
use recado_ipc::home::Home;
use recado_scanner::Progress;
use serde::Serialize;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// It is as it should be.
    Ok,
    /// Recado works, and could work better.
    Advice,
    /// Something does not work, or is not safe.
    Wrong,
}

/// One thing that was looked at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// What it is about, in a word.
    pub check: &'static str,
    pub level: Level,
    /// What was seen.
    pub finding: String,
    /// How to mend it.
    pub fix: Option<String>,
}

impl Finding {
    fn ok(check: &'static str, finding: impl Into<String>) -> Self {
        Self { check, level: Level::Ok, finding: finding.into(), fix: None }
    }

    fn advice(check: &'static str, finding: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { level: Level::Advice, fix: Some(fix.into()), ..Self::ok(check, finding) }
    }

    fn wrong(check: &'static str, finding: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { level: Level::Wrong, ..Self::advice(check, finding, fix) }
    }
}

/// Runs every check.
pub fn examine(home: &Home) -> Vec<Finding> {
    let settings = Settings::load(home);
    let mut findings = vec![programs::tmux(), programs::git(), folder::examine(home)];
    let mut problems = BTreeSet::from_iter(settings.problems.iter().cloned());
    let (mut stage_two, mut is_full) = (None, false);
    match host::HostReport::ask(home) {
        Ok(host) => {
            (stage_two, is_full) = (host.status.scanner.clone(), host.status.full);
            problems.extend(host.status.problems.clone());
            findings.extend(host.examine(home));
            findings.extend(
                host.machines.iter().filter_map(MachineRow::host).filter_map(mirrors::examine),
            );
            findings.extend(host.audit.iter().flat_map(audit::examine));
            findings.extend(
                host.sessions.iter().flat_map(|row| sessions::examine(home, &settings, row)),
            );
        }
        Err(finding) => findings.push(finding),
    }
    findings.push(store::examine(home, is_full));
    if problems.is_empty() {
        findings.push(Finding::ok("settings", "they have no mistake"));
    }
    let fix = "correct that and save the file; until then the last good settings apply";
    findings.extend(problems.into_iter().map(|problem| Finding::wrong("settings", problem, fix)));
    findings.extend(programs::agents(home, &settings));
    findings.extend(versions::examine(&settings));
    findings.push(screening(home, &settings, stage_two));
    findings
}

/// What a running host says of stage two, or else what a new one would find.
fn screening(home: &Home, settings: &Settings, hosts: Option<ScannerState>) -> Finding {
    if hosts.is_none() && recado_scanner::must_fetch(home, &settings.scanner) {
        let finding = format!("{} is not fetched yet", settings.scanner.model);
        return Finding::advice("screening", finding, "`recado scanner install` fetches it");
    }
    match hosts
        .unwrap_or_else(|| recado_scanner::open(home, &settings.scanner, Progress::Hidden).state)
    {
        ScannerState::Absent(why) => Finding::advice(
            "screening",
            format!("stage one runs alone, since {why}"),
            "`recado scanner install` adds stage two, which catches more",
        ),
        ScannerState::Broken(cause) => Finding::wrong(
            "screening",
            format!("no message is relayed: {cause}"),
            "mend that, and run `recado scanner install`",
        ),
        state => Finding::ok("screening", format!("it runs {state}")),
    }
}
