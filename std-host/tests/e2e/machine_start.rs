//! Starting a machine that is off, with its `start` command.

use std::fs;

use recado_testkit::*;
use serde_json::{Value, json};

/// Configures the machine `lab`, which this script starts. The script runs in the Recado folder.
fn startable<'a>(team: &'a Team, script: &str, more: &str) -> Machine<'a> {
    let lab = team.machine("lab");
    let start = lab.start_script(&format!("echo $$ >> starts; {script}"));
    team.configure(&lab.settings(&(start + more)));
    lab.await_state("off");
    lab
}

/// Returns the process id of each run of the start script.
fn starts(team: &Team) -> Vec<u32> {
    let starts = fs::read_to_string(team.home.path().join("starts")).unwrap_or_default();
    starts.lines().map(|pid| pid.parse().unwrap()).collect()
}

fn job(title: &str) -> Value {
    json!({"title": title, "brief": format!("Do {title}."), "workspace": "lab"})
}

const BOOT: &str = "until [ -e booted ]; do sleep 0.05; done";

fn finish_booting(team: &Team) {
    fs::write(team.home.path().join("booted"), "").unwrap();
}

#[test]
fn a_machine_is_started_once_however_many_ask_and_outlives_the_host() {
    let team = Team::new();
    let lab = startable(&team, &format!(r#"{BOOT}; exec "$@""#), "");
    let [web, api] = team.start_all(["web", "api"]);
    let asked = [web.begin("delegate", job("one")), api.begin("delegate", job("two"))];
    until("both to wait", || team.rows(&["delegations"]).len() == 2);
    assert_has!(lab.row(), {"state": "starting"});

    finish_booting(&team);
    let workers = asked.map(|call| (call.finish(), team.next_agent()).1);
    team.recado(&["restart"]);
    workers.iter().for_each(|worker| assert_has!(worker.receive(), {"kind": "brief"}));
    assert_eq!(starts(&team), [lab.guest_pid()]);

    // The guest is a session leader (`setsid`), so it has no controlling terminal.
    let pid = rustix::process::Pid::from_raw(lab.guest_pid() as i32);
    assert_eq!(rustix::process::getsid(pid).ok(), pid);
}

#[test]
fn a_rebooted_machine_is_started_for_the_next_message() {
    let team = Team::new();
    // The command exits at once, and leaves a child that keeps its output open.
    let lab = startable(&team, r#""$@" &"#, "");
    let (web, api) = (team.start("web"), lab.start("api"));
    let open = team.request(&web, &api, "Which port?");
    lab.power_off();
    assert_has!(team.session("api"), {"state": "unreachable"});

    web.send("api", "Any news?");
    let resumed = team.next_agent();
    assert_eq!(resumed.id, api.id);
    assert_eq!(resumed.info().arguments[0], "--resume");
    assert_eq!(resumed.info().folder, lab.path("api"));
    assert_eq!(resumed.inbox_texts(), ["Any news?"]);
    assert_has!(team.exchange(&open), {"status": "working"});
    assert_eq!(starts(&team).len(), 2);
}

#[test]
fn a_start_that_fails_gives_its_own_error_to_whoever_asked() {
    let team = Team::new();
    let lab = startable(&team, "seq 5000 >&2; echo 'error: no domain lab' >&2; exit 7", "");
    let web = team.start("web");
    let result = web.call("delegate", job("one"));
    assert_has!(result, {"status": "failed"});
    let ran = team.recado_fails(&["run", "puppet", "--machine", "lab"]);
    for said in [result.text("next"), web.receive().text("text"), &ran] {
        assert!(said.contains("error: no domain lab") && said.contains("status: 7"), "{said}");
    }
    assert_eq!(starts(&team).len(), 2);

    team.configure(&lab.settings(r#"start = ["no-such-hypervisor"]"#));
    until("the new command to be tried", || {
        let said = team.recado_fails(&["run", "puppet", "--machine", "lab"]);
        said.contains("cannot run no-such-hypervisor")
    });
}

#[test]
fn a_failed_start_is_reported_to_the_sender_and_the_message_is_kept() {
    let team = Team::new();
    let lab = startable(&team, "echo 'out of memory' >&2; exit 1", "");
    lab.power_on();
    let (web, api) = (team.start("web"), lab.start("api"));
    lab.kill_guest();
    lab.await_state("off");

    web.send("api", "Hello?");
    assert!(web.receive().text("text").contains("out of memory"));
    lab.power_on();
    assert_eq!(api.inbox_texts(), ["Hello?"]);
    assert_eq!(starts(&team).len(), 1);
}

#[test]
fn a_start_that_hangs_is_ended_and_fails_the_exchange() {
    let team = Team::new();
    let lab = startable(&team, "echo 'waiting for a lock' >&2; sleep 600", "start_timeout = '3s'");
    let result = team.start("web").call("delegate", job("one"));
    assert_has!(result, {"status": "failed"});
    let said = result.text("next");
    assert!(said.contains("start_timeout") && said.contains("waiting for a lock"), "{said}");
    until("the command to end", || !is_alive(starts(&team)[0]));
    assert_has!(lab.row(), {"state": "off"});
}

#[test]
fn a_host_that_is_killed_during_a_start_does_not_run_it_again() {
    let team = Team::new();
    let once = "mkdir on || { echo 'already running' >&2; exit 1; }";
    // `slow` is a synchronisation point: once the new host has tried to start it, the host has
    // handled `lab` too.
    let (slow, lab) = (team.machine("slow"), team.machine("lab"));
    let start = lab.start_script(&format!(r#"echo $$ >> starts; {once}; ({BOOT}; exec "$@") &"#));
    team.configure(&(lab.settings(&start) + &slow.settings(r#"start = ["false"]"#)));
    slow.await_state("off");
    let web = team.start("web");
    let asked = web.begin("delegate", job("one"));
    until("the command to have run", || starts(&team).first().is_some_and(|&pid| !is_alive(pid)));

    team.kill_host();
    team.recado_fails(&["run", "puppet", "--machine", "slow"]);
    finish_booting(&team);
    assert_has!(team.next_agent().receive(), {"kind": "brief"});
    team.await_status(asked.finish().text("delegation_id"), "working");
    assert_eq!(starts(&team).len(), 1);
}

#[test]
fn a_machine_that_is_off_and_has_no_start_command_says_so() {
    let team = Team::new();
    team.configure(&team.machine("lab").settings(""));
    let refusal = team.start("web").refused("unavailable", "delegate", job("one"));
    assert!(refusal.text("message").contains("lab"), "{refusal}");
    assert!(team.recado_fails(&["run", "puppet", "--machine", "lab"]).contains("start"));
}
