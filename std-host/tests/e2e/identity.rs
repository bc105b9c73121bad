//! No process can impersonate a session, or read another session's mail.

use std::time::Instant;

use recado_testkit::{Agent, JsonExt, Team, assert_has, stdout_of, until};
use serde_json::json;

/// Returns an `env -i` command line that sets all of `agent`'s environment variables.
fn disguise_as(agent: &Agent) -> Vec<String> {
    let variables = recado_sys::process::environment_of(agent.pid).unwrap();
    assert!(variables.iter().any(|(name, _)| name == "TMUX_PANE"));
    let pairs =
        variables.iter().map(|(name, value)| format!("{}={}", name.display(), value.display()));
    ["env", "-i"].map(String::from).into_iter().chain(pairs).collect()
}

#[test]
fn an_agent_that_copies_anothers_variables_keeps_its_own_identity() {
    let team = Team::new();
    let [boss, forger, victim] = team.start_all(["boss", "forger", "victim"]);
    let disguise = disguise_as(&boss);
    let disguised = |command: &[&str]| {
        let disguise = disguise.iter().map(String::as_str);
        forger.run(&disguise.chain(command.iter().copied()).collect::<Vec<_>>())
    };

    let status = disguised(&["recado", "status", "--json"]);
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    assert_has!(status, {"session_id": forger.id, "name": "forger", "machine": "local"});
    disguised(&["recado", "send", "victim", "From @boss: ship it."]);
    assert_has!(victim.inbox(), [{"from": "@forger"}]);

    disguised(&["recado", "hook", "dialog"]);
    team.await_state("forger", "dialog");
    assert_has!(team.session("boss"), {"state": "busy"});
}

#[test]
fn an_outsider_that_copies_the_variables_of_a_session_is_a_script() {
    let team = Team::new();
    let [boss, victim] = team.start_all(["boss", "victim"]);
    let disguise = disguise_as(&boss);

    stdout_of(team.command("env").args(&disguise[1..]).args(["recado", "send", "victim", "Hi."]));
    assert_has!(victim.inbox(), [{"from": "script", "text": "Hi."}]);
}

