//! `recado archive` lists the exchanges that it ends, and asks for confirmation at a terminal.

use recado_testkit::{Agent, Console, JsonExt, Team, assert_has, stdout_of};
use serde_json::{Value, json};

const ENDING: [&str; 3] = ["the login page", "its nested tests", "Review the schema."];

/// Starts a lead. Returns it, the ids of three exchanges that end when it is archived, and the ids
/// of two that do not.
fn lead_with_exchanges(team: &Team) -> (Agent, [String; 3], [String; 2]) {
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
fn archive_from_a_script_does_not_prompt_and_lists_what_ended() {
    let team = Team::new();
    let (lead, [own, nested, owed], [delivered, unrelated]) = lead_with_exchanges(&team);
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
fn archive_at_a_terminal_prompts_only_if_an_exchange_would_end() {
    let team = Team::new();
    let (lead, ending, [_, unrelated]) = lead_with_exchanges(&team);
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
fn the_console_lists_the_exchanges_that_archiving_would_end() {
    let team = Team::new();
    let (lead, ending, _) = lead_with_exchanges(&team);
    let console = Console::open(&team);
    console.select("lead");
    console.press(&["x"]);
    let titles = ENDING.map(|title| format!(": {title}"));
    console.await_all(&["Archive @lead?", &titles[0], &titles[1], &titles[2]]);
    assert_eq!(team.exchange(&ending[0])["status"], "working");
    console.press(&["y"]);
    team.await_state(&lead.id, "archived");
}
