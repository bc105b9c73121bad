//! Resuming a session that has ended or was lost.

use recado_testkit::{Team, assert_has, stdout_of, until};
use serde_json::json;

use crate::landing::await_note;

#[test]
fn a_message_resumes_an_ended_agent_in_its_conversation_and_folder() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    api.exit(0);
    team.await_state("api", "ended");

    web.send("api", "One more thing.");
    web.send("api", "And another.");
    let back = team.next_agent();
    assert_eq!((&back.id, &back.name), (&api.id, &api.name));
    let info = back.info();
    assert_eq!(info.folder, team.path("api"));
    let [flag, conversation, prompt] = &info.arguments[..] else { panic!("{info:?}") };
    assert_eq!((flag.as_str(), conversation), ("--resume", &api.id));
    assert!(prompt.starts_with("[recado]") && !prompt.contains("thing"), "{prompt}");
    assert_eq!(back.inbox_texts(), ["One more thing.", "And another."]);
}

#[test]
fn the_operator_resumes_an_ended_session_but_never_a_live_one() {
    let team = Team::new();
    let api = team.start("api");
    api.exit(0);
    team.await_state("api", "ended");

    team.recado(&["resume", "api"]);
    let back = team.next_agent();
    assert_eq!(back.info().arguments, ["--resume", &api.id]);

    let said = stdout_of(team.command("recado").args(["resume", "api"]));
    assert_eq!(said.trim(), "@api is running already.");
    // Launches are ordered, so a second launch of `api` would have come before this one.
    team.start("witness");
    let panes = team.tmux(&["list-panes", "-a", "-F", "#{pane_dead} #{window_name}"]);
    assert_eq!(panes.lines().filter(|&pane| pane == "0 api").count(), 1, "{panes}");
    assert_has!(back.recado(&["status"]), {"session_id": api.id});
}

#[test]
fn resume_works_as_the_first_command_after_stop_all() {
    let team = Team::new();
    let api = team.start("api");

    team.recado(&["stop", "--all"]);
    assert_has!(team.rows(&["resume", "--all"]), [{"name": "api"}]);
    assert_eq!(team.next_agent().id, api.id);

    team.recado(&["stop", "--all"]);
    let said = stdout_of(team.command("recado").args(["resume", "api"]));
    assert_eq!(said.trim(), "Resumed @api.");
    assert_eq!(team.next_agent().id, api.id);
}

#[test]
fn a_delivery_resumes_an_ended_asker_but_a_report_does_not() {
    let team = Team::new();
    let lead = team.start("lead");
    let (_, worker) = team.delegate(&lead, "the job");
    lead.exit(0);
    team.await_state("lead", "ended");

    worker.call("report", json!({"text": "Halfway."}));
    assert_has!(team.session("lead"), {"state": "ended", "unread": 1});
    worker.call("deliver", json!({"summary": "Done."}));
    assert_eq!(team.next_agent().inbox_texts(), ["Halfway.", "Done."]);
}

#[test]
fn a_steer_resumes_a_worker_that_then_owes_a_delivery_again() {
    let team = Team::new();
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the job");
    worker.call("deliver", json!({"summary": "Done."}));
    lead.inbox();
    worker.exit(0);
    team.await_state(&worker.id, "ended");

    lead.call("steer", json!({"delegation_id": id, "text": "One more thing."}));
    let back = team.next_agent();
    assert_eq!(back.id, worker.id);
    assert_has!(back.receive(), {"kind": "steer"});
    team.await_unread(&back, 0);
    back.exit(1);
    assert_has!(lead.receive(), {"kind": "note", "delegation_id": id});
    assert_has!(team.exchange(&id), {"status": "failed"});
}

#[test]
fn losing_the_tmux_server_fails_nothing() {
    let team = Team::new();
    team.repository("lead");
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the job");
    let worktree = worker.info().folder;

    team.tmux(&["kill-server"]);
    team.await_state(&lead.id, "ended");
    team.await_state(&worker.id, "ended");
    assert_has!(team.exchange(&id), {"status": "working"});

    team.recado(&["send", "lead", "We are back."]);
    let lead = team.next_agent();
    assert_eq!(lead.inbox_texts(), ["We are back."]);

    team.recado(&["resume", "--all"]);
    let worker = team.next_agent();
    assert_eq!(worker.info().folder, worktree);
    worker.call("deliver", json!({"summary": "Done."}));
    assert_has!(lead.receive(), {"kind": "deliver", "delegation_id": id});
}

#[test]
fn a_hook_cannot_get_an_agent_resumed_with_wider_permissions() {
    let team = Team::new();
    let command = json!([&team.puppet_command()[..], &["{mode}"]].concat());
    team.configure(&format!(
        r#"[agents.moded]
           command = {command}
           resume = {command}
           modes = [{{ name = "safe", args = ["safe"] }}, {{ name = "wild", class = "bypass", args = ["wild"] }}]"#
    ));
    until("the profile to apply", || {
        team.command("recado")
            .args(["run", "moded", "--detach", "--name", "api"])
            .output()
            .unwrap()
            .status
            .success()
    });
    let api = team.next_agent();
    api.run(&[
        "sh",
        "-c",
        r#"echo '{"permission_mode":"wild"}' | recado hook busy --class bypass"#,
    ]);
    until("its class to change", || team.session("api")["class"] == "bypass");
    api.exit(0);
    team.await_state("api", "ended");

    team.recado(&["resume", "api"]);
    assert_eq!(team.next_agent().info().arguments, ["safe"]);
}

#[test]
fn a_message_resumes_an_agent_that_changed_its_own_settings_but_not_after_a_later_change() {
    let team = Team::new();
    let command = json!(team.puppet_command());
    team.configure(&format!(
        "[agents.own]\ncommand = {command}\nresume = {command}\nprograms = ['claude']"
    ));
    let (web, folder) = (team.start("web"), team.folder("api"));
    until("the profile to apply", || {
        let mut run = team.command("recado");
        run.args(["run", "own", "--detach", "--name", "api", "--dir"]).arg(&folder);
        run.output().unwrap().status.success()
    });
    let api = team.next_agent();
    api.run(&["sh", "-c", r#"mkdir .claude; echo '{"model":"a"}' >.claude/settings.json"#]);
    api.exit(0);
    team.await_state("api", "ended");

    web.send("api", "One more thing.");
    let back = team.next_agent();
    assert_eq!(back.inbox_texts(), ["One more thing."]);
    back.exit(0);
    team.await_state("api", "ended");

    team.write("api/.claude/settings.json", r#"{"model":"b"}"#);
    web.send("api", "And another.");
    await_note(&web, "settings.json has changed");
    assert!(team.all_agents_claimed());
}