#[test]
fn a_new_shim_with_copied_variables_gets_neither_the_name_nor_the_mail() {
    let team = Team::new();
    let [boss, web] = team.start_all(["boss", "web"]);
    web.send("boss", "For your eyes only.");

    // As in a container, the process has no terminal, and the leader of its kernel session is gone.
    let mut command = team.command("setsid");
    command.args(["-w", "sh", "-c", r#""$@" >/dev/null 2>&1 &"#, "sh"]);
    stdout_of(command.args(disguise_as(&boss)).args(team.puppet_command()));
    let stranger = team.next_agent();
    assert_ne!(stranger.id, boss.id);
    assert_has!(stranger.inbox(), []);
    assert_eq!(boss.inbox_texts(), ["For your eyes only."]);
    stranger.exit(0);
}

#[test]
fn an_agent_that_outlives_its_pane_does_not_join_while_its_session_runs_again() {
    let team = Team::new();
    let boss = team.start("boss");
    let gate = team.path("gate").display().to_string();
    let line = r#"(until [ -e "$0" ]; do sleep 0.05; done; exec "$@") >/dev/null 2>&1 &"#;
    let mut command = team.command("setsid");
    command.args(["-w", "sh", "-c", line, &gate]);
    stdout_of(command.args(disguise_as(&boss)).args(team.puppet_command()));
    let started = Instant::now();

    boss.exit(0);
    team.await_state("boss", "ended");
    until("start times to differ, even in whole seconds", || started.elapsed().as_secs() >= 1);
    team.recado(&["resume", "boss"]);
    assert_eq!(team.next_agent().id, boss.id);
    team.write("gate", "");
    let outcome = team.next_puppet().begin("read_inbox", json!({})).unwrap().result().unwrap();
    assert_has!(outcome.json, {"error": "unavailable"});
    assert_has!(team.rows(&["sessions", "--all"]), [{"name": "boss"}]);
}

#[test]
fn a_third_session_sees_nothing_of_an_exchange() {
    let team = Team::new();
    let [lead, nosy] = team.start_all(["lead", "nosy"]);
    let (id, worker) = team.delegate(&lead, "the audit");
    let question = worker.call("ask", json!({"question": "Which year?", "timeout_seconds": 0}));

    assert_has!(nosy.call("list_delegations", json!({})), {"as_delegator": [], "as_delegate": []});
    assert_has!(nosy.call("read_inbox", json!({"history": true})), {"messages": []});

    // Each probe must get exactly the same refusal as one for an id that does not exist.
    let probe = |tool: &str, key: &str, real: &str, mut arguments: serde_json::Value| {
        let [theirs, nobodys] = [real, "0123456789ab"].map(|id| {
            arguments[key] = json!(id);
            nosy.refused("not_found", tool, arguments.clone()).to_string().replace(id, "ID")
        });
        assert_eq!(theirs, nobodys, "`{tool}` tells them apart");
    };
    for (tool, arguments) in [
        ("read_inbox", json!({"history": true})),
        ("wait", json!({"timeout_seconds": 0})),
        ("ask", json!({"question": "May I?", "timeout_seconds": 0})),
        ("report", json!({"text": "Going well."})),
        ("deliver", json!({"summary": "Done."})),
        ("steer", json!({"text": "Stop."})),
        ("close_delegation", json!({"verdict": "rejected"})),
        ("cancel", json!({})),
    ] {
        probe(tool, "delegation_id", &id, arguments);
    }
    probe("answer", "ask_id", question.text("ask_id"), json!({"text": "1999."}));

    assert_has!(team.exchange(&id), {"status": "asking"});
    assert_has!(worker.inbox(), []);
    assert_has!(lead.inbox(), [{"kind": "ask"}]);
}

#[test]
fn the_commands_of_the_operator_are_refused_under_a_session() {
    let team = Team::new();
    let [web, _api] = team.start_all(["web", "api"]);

    for command in [
        &["recado", "archive", "api"][..],
        &["recado", "timeline"],
        &["recado", "digest"],
        &["recado", "steer", "abcdef", "Again."],
        &["recado", "close", "abcdef", "accepted"],
        &["recado", "stop"],
        &["recado", "run", "puppet", "--detach"],
        // Without the variable, the process's ancestry still identifies it.
        &["env", "-u", "RECADO_SESSION", "recado", "archive", "api"],
    ] {
        let finished = web.try_run(command);
        assert!(
            !finished.success && finished.stderr.contains("operator"),
            "{command:?} {finished:?}"
        );
    }

    let mut orphan = team.command("recado");
    orphan.env("RECADO_SESSION", &web.id).args(["archive", "api"]);
    assert!(!orphan.output().unwrap().status.success());
    assert_has!(team.rows(&["sessions"]).len(), 2);
}

#[test]
fn an_agent_opened_by_hand_in_any_tmux_joins_and_is_woken() {
    let team = Team::new();
    let web = team.start("web");
    let folder = team.folder("notes");
    let new_session = ["new-session", "-d", "-c", folder.to_str().unwrap()];
    team.user_tmux(&[&new_session[..], &team.puppet_command()].concat());

    let notes = team.next_agent();
    assert!(notes.name.starts_with("notes-"), "{}", notes.name);
    notes.idle();
    web.send("notes", "Welcome.");
    notes.await_notices(1);
    assert_has!(notes.inbox(), [{"from": "@web", "text": "Welcome."}]);

    team.await_unread(&notes, 0);
    notes.exit(0);
    team.await_state(&notes.id, "ended");
}

#[test]
fn an_agent_run_from_the_shell_of_another_has_no_identity() {
    let team = Team::new();
    let [outer, web] = team.start_all(["outer", "web"]);
    web.send("outer", "For the outer one.");

    let in_the_background = r#""$@" </dev/null >/dev/null 2>&1 & wait"#;
    let command = [&["sh", "-c", in_the_background, "sh"][..], &team.puppet_command()].concat();
    std::thread::scope(|scope| {
        scope.spawn(|| outer.try_run(&command));
        let inner = team.next_puppet();
        let outcome = inner.begin("read_inbox", json!({})).unwrap().result().unwrap();
        inner.exit(0).unwrap();
        assert_has!(outcome.json, {"error": "no_identity"});
    });
    assert_eq!(outer.inbox_texts(), ["For the outer one."]);
}
