//! Bad input at every way in, to a Recado whose processes have a cap on memory and on time.

mod commands;
mod settings;
mod sockets;
mod tools;

use std::fs;
use std::ops::Deref;
use std::process::Command;

use serde_json::{Value, json};

use crate::kit::*;

/// 320 MiB of data, of which the host's tables reserve 100; a minute of processor time; and the
/// usual number of descriptors. All that a process starts inherits them.
const CAPS: &str = r#"ulimit -d 327680 && ulimit -t 60 && ulimit -S -n 1024 && exec recado "$@""#;

/// A team under the caps, with two agents.
struct Capped {
    team: Team,
    web: Agent,
    api: Agent,
    /// The host, the guest and the two shims.
    processes: [u32; 4],
}

impl Capped {
    fn new() -> Self {
        let team = Team::new();
        team.configure(&format!("{NO_BRAKES}{}", team.machine("lab").settings("")));
        stdout_of(capped(&team).arg("sessions"));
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
        let [web, api] = [&self.web, &self.api].map(|it| it.portrait().shim_pid);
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

impl Deref for Capped {
    type Target = Team;

    fn deref(&self) -> &Team {
        &self.team
    }
}

/// `recado`, under the caps.
fn capped(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command("sh");
    command.args(["-c", CAPS, "recado"]);
    command
}
