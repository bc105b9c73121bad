//! The operator's commands, and starting and stopping the host.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use recado_testkit::{JsonExt, NO_BRAKES, Sandbox, Team, assert_has, is_alive, stdout_of, until};
use serde_json::{Value, json};

#[test]
fn the_first_command_needs_no_set_up() {
    let mut sandbox = Sandbox::new();
    let folder = sandbox.path("new/state");
    sandbox.set_env("RECADO_HOME", &folder);

    assert_has!(sandbox.rows(&["sessions"]), []);
    assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
    assert_has!(sandbox.rows(&["machines"]), [{"name": "local"}]);
}

#[test]
fn a_list_that_starts_the_host_shows_its_own_machine_as_connected() {
    let sandbox = Sandbox::new();
    assert_has!(sandbox.rows(&["machines"]), [{"name": "local", "state": "connected"}]);
}

#[test]
fn the_table_of_sessions_names_a_delegates_asker() {
    let team = Team::new();
    team.delegate(&team.start("lead"), "the job");

    let table = stdout_of(team.command("recado").arg("sessions"));
    assert!(table.lines().any(|row| row.contains("@lead") && row.contains("the job")), "{table}");
}

#[test]
fn show_says_when_it_leaves_earlier_messages_out() {
    let team = Team::with(NO_BRAKES);
    let web = team.start("web");
    let show = || team.command("recado").args(["show", "web", "--json"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&show().stderr), "");

    for number in 0..=1000 {
        web.send("web", &number.to_string());
        if number % 40 == 0 {
            web.inbox();
        }
    }
    let shown = show();
    let messages: Vec<Value> = serde_json::from_slice(&shown.stdout).unwrap();
    assert_eq!((messages.len(), messages[0].text("text")), (1000, "1"));
    assert!(String::from_utf8_lossy(&shown.stderr).contains("only the latest 1000 messages"));
}

#[test]
fn status_shows_the_hosts_settings_to_the_operator_but_not_to_an_agent() {
    let team = Team::with("keep = '7d'\nworktree_setup = ['make', 'setup']");
    let web = team.start("web");

    assert_has!(team.recado(&["status"])["settings"], {
        "keep": {"value": "7d", "source": "user"},
        "worktree_setup": {"value": ["make", "setup"], "source": "user"},
        "notify_command": {"value": null, "source": "default"},
    });
    assert_eq!(web.recado(&["status"])["settings"].get("worktree_setup"), None);
}

#[test]
fn commands_that_race_to_start_the_host_share_one() {
    let team = Team::new();

    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            let team = &team;
            scope.spawn(move || team.recado(&["run", "puppet", "--detach", "--name", name]));
        }
    });
    assert_eq!(team.rows(&["sessions"]).len(), 4);
}

#[test]
fn run_passes_its_arguments_folder_and_environment_on_unchanged() {
    let team = Team::new();
    let folder = team.folder("a folder; #{host} $HOME é");
    let arguments = ["two words", "$(id);", "#{host}", "{prompt}", "--json", ";"];

    let mut run = team.command("recado");
    run.args(["run", "puppet", "--detach", "--"]).args(arguments);
    stdout_of(run.current_dir(&folder).env("ONLY_MINE", "1"));
    let first = team.next_agent();
    assert_eq!(first.info().arguments, arguments);
    assert_eq!(first.info().folder, folder);
    assert_eq!(first.run(&["printenv", "ONLY_MINE"]), "1");
    assert_eq!(first.run(&["printenv", "RECADO_HOME"]), team.home.path().to_str().unwrap());

    assert_has!(team.start("second").info().arguments, []);
}

#[test]
fn a_bad_command_fails_with_its_cause() {
    let team = Team::with("[agents.broken]\ncommand = [\"no-such-program\"]");

    for (command, cause) in [
        (&["run", "pupet", "--detach"][..], "puppet"),
        (&["show", "abcdef"], "no one exchange"),
        (&["run", "broken", "--detach"], "no-such-program"),
        (&["run", "puppet", "--detach", "--dir", "/no/such/folder"], "/no/such/folder"),
        (&["run", "broken", "--detach", "--prompt", "Hello."], "has no {prompt}"),
        (&["run", "puppet", "--detach", "--prompt", "Hello.", "--", "Hi."], "takes only one"),
        (&["archive", "nobody"], "nobody"),
        (&["show", "nobody"], "nobody"),
        (&["send", "nobody", "Hello?"], "nobody"),
        (&["cancel", "abcdef"], "abcdef"),
        (&["answer", "abcdef", "Yes."], "abcdef"),
    ] {
        let complaint = team.recado_fails(command);
        assert!(complaint.contains(cause), "{command:?}: {complaint}");
    }
}

