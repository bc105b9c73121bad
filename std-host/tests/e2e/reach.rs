//! Reach rules between real socket machines.

use std::fs;

use recado_testkit::{Agent, JsonExt, Machine, Team, assert_has, until};
use serde_json::{Value, json};

/// Sets the `reach` of `local` and `lab`, and waits until the host has applied both.
fn set_reach(team: &Team, lab: &Machine, [of_local, of_lab]: [Option<&[&str]>; 2], more: &str) {
    let key =
        |names: Option<_>| names.map(|it| format!("reach = {}", json!(it))).unwrap_or_default();
    let local = format!("[machines.local]\n{}", key(of_local));
    team.configure(&format!("{more}\n{local}\n{}", lab.settings(&key(of_lab))));
    until("the rules to apply", || {
        let reach = team.rows(&["machines"]).into_iter().map(|mut row| row["reach"].take());
        reach.eq([json!(of_local), json!(of_lab)])
    });
}

fn names(listing: &Value, list: &str) -> Vec<String> {
    listing.list(list).iter().map(|row| row.text("name").to_owned()).collect()
}

fn message(to: &str) -> Value {
    json!({"to": to, "text": "Hello."})
}

#[test]
fn what_is_out_of_reach_is_not_listed_named_or_suggested() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let secret = team.folder("payroll");
    let hidden = team.run(&["puppet", "--name", "planner", "--dir", secret.to_str().unwrap()]);
    let (_retired, boxed, _near) =
        (team.start("retired"), lab.start("boxed"), lab.start("planter"));
    team.recado(&["archive", "retired"]);
    set_reach(&team, &lab, [None, Some(&[])], "");

    let listing = boxed.call("list_peers", json!({}));
    assert_eq!([names(&listing, "peers"), names(&listing, "machines")], [["planter"], ["lab"]]);
    assert_has!(boxed.call("list_peers", json!({"query": "payroll"})), {"peers": []});
    let listing = hidden.call("list_peers", json!({}));
    assert_eq!(names(&listing, "peers"), ["boxed", "planter"]);
    assert_eq!(names(&listing, "machines"), ["local", "lab"]);

    // The refusals differ only in the name that was used, so they reveal nothing.
    let refusal = |tool, to: &str| {
        boxed.refused("out_of_reach", tool, message(to)).to_string().replace(to, "")
    };
    let plain = refusal("send_message", "planner");
    for to in [&hidden.id, &hidden.id[..6], "payroll", "retired"] {
        assert_eq!([refusal("send_message", to), refusal("request", to)], [&*plain; 2]);
    }
    assert!(!plain.contains("local"), "{plain}");
    let job = json!({"title": "Job", "brief": "Do it.", "workspace": "local"});
    boxed.refused("out_of_reach", "delegate", job);
    let unknown = boxed.refused("not_found", "send_message", message("planer")).to_string();
    assert!(unknown.contains("planter") && !unknown.contains("planner"), "{unknown}");

    let script = lab.command("recado").args(["send", "planner", "Hello."]).output().unwrap();
    assert!(String::from_utf8_lossy(&script.stderr).contains("reach"), "{script:?}");
    assert_has!(hidden.inbox(), []);
}

#[test]
fn replies_need_no_reach_until_the_other_sides_reach_is_removed() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let (lead, boxed) = (team.start("lead"), lab.start("boxed"));
    set_reach(&team, &lab, [None, Some(&[])], "");
    boxed.refused("out_of_reach", "send_message", message("lead"));

    lead.send("boxed", "Are you there?");
    boxed.send(boxed.receive().text("from"), "Yes.");
    assert_has!(lead.receive(), {"from": "@boxed", "text": "Yes."});
    boxed.refused("out_of_reach", "request", message("lead"));
    let id = &team.request(&lead, &boxed, "Which port?");
    boxed.call("report", json!({"text": "Looking."}));
    assert_has!(lead.receive(), {"kind": "report"});

    set_reach(&team, &lab, [Some(&[]), Some(&[])], "");
    team.await_status(id, "cancelled");
    let is_told = |agent: &Agent| agent.receive().text("text").contains("reach");
    assert!(is_told(&lead) && is_told(&boxed));
    boxed.refused("wrong_state", "deliver", json!({"summary": "8080", "delegation_id": id}));
    boxed.refused("out_of_reach", "send_message", message("lead"));
}

#[test]
fn removing_reach_drops_a_held_message_and_ends_a_delegate() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let hold = "[messages]\ninbound = 'hold'";
    set_reach(&team, &lab, [Some(&["lab"]), None], hold);
    let (lead, boxed) = (team.start("lead"), lab.start("boxed"));
    assert_has!(lead.call("send_message", message("boxed")), {"status": "held"});
    let job = lead.call("delegate", json!({"title": "Job", "brief": "Do it.", "workspace": "lab"}));
    let worker = team.next_agent();
    worker.run(&["touch", "draft"]);

    set_reach(&team, &lab, [Some(&[]), None], hold);
    team.await_status(job.text("delegation_id"), "cancelled");
    worker.await_exit();
    assert!(fs::exists(format!("{}/draft", job.text("folder"))).unwrap());
    assert_has!(lead.inbox(), [{"kind": "note"}, {"kind": "note"}]);
    assert_has!([team.rows(&["held"]), boxed.inbox()], [[], []]);
}
