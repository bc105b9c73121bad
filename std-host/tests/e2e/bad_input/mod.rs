//! Bad input at every entry point, to a Recado that runs under memory and time limits.

mod commands;
mod settings;
mod sockets;
mod tools;

use std::fs;
use std::ops::Deref;
use std::process::Command;

use recado_testkit::*;
use serde_json::{Value, json};

/// Resource limits that all child processes inherit: 320 MiB of data (the host's tables reserve
/// 100), a minute of processor time, and the usual number of descriptors.
const ULIMITS: &str =
    r#"ulimit -d 327680 && ulimit -t 60 && ulimit -S -n 1024 && exec recado "$@""#;

/// A team with two agents, under the resource limits.
struct LimitedTeam {
    team: Team,
    web: Agent,
    api: Agent,
    /// The process ids of the host, the guest and the two shims.
    processes: [u32; 4],
}

impl LimitedTeam {
    fn new() -> Self {
        let team = Team::new();
        team.configure(&format!("{NO_BRAKES}{}", team.machine("lab").settings("")));
        stdout_of(limited_recado(&team).arg("sessions"));
        let [web, api] = team.start_all(["web", "api"]);
        let mut this = Self { team, web, api, processes: [0; 4] };
        this.processes = this.processes_now();
        for pid in this.processes {
            let limits = fs::read_to_string(format!("/proc/{pid}/limits")).unwrap();
            assert!(limits.contains(&(320 << 20).to_string()), "{limits}");
        }
        this
    }

    fn processes_now(&self) -> [u32; 4] {
        let [web, api] = [&self.web, &self.api].map(|it| it.info().shim_pid);
        [self.host_pid(), self.guest_pid(), web, api]
    }

    /// Asserts that no process died, that the store never failed, and that messages still pass.
    #[track_caller]
    fn assert_unharmed(&self) {
        self.api.inbox();
        self.web.send(&self.api.id, "Still there?");
        assert!(self.api.inbox_texts().contains(&"Still there?".to_owned()));
        assert_eq!(self.processes_now(), self.processes);
        for log in ["host.log", "guest.log"] {
            let log = fs::read_to_string(self.home.path().join(log)).unwrap();
            assert!(!log.contains("ERROR") && !log.contains("panicked"), "{log}");
        }
    }
}

impl Deref for LimitedTeam {
    type Target = Team;

    fn deref(&self) -> &Team {
        &self.team
    }
}

/// Builds a `recado` command that runs under the resource limits.
fn limited_recado(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command("sh");
    command.args(["-c", ULIMITS, "recado"]);
    command
}
