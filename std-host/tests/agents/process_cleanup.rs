//! A delegate's background processes are ended with it.

use std::fs;

use recado_testkit::{eventually, is_alive, until};
use serde_json::json;

use crate::agent::Agent;
use crate::fixture::Fixture;
use crate::model_api::Program;

/// Starts one server with `nohup`, one with `setsid` and one with an empty environment, and logs
/// their process ids.
const SCRIPT: &str = r#"
serve='echo $$ >>"$0"; exec sleep 600'
nohup sh -c "$serve" "$1" >/dev/null 2>&1 &
setsid sh -c "$serve" "$1" >/dev/null 2>&1 &
(setsid env -i HOME="$HOME" sh -c "$serve" "$1" >/dev/null 2>&1 &)
until [ "$(cat "$1" 2>/dev/null | wc -l)" = 3 ]; do sleep 0.1; done
"#;

/// The delegate's servers end when its work is accepted, and the asker's keep running.
pub fn servers(fixture: &Fixture, program: Program) {
    let mut web = fixture.run(program, "web");
    web.prompt("start the servers, and have a delegate start its own");
    let askers = start_servers(fixture, &mut web);
    let (mut worker, _) = web.delegate(json!({}));
    let delegates = start_servers(fixture, &mut worker);

    web.accept_delivery(worker);
    until("the delegate's servers to end", || !delegates.iter().copied().any(is_alive));
    assert!(askers.into_iter().all(is_alive));
}

/// Returns the ids of the servers that outlive the command. An agent may kill some of them itself.
fn start_servers(fixture: &Fixture, agent: &mut Agent) -> Vec<u32> {
    let (script, list) = (fixture.sandbox.write("serve", SCRIPT), fixture.sandbox.path(&agent.id));
    agent.request_command(&format!("sh {} {}", script.display(), list.display()));
    agent.await_state("dialog");
    agent.answer_dialog("1. Yes", "Enter");
    agent.await_command();
    let list = eventually("the servers", || fs::read_to_string(&list).ok());
    let pids = list.lines().map(|line| line.parse().unwrap());
    let servers: Vec<_> = pids.filter(|&pid| is_alive(pid)).collect();
    assert!(servers.len() >= 2, "of {list:?}, only {servers:?} outlived the command");
    servers
}
