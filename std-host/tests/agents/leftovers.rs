//! What a delegate's shell leaves running ends with that delegate.

use std::fs;

use serde_json::json;

use crate::agent::Agent;
use crate::dialect::Program;
use crate::kit::{eventually, is_alive, until};
use crate::stage::Stage;

/// Starts one server with `nohup`, one with `setsid` and one with no variables, and notes their ids.
const SCRIPT: &str = r#"
serve='echo $$ >>"$0"; exec sleep 600'
nohup sh -c "$serve" "$1" >/dev/null 2>&1 &
setsid sh -c "$serve" "$1" >/dev/null 2>&1 &
(setsid env -i HOME="$HOME" sh -c "$serve" "$1" >/dev/null 2>&1 &)
until [ "$(cat "$1" 2>/dev/null | wc -l)" = 3 ]; do sleep 0.1; done
"#;

/// The delegate's servers end when its work is accepted, and its asker's go on.
pub fn servers(stage: &Stage, program: Program) {
    let mut web = stage.run(program, "web");
    web.is_told("start the servers, and have a delegate start its own");
    let askers = starts_servers(stage, &mut web);
    let (mut worker, _) = web.delegates(json!({}));
    let delegates = starts_servers(stage, &mut worker);

    web.accepts(worker);
    until("the delegate's servers to end", || !delegates.iter().copied().any(is_alive));
    assert!(askers.into_iter().all(is_alive));
}

/// Gives the ids of the servers that outlive the command. An agent may end some of them itself.
fn starts_servers(stage: &Stage, agent: &mut Agent) -> Vec<u32> {
    let (script, list) = (stage.sandbox.write("serve", SCRIPT), stage.sandbox.path(&agent.id));
    agent.wants_to_run(&format!("sh {} {}", script.display(), list.display()));
    agent.is("dialog");
    agent.answers("1. Yes", "Enter");
    agent.has_run_it();
    let list = eventually("the servers", || fs::read_to_string(&list).ok());
    let pids = list.lines().map(|line| line.parse().unwrap());
    let servers: Vec<_> = pids.filter(|&pid| is_alive(pid)).collect();
    assert!(servers.len() >= 2, "of {list:?}, only {servers:?} outlived the command");
    servers
}