#[test]
fn the_operator_sees_answers_and_cancels_an_exchange() {
    let team = Team::new();
    let [lead, _other] = team.start_all(["lead", "other"]);
    let (id, worker) = team.delegate(&lead, "the job");
    let asking = team.begin_blocked(&worker, "ask", json!({"question": "Which region?"}));
    let question = lead.receive();
    let ask = question.text("ask_id");

    assert_has!(team.rows(&["delegations", "other"]), []);
    assert_has!(team.rows(&["delegations", "lead"]), [{
        "delegation_id": id, "title": "the job", "status": "asking",
        "pending_ask": {"ask_id": ask, "question": "Which region?"},
    }]);

    team.recado(&["answer", &ask[..6], "Europe."]);
    assert_has!(asking.finish(), {"answered": true, "answer": "Europe."});
    assert_has!(lead.receive(), {"kind": "note", "from": "recado"});
    lead.refused("wrong_state", "answer", json!({"ask_id": ask, "text": "Asia."}));
    assert_has!(team.rows(&["show", &id[..6]])[..3], [
        {"kind": "brief", "from": "@lead"}, {"kind": "ask"}, {"kind": "answer", "from": "operator"},
    ]);

    assert_has!(team.recado(&["cancel", &id]), {"status": "cancelled"});
    worker.await_exit();
    assert_has!(lead.receive(), {"delegation_id": id});
}

#[test]
fn agents_outlive_stop_and_restart() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    web.send("api", "Before the stop.");

    let host = team.host_pid();
    team.recado(&["stop"]);
    until("the host to exit", || !is_alive(host));
    assert_has!(team.session("api"), {"session_id": api.id, "unread": 1});
    assert_eq!(api.inbox_texts(), ["Before the stop."]);

    let waiting = team.begin_blocked(&api, "wait", json!({}));
    let (host, guest) = (team.host_pid(), team.guest_pid());
    team.recado(&["restart"]);
    assert!(team.host_pid() != host && team.guest_pid() != guest);
    web.send("api", "After the restart.");
    assert_has!(waiting.finish(), {"messages": [{"text": "After the restart."}]});
}

#[test]
fn stop_all_leaves_no_process_and_loses_no_mail() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    team.delegate(&web, "the job");
    web.send("api", "For later.");

    team.recado(&["stop", "--all"]);
    until("every process to end", || team.processes().is_empty());

    team.recado(&["send", "api", "Good morning."]);
    let back = team.next_agent();
    assert_eq!(back.id, api.id);
    assert_eq!(back.inbox_texts(), ["For later.", "Good morning."]);
}

#[test]
fn settings_apply_without_a_restart_and_a_bad_file_keeps_the_last_good() {
    let team = Team::new();
    let web = team.start("web");
    let listing_is_refused = || web.begin("list_peers", json!({})).result().refused;

    team.configure("[messages]\nlist = false");
    until("the setting to apply", listing_is_refused);

    team.configure("[messages]\nlsit = true");
    until("the mistake to be reported", || {
        let output = team.command("recado").arg("sessions").output().unwrap();
        String::from_utf8_lossy(&output.stderr).contains("lsit")
    });
    web.refused("disabled", "list_peers", json!({}));
}

#[test]
fn a_run_whose_commit_fails_does_not_affect_later_commands() {
    let team = Team::new();
    assert!(team.rows(&["sessions"]).is_empty());
    // A deferred constraint makes the commit itself fail, as a failing disk would.
    let store = rusqlite::Connection::open(team.home.store()).unwrap();
    let trap = "CREATE TABLE bait (n INTEGER PRIMARY KEY);
        CREATE TABLE trap (n REFERENCES bait DEFERRABLE INITIALLY DEFERRED);
        CREATE TRIGGER spring AFTER INSERT ON sessions BEGIN INSERT INTO trap VALUES (1); END";
    store.execute_batch(trap).unwrap();

    let said = team.recado_fails(&["run", "puppet", "--detach"]);
    assert!(said.contains("nothing happened"), "{said}");
    assert!(team.rows(&["sessions"]).is_empty());
    let log = std::fs::read_to_string(team.home.path().join("host.log")).unwrap();
    assert_eq!(log.matches("nothing was stored").count(), 1, "{log}");
}

#[test]
fn the_operator_steers_and_closes_in_the_askers_place() {
    let team = Team::new();
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the port");
    assert!(team.recado_fails(&["close", &id, "accepted"]).contains("working"));
    worker.call("deliver", json!({"summary": "Done."}));
    assert_has!(lead.receive(), {"kind": "deliver"});

    team.recado(&["steer", &id, "--add a test"]);
    assert_has!(worker.receive(), {"kind": "steer", "from": "operator", "text": "--add a test"});
    assert!(lead.receive().text("text").contains("--add a test"));
    team.await_status(&id, "working");

    worker.call("deliver", json!({"summary": "Now with a test."}));
    assert_has!(lead.receive(), {"kind": "deliver"});
    assert_has!(team.recado(&["close", &id, "accepted"]), {"status": "accepted"});
    assert!(lead.receive().text("text").contains("The operator has accepted"));
    worker.await_exit();
}
