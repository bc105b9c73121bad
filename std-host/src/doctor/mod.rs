//! The checks of `recado doctor`: what is wrong with this installation, and how to fix it.
//!
//! They matter most when the host cannot run, so they never start it, and every wait has a timeout.
//!
//! | module | checks |
//! |---|---|
//! | `programs` | tmux, git and the agents on the `PATH` |
//! | `versions` | whether an agent is newer than the tested version |
//! | `folder` | the Recado folder |
//! | `store` | the store's integrity and disk space |
//! | `host` | whether the host runs, and its version and its guests' |
//! | `mirrors` | whether the other hosts are linked |
//! | `sessions` | each running session's shim and hooks |
//! | `audit` | whether the timeline reaches its collector |
//! | `screening` | whether stage two of screening can run |

mod audit;
mod finding;
mod folder;
mod host;
mod mirrors;
mod programs;
mod screening;
mod sessions;
mod store;
mod versions;

use std::collections::BTreeSet;

use recado_api::MachineRow;
use recado_config::Settings;
use recado_ipc::home::Home;

pub use self::finding::{Finding, Level};

/// Runs every check.
pub fn run_checks(home: &Home) -> Vec<Finding> {
    let settings = Settings::load(home);
    let mut findings = vec![programs::tmux(), programs::git(), folder::check(home)];
    let mut problems = BTreeSet::from_iter(settings.problems.iter().cloned());
    let (mut stage_two, mut is_full) = (None, false);
    match host::HostReport::query(home) {
        Ok(host) => {
            (stage_two, is_full) = (host.status.scanner.clone(), host.status.full);
            problems.extend(host.status.problems.clone());
            findings.extend(host.check(home));
            findings.extend(
                host.machines.iter().filter_map(MachineRow::host).filter_map(mirrors::check),
            );
            findings.extend(host.audit.iter().flat_map(audit::check));
            findings
                .extend(host.sessions.iter().flat_map(|row| sessions::check(home, &settings, row)));
        }
        Err(finding) => findings.push(finding),
    }
    findings.push(store::check(home, is_full));
    if problems.is_empty() {
        findings.push(Finding::ok("settings", "they have no mistake"));
    }
    let fix = "correct that and save the file; until then the last good settings apply";
    findings.extend(problems.into_iter().map(|problem| Finding::wrong("settings", problem, fix)));
    findings.extend(programs::agents(home, &settings));
    findings.extend(versions::check(&settings));
    findings.push(screening::check(home, &settings, stage_two));
    findings
}
