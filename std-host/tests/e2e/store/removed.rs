//! The store, or the whole Recado folder, is removed while the host runs.

use recado_testkit::{Agent, is_alive, message, stdout_of};
use serde_json::Value;

use super::*;

/// Asserts that tools and commands are refused with `cause` and the next step, and that `status`
/// and `doctor` report the same.
#[track_caller]
fn assert_refuses(team: &Team, sender: &Agent, cause: &str) {
    let explains = |text: &str| {
        assert!(text.contains(cause) && text.contains("`recado stop --all`"), "{text}");
    };
    explains(
        sender.refused("unavailable", "send_message", message("api", "Lost?")).text("message"),
    );
    explains(sender.refused("unavailable", "read_inbox", json!({})).text("message"));
    explains(&team.recado_fails(&["send", "api", "Lost too?"]));
    explains(&team.recado_fails(&["sessions"]));
    let status = team.recado(&["status"]);
    assert_has!(status, {"live": false});
    explains(&status["problems"].to_string());
    let doctor = team.command("recado").args(["doctor", "--json"]).output().unwrap();
    let findings: Vec<Value> = serde_json::from_slice(&doctor.stdout).unwrap();
    let host = findings.iter().find(|it| it["check"] == "host").unwrap();
    assert_has!(host, {"level": "wrong"});
    explains(&host.to_string());
}

#[track_caller]
fn assert_all_stops(team: &Team, agents: usize) {
    let stopped = team.recado(&["stop", "--all"]);
    assert_has!(stopped, {"stopped": true, "guest": true, "tmux": true, "agents": agents});
    until("every process to be gone", || team.processes().is_empty());
    assert_eq!(stdout_of(team.command("recado").args(["stop", "--all"])), "Nothing was running.");
}

fn shell(team: &Team, line: &str) {
    stdout_of(team.command("sh").args(["-ec", line]).current_dir(team.path("")));
}

#[test]
fn a_host_whose_store_is_removed_or_replaced_accepts_nothing() {
    for (line, cause) in [
        ("rm recado/recado.db*", "was removed"),
        ("cp recado/recado.db copy; mv copy recado/recado.db", "was replaced"),
        (": >recado/recado.db", "was overwritten"),
        (
            "cp recado/recado.db copy; dd if=copy of=recado/recado.db conv=notrunc",
            "was overwritten",
        ),
    ] {
        let team = Team::new();
        let [web, api] = team.start_all(["web", "api"]);
        let waiting = team.begin_blocked(&api, "wait", json!({"timeout_seconds": 600}));
        shell(&team, line);
        assert_refuses(&team, &web, cause);
        assert!(waiting.result().text.contains(cause));
        assert_all_stops(&team, 2);
    }
}

#[test]
fn commits_that_were_only_in_a_removed_wal_are_saved() {
    let team = Team::new();
    let [web, _] = team.start_all(["web", "api"]);
    web.send("api", "Before.");
    fs::remove_file(store_file(&team, "-wal")).unwrap();
    assert_refuses(&team, &web, "was removed");
    team.kill_host();
    let is_back = || team.command("recado").arg("held").output().unwrap().status.success();
    until("the next host", is_back);
    assert_has!(team.rows(&["show", "api"]), [{"text": "Before."}]);
}

#[test]
fn stop_all_ends_the_processes_of_a_removed_folder_and_no_others() {
    let other = Team::new();
    let bystander = other.start("bystander");
    let others = [other.host_pid(), other.guest_pid(), bystander.pid];
    // The host may write its last good settings into the folder meanwhile, so each step is retried.
    for line in [
        "until rm -rf recado; do :; done",
        "until rm -rf recado/*; do :; done",
        "mv recado old; cp -a old new; until mv -T new recado; do rm -rf recado || :; done",
    ] {
        let team = Team::new();
        let [web, _] = team.start_all(["web", "api"]);
        shell(&team, line);
        assert_refuses(&team, &web, "while");
        assert_all_stops(&team, 2);
        assert_has!(team.recado(&["restart"]), {"guest": true});
    }
    assert!(others.into_iter().all(is_alive));
    bystander.call("list_peers", json!({}));
}

#[test]
fn stop_all_ends_agents_that_ignore_sighup_after_their_host_has_died() {
    let stubborn = r#"command = ["sh", "-c", "trap '' HUP; touch ready; sleep 600"]"#;
    let team = Team::with(&format!("[agents.stubborn]\n{stubborn}"));
    team.recado(&["run", "stubborn"]);
    until("the agent to start", || team.path("home/ready").exists());
    let (host, guest) = (team.host_pid(), team.guest_pid());
    fs::remove_dir_all(team.home.path()).unwrap();
    recado_testkit::kill(host);
    until("the guest to leave", || !is_alive(guest));

    let said = stdout_of(team.command("recado").args(["stop", "--all"]));
    assert!(said.contains("the tmux server and 1 agent. The store is gone"), "{said}");
    until("every process to be gone", || team.processes().is_empty());
}
