//! A delegate's background processes are ended with it, and no other process is.

use std::fs;

use recado_testkit::{Agent, Team, eventually, is_alive, kill, until};
use serde_json::{Map, Value, json};

/// Starts a background process from an agent's shell, and returns its id. `launcher` is the command
/// that detaches it, and `prelude` is shell code that it runs first.
fn start_background(team: &Team, agent: &Agent, launcher: &str, prelude: &str) -> u32 {
    let file = team.path("pid");
    let _ = fs::remove_file(&file);
    let job = format!("{prelude} echo $$ >{}; while sleep 0.2; do :; done", file.display());
    let line = format!("({launcher} sh -c \"$0\" </dev/null >/dev/null 2>&1 &)");
    agent.run(&["sh", "-c", &line, &job]);
    eventually("the job to start", || fs::read_to_string(&file).ok()?.trim().parse().ok())
}

#[track_caller]
fn await_ended(pids: &[u32]) {
    until("the background processes to end", || !pids.iter().copied().any(is_alive));
}

/// Waits until the guest has cleaned up after a delegate. Any process still running then was
/// spared.
fn await_cleanup(team: &Team, delegate: &Agent) {
    let file = team.home.roster().join("delegates").join(&delegate.id);
    until("the guest to finish with the delegate", || !file.exists());
}

#[test]
fn an_accepted_delegates_processes_end_however_they_were_detached() {
    let team = Team::with("worktree_setup = ['sh', '-c', 'sleep 600 & echo $! >~/setup']");
    team.repository("lead");
    let lead = team.start("lead");
    let (job, worker) = team.delegate(&lead, "the server");
    let setup = fs::read_to_string(team.path("home/setup")).unwrap().trim().parse().unwrap();
    // The sandbox finds its processes by `HOME`.
    let mut bare = format!("setsid env -i HOME={}", team.env_var("HOME"));
    if cfg!(any(feature = "portable", not(target_os = "linux"))) {
        // Without a mark on processes, only these variables show where one came from.
        bare += " RECADO_HOME=$RECADO_HOME RECADO_SESSION=$RECADO_SESSION";
    }
    let left = [
        setup,
        start_background(&team, &worker, "nohup", ""),
        start_background(&team, &worker, "setsid", "trap 'touch ~/asked; exit' TERM;"),
        start_background(&team, &worker, "setsid --fork", "cd /; trap '' TERM;"),
        start_background(&team, &worker, &bare, ""),
    ];
    worker.call("deliver", json!({"summary": "It runs."}));
    lead.receive();
    assert!(left.into_iter().all(is_alive));

    lead.call("close_delegation", json!({"delegation_id": job, "verdict": "accepted"}));
    await_ended(&left);
    assert!(team.path("home/asked").exists(), "a process was killed without being asked to end");
}

#[test]
fn other_sessions_and_other_recados_keep_their_processes() {
    let teams = [Team::new(), Team::new()];
    let [(lead, job, worker), (_, _, other_worker)] = teams.each_ref().map(|team| {
        let lead = team.start("lead");
        let (job, worker) = team.delegate(&lead, "the server");
        (lead, job, worker)
    });
    let [team, other] = &teams;
    let (nested_job, nested) = team.delegate(&worker, "its tests");
    let [lead_pid, worker_pid, nested_pid] =
        [&lead, &worker, &nested].map(|it| start_background(team, it, "setsid", ""));
    let foreign = start_background(other, &other_worker, "setsid", "");

    team.recado(&["cancel", &nested_job]);
    await_ended(&[nested_pid]);
    await_cleanup(team, &nested);
    assert!([lead_pid, worker_pid, foreign].into_iter().all(is_alive));

    team.recado(&["archive", "lead"]);
    await_ended(&[worker_pid, lead.pid]);
    await_cleanup(team, &worker);
    assert_eq!(team.exchange(&job)["status"], "cancelled");
    assert!(is_alive(lead_pid) && is_alive(foreign));
}

#[test]
fn a_host_and_guest_that_a_delegate_started_are_not_ended_with_it() {
    let team = Team::new();
    let lead = team.start("lead");
    let (job, worker) = team.delegate(&lead, "the server");
    let left = start_background(&team, &worker, "setsid", "");
    team.recado(&["stop"]);
    team.kill_guest();
    worker.recado(&["send", "lead", "I have started the host."]);
    let recado = [team.host_pid(), team.guest_pid(), lead.pid];

    team.recado(&["cancel", &job]);
    await_ended(&[left]);
    await_cleanup(&team, &worker);
    assert!(recado.into_iter().all(is_alive));
}

#[test]
fn an_agent_that_the_user_opened_in_a_delegates_tmux_server_is_left_alone() {
    let team = Team::new();
    let lead = team.start("lead");
    let (job, worker) = team.delegate(&lead, "the server");
    let left = start_background(&team, &worker, "setsid", "");
    let socket = team.path("own.sock");
    worker.run(&["tmux", "-S", socket.to_str().unwrap(), "new-session", "-d", "sh"]);
    team.user_tmux(&[&["new-session", "-d"][..], &team.puppet_command()].concat());
    let own = team.next_agent();
    let own_pid = start_background(&team, &own, "setsid env -u TMUX", "");

    team.recado(&["cancel", &job]);
    await_ended(&[left]);
    await_cleanup(&team, &worker);
    assert!(is_alive(own.pid) && is_alive(own_pid));
    assert_eq!(team.user_tmux(&["list-sessions"]).lines().count(), 2);
}

#[test]
fn processes_end_on_archiving_even_if_the_agent_exited_and_the_guest_was_down() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let lead = lab.start("lead");
    let [(first, one), (second, two)] = ["one", "two"].map(|title| {
        let (job, worker) = team.delegate(&lead, title);
        let left = start_background(&team, &worker, "setsid", "");
        worker.call("deliver", json!({"summary": title}));
        worker.exit(0);
        team.await_state(&worker.id, "ended");
        (job, left)
    });
    team.recado(&["cancel", &first]);
    await_ended(&[one]);

    kill(lab.guest_pid());
    lab.await_state("off");
    team.recado(&["cancel", &second]);
    assert!(is_alive(two));
    lab.start_guest();
    await_ended(&[two]);
}

#[test]
fn processes_survive_a_suspend_and_end_with_the_resumed_delegate() {
    let team = Team::new();
    let lead = team.start("lead");
    let (job, worker) = team.delegate(&lead, "the server");
    let left = start_background(&team, &worker, "setsid", "");
    recado_testkit::signal(worker.info().shim_pid, rustix::process::Signal::STOP);
    team.recado(&["stop"]);
    let file = team.home.roster().join(format!("{}.json", worker.id));
    let mut record: Map<String, Value> = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    record.remove("protocol").unwrap();
    fs::write(file, Value::from(record).to_string()).unwrap();
    team.recado(&["restart"]);

    assert_eq!(team.rows(&["resume", "--outdated"]).len(), 1);
    assert_eq!(team.next_agent().id, worker.id);
    assert!(!is_alive(worker.pid) && is_alive(left));
    team.recado(&["cancel", &job]);
    await_ended(&[left]);
}
