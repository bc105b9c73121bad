//! A delegate's background processes end with it, and nobody else's do.

use std::fs;

use serde_json::{Map, Value, json};

use crate::kit::{Agent, Team, eventually, is_alive, kill, until};

/// Has an agent's shell leave a process behind, and gives its id. `launcher` is what detaches it,
/// and `prelude` runs in it first.
fn leave(team: &Team, agent: &Agent, launcher: &str, prelude: &str) -> u32 {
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

/// Waits until the guest has finished with a delegate, so that whatever still runs was spared.
fn await_cleared(team: &Team, delegate: &Agent) {
    let file = team.home.roster().join("delegates").join(&delegate.id);
    until("the guest to finish with the delegate", || !file.exists());
}

#[test]
fn what_an_accepted_delegate_left_ends_however_it_was_detached() {
    let team = Team::with("worktree_setup = ['sh', '-c', 'sleep 600 & echo $! >~/setup']");
    team.repository("lead");
    let lead = team.start("lead");
    let (job, worker) = team.delegate(&lead, "the server");
    let setup = fs::read_to_string(team.path("home/setup")).unwrap().trim().parse().unwrap();
    // The sandbox finds its processes by `HOME`.
    let bare = format!("setsid env -i HOME={}", team.variable("HOME"));
    let left = [
        setup,
        leave(&team, &worker, "nohup", ""),
        leave(&team, &worker, "setsid", "trap 'touch ~/asked; exit' TERM;"),
        leave(&team, &worker, "setsid --fork", "cd /; trap '' TERM;"),
        leave(&team, &worker, &bare, ""),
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
    let [(lead, job, worker), (_, _, namesake)] = teams.each_ref().map(|team| {
        let lead = team.start("lead");
        let (job, worker) = team.delegate(&lead, "the server");
        (lead, job, worker)
    });
    let [team, other] = &teams;
    let (nested_job, nested) = team.delegate(&worker, "its tests");
    let [leads, workers, nesteds] =
        [&lead, &worker, &nested].map(|it| leave(team, it, "setsid", ""));
    let foreign = leave(other, &namesake, "setsid", "");

    team.recado(&["cancel", &nested_job]);
    await_ended(&[nesteds]);
    await_cleared(team, &nested);
    assert!([leads, workers, foreign].into_iter().all(is_alive));

    team.recado(&["archive", "lead"]);
    await_ended(&[workers, lead.pid]);
    await_cleared(team, &worker);
    assert_eq!(team.exchange(&job)["status"], "cancelled");
    assert!(is_alive(leads) && is_alive(foreign));
}

#[test]
fn a_host_and_guest_that_a_delegate_started_are_not_its_own() {
    let team = Team::new();
    let lead = team.start("lead");
    let (job, worker) = team.delegate(&lead, "the server");
    let left = leave(&team, &worker, "setsid", "");
    team.recado(&["stop"]);
    team.kill_guest();
    worker.recado(&["send", "lead", "I have started the host."]);
    let recado = [team.host_pid(), team.guest_pid(), lead.pid];

    team.recado(&["cancel", &job]);
    await_ended(&[left]);
    await_cleared(&team, &worker);
    assert!(recado.into_iter().all(is_alive));
}

#[test]
fn an_agent_that_a_person_opened_in_a_delegates_tmux_server_is_left_alone() {
    let team = Team::new();
    let lead = team.start("lead");
    let (job, worker) = team.delegate(&lead, "the server");
    let left = leave(&team, &worker, "setsid", "");
    let socket = team.path("own.sock");
    worker.run(&["tmux", "-S", socket.to_str().unwrap(), "new-session", "-d", "sh"]);
    team.own_tmux(&[&["new-session", "-d"][..], &team.by_hand()].concat());
    let own = team.newcomer();
    let owns = leave(&team, &own, "setsid env -u TMUX", "");

    team.recado(&["cancel", &job]);
    await_ended(&[left]);
    await_cleared(&team, &worker);
    assert!(is_alive(own.pid) && is_alive(owns));
    assert_eq!(team.own_tmux(&["list-sessions"]).lines().count(), 2);
}

#[test]
fn they_end_at_archiving_though_the_agent_has_exited_and_the_guest_was_away() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let lead = lab.start("lead");
    let [(first, one), (second, two)] = ["one", "two"].map(|title| {
        let (job, worker) = team.delegate(&lead, title);
        let left = leave(&team, &worker, "setsid", "");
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
fn they_outlast_a_suspend_and_end_with_the_resumed_delegate() {
    let team = Team::new();
    let lead = team.start("lead");
    let (job, worker) = team.delegate(&lead, "the server");
    let left = leave(&team, &worker, "setsid", "");
    crate::kit::signal(worker.portrait().shim_pid, rustix::process::Signal::STOP);
    team.recado(&["stop"]);
    let file = team.home.roster().join(format!("{}.json", worker.id));
    let mut record: Map<String, Value> = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    record.remove("protocol").unwrap();
    fs::write(file, Value::from(record).to_string()).unwrap();
    team.recado(&["restart"]);

    assert_eq!(team.rows(&["resume", "--outdated"]).len(), 1);
    assert_eq!(team.newcomer().id, worker.id);
    assert!(!is_alive(worker.pid) && is_alive(left));
    team.recado(&["cancel", &job]);
    await_ended(&[left]);
}
