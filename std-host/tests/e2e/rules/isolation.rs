//! The `isolate_machines` setting.

use super::*;

fn lab(team: &Team) -> Machine<'_> {
    let [lab] = team.machines(["lab"]);
    lab
}

fn job(agent: &str, machine: &str) -> Value {
    json!({"title": "Job", "brief": format!("On {machine}."), "tool": agent, "workspace": machine})
}

#[test]
fn everything_that_leaves_the_machine_is_held_even_in_bypass() {
    let team = Team::new();
    let lab = lab(&team);
    let (wild, _near, far) =
        (start_reckless(&team, "wild"), start_reckless(&team, "near"), lab.start("far"));
    team.recado(&["set", "far", "inbound", "accept"]);
    team.recado(&["set", "wild", "isolate_machines", "true"]);

    wild.send("near", "This stays.");
    send_held(&team, &wild, "far", "This leaves.", "isolate_machines");
    assert_held(&team, &wild.call("request", request("far", "Does this?")), "isolate_machines");
    let brief =
        assert_held(&team, &wild.call("delegate", job("puppet", "lab")), "isolate_machines");
    assert_has!(far.inbox(), []);

    team.recado(&["approve", &brief]);
    assert_has!(team.next_agent().receive(), {"kind": "brief", "text": "On lab."});
    team.recado(&["set", "wild", "isolate_machines", "false"]);
    assert_eq!(far.inbox_texts(), ["This leaves.", "Does this?"]);
}

#[test]
fn replies_are_held_too_but_close_and_cancel_act_at_once() {
    let team = Team::new();
    let lab = lab(&team);
    let (web, far) = (team.start("web"), lab.start("far"));
    let [closed, cancelled] = ["Port?", "Host?"].map(|text| team.request(&web, &far, text));
    for session in ["web", "far"] {
        team.recado(&["set", session, "isolate_machines", "true"]);
    }

    let delivered = far.call("deliver", json!({"delegation_id": closed, "summary": "8080"}));
    let delivery = assert_held(&team, &delivered, "isolate_machines");
    assert_has!(team.exchange(&closed), {"status": "working"});
    team.recado(&["approve", &delivery]);
    assert_told(&far, &delivery, "approved");
    assert_has!(web.receive(), {"kind": "deliver"});

    let close = json!({"delegation_id": closed, "verdict": "accepted", "note": "Secret."});
    let cancel = json!({"delegation_id": cancelled, "reason": "Secret."});
    for (tool, arguments, kind, status) in [
        ("close_delegation", close, "close", "accepted"),
        ("cancel", cancel, "cancel", "cancelled"),
    ] {
        let result = web.call(tool, arguments);
        assert_has!(result, {"status": status});
        let text = assert_held(&team, &result, "isolate_machines");
        let bare = json!(far.inbox());
        assert_has!(bare, [{"kind": kind}]);
        assert!(!bare.to_string().contains("Secret"), "{bare}");
        team.recado(&["approve", &text]);
        assert_has!(far.inbox(), [{"kind": kind, "text": "Secret."}]);
        assert_told(&web, &text, "approved");
    }
}

#[test]
fn a_delegate_is_as_isolated_as_its_asker() {
    let team = Team::new();
    lab(&team).start("far");
    let (told, project) = (team.start("told"), team.repository("project"));
    team.recado(&["set", "told", "isolate_machines", "true"]);
    // The file is not committed, so no worktree has it.
    team.write("project/.recado.toml", "[messages]\nisolate_machines = true\n");
    let inner = project.join("src/inner");
    let inside = team.run(&["puppet", "--dir", team.folder(inner).to_str().unwrap()]);
    await_setting(&inside, "isolate_machines", true, "project");

    for asker in [&told, &inside] {
        let (_, worker) = team.delegate(asker, "the job");
        let (_, helper) = team.delegate(&worker, "a part");
        for sender in [asker, &worker, &helper] {
            send_held(&team, sender, "far", "Out it goes.", "isolate_machines");
        }
    }
}

#[test]
fn a_projects_file_covers_a_session_that_is_run_in_a_worktree() {
    let team = Team::new();
    lab(&team).start("far");
    let project = team.repository("project");
    // The file is not committed, so the worktree does not have it.
    team.write("project/.recado.toml", "[messages]\nisolate_machines = true\n");
    let solo = team.run(&["puppet", "--dir", project.to_str().unwrap(), "--worktree"]);
    assert!(!solo.info().folder.join(".recado.toml").exists());

    await_setting(&solo, "isolate_machines", true, "project");
    send_held(&team, &solo, "far", "Out it goes.", "isolate_machines");
}
