//! `recado archive` names the exchanges that it ends, and asks a person first.

use serde_json::{Value, json};

use crate::console::Console;
use crate::kit::{Agent, Fields, Team, assert_has, stdout_of};

const ENDING: [&str; 3] = ["the login page", "its nested tests", "Review the schema."];

/// A lead, and the ids of the exchanges that end with it and of two that do not.
fn busy_lead(team: &Team) -> (Agent, [String; 3], [String; 2]) {
    let [lead, api] = team.start_all(["lead", "api"]);
    let (own, worker) = team.delegate(&lead, ENDING[0]);
    let (nested, _) = team.delegate(&worker, ENDING[1]);
    let delivered = team.request(&api, &lead, "Name the port.");
    lead.call("deliver", json!({"summary": "8080"}));
    team.await_status(&delivered, "delivered");
    let owed = team.request(&api, &lead, ENDING[2]);
    let (unrelated, _) = team.delegate(&api, "the docs");
    (lead, [own, nested, owed], [delivered, unrelated])
}

#[test]
fn a_script_is_not_asked_and_is_told_exactly_what_ended() {
    let team = Team::new();
    let (lead, [own, nested, owed], [delivered, unrelated]) = busy_lead(&team);
    let result = team.recado(&["archive", "lead"]);
    assert_has!(result, {"session_id": lead.id, "state": "archived", "delegations": [
        {"delegation_id": own, "title": ENDING[0], "status": "cancelled"},
        {"delegation_id": nested, "status": "cancelled"},
        {"delegation_id": owed, "status": "failed"},
    ]});
    let is_open = |row: &&Value| !["cancelled", "failed"].contains(&row.text("status"));
    let rows = team.rows(&["delegations"]);
    let open: Vec<_> = rows.iter().filter(is_open).map(|it| it.text("delegation_id")).collect();
    assert_eq!(open, [&delivered, &unrelated]);

    let said = stdout_of(team.command("recado").args(["archive", "api"]));
    assert!(said.contains(&format!("{unrelated}  the docs (")), "{said}");
}

#[test]
fn a_person_is_asked_only_if_something_would_end() {
    let team = Team::new();
    let (lead, ending, [_, unrelated]) = busy_lead(&team);
    team.start("idle");
    let terminal = Console::shell(&team, 120, 40);
    terminal.enter("recado archive idle");
    terminal.await_text("Archived @idle.");

    terminal.enter("recado archive lead");
    let screen = terminal.await_text("[y/N]");
    assert!(
        ending.iter().all(|id| screen.contains(id)) && !screen.contains(&unrelated),
        "{screen}"
    );
    terminal.press(&["Enter"]);
    terminal.await_text("@lead was not archived");
    assert_eq!(team.exchange(&ending[1])["status"], "working");

    terminal.enter("clear; recado archive lead");
    terminal.await_gone("was not archived");
    terminal.await_text("[y/N]");
    terminal.enter("y");
    terminal.await_text("Archived @lead, which ended");
    lead.await_exit();

    terminal.enter("recado archive --yes api");
    terminal.await_all(&["Archived @api, which ended", &unrelated]);
}

#[test]
fn the_console_names_them_too() {
    let team = Team::new();
    let (lead, ending, _) = busy_lead(&team);
    let console = Console::open(&team);
    console.select("lead");
    console.press(&["x"]);
    let titles = ENDING.map(|title| format!(": {title}"));
    console.await_all(&["Archive @lead?", &titles[0], &titles[1], &titles[2]]);
    assert_eq!(team.exchange(&ending[0])["status"], "working");
    console.press(&["y"]);
    team.await_state(&lead.id, "archived");
}
