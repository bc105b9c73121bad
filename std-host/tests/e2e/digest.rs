//! What the operator finds on coming back.

use std::fs::File;
use std::io::Write;

use recado_testkit::{JsonExt, Team, Terminal, assert_has, stdout_of, until};
use serde_json::json;

use crate::landing::Project;
use crate::prompts::{AskingAgent, PROFILES};

/// Has the person prompt an agent, which ends its turn with these words.
pub fn take_turn(agent: &AskingAgent, words: &str) {
    agent.report("Prompt", json!({"prompt": "Go on."}));
    agent.report("Stop", json!({"last_assistant_message": words}));
}

#[track_caller]
fn await_unseen(team: &Team, name: &str, unseen: bool) {
    until(&format!("{name} to have unseen = {unseen}"), || team.session(name)["unseen"] == unseen);
}

#[test]
fn the_digest_lists_each_outcome_until_the_operator_has_seen_it() {
    let project = Project::new("");
    let landed = project.delivered("Add left", "touch left");
    let landing = project.ask(&landed);
    project.recado(&["approve", &landing]);
    project.await_landing(&landing, "landed");
    let open = project.delivered("Add right", "touch right");
    project.kill_host();

    let expected = json!({
        "delivered": [
            {"title": "Add left", "status": "accepted"},
            {"delegation_id": open.id, "status": "delivered", "detail": "Done.\n\nIn detail."},
        ],
        "landed": [{"delegation_id": landed.id}],
        "failed": [],
    });
    assert_has!(project.recado(&["digest", "--keep"]), expected);
    let text = stdout_of(project.command("recado").arg("digest"));
    for part in ["Delivered (2)", "Landed (1)", "→ main", "s ago)", "│ Done. In detail."] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    assert_has!(project.recado(&["digest"]), {"delivered": [], "landed": []});
    assert_has!(project.recado(&["digest", "--since", "1h"]), expected);
}

#[test]
fn a_turn_is_marked_only_if_the_person_prompted_it_and_looked_elsewhere() {
    let team = Team::with(PROFILES);
    let [watched, missed, woken] =
        ["watched", "missed", "woken"].map(|name| AskingAgent::start(&team, name));
    let terminal = Terminal::attach(&team, "watched");
    take_turn(&watched, "You saw this.");
    woken.report("Prompt", json!({"prompt": recado_core::Notice::TEXT}));
    woken.report("Stop", json!({"last_assistant_message": "Nobody asked."}));
    let secret = recado_testkit::fake_token();
    take_turn(&missed, &format!("I found {secret}.\nShall I use \x1b[2JPostgres?"));

    await_unseen(&team, "missed", true);
    until("all last words", || {
        team.rows(&["sessions"]).iter().all(|it| it["last_words"].is_string())
    });
    team.kill_host();
    assert_has!(team.rows(&["sessions"]), [{"unseen": false}, {"unseen": true}, {"unseen": false}]);
    let text = stdout_of(team.command("recado").arg("digest"));
    assert!(text.contains("looked elsewhere (1)\n@missed") && text.contains("Postgres?"), "{text}");
    assert!(!text.contains(&secret) && !text.contains('\x1b'), "{text:?}");
    await_unseen(&team, "missed", false);

    // A terminal in the background does not count as looking.
    terminal.send("\x1b[O");
    until("the focus to leave", || {
        !team.tmux(&["list-clients", "-F", "#{client_flags}"]).contains("focused")
    });
    take_turn(&watched, "You missed this.");
    await_unseen(&team, "watched", true);
    terminal.send("\x1b[I");
    await_unseen(&team, "watched", false);
}

#[test]
fn tokens_come_from_the_agents_records_and_add_up_along_its_tree() {
    let counting =
        "[agents.counting]\nextends = 'asking'\ntranscript = { tokens = ['/used'], id = '/id' }";
    let team = Team::with(&format!("{PROFILES}{counting}"));
    let (lead, plain) = (team.run(&["counting", "--name", "lead"]), team.start("plain"));
    let (_, worker) = team.delegate(&lead, "work");
    let (_, helper) = team.delegate(&worker, "help");
    let spend = |agent: &recado_testkit::Agent, id: &str, used: u64| {
        let path = team.path(format!("{}.jsonl", agent.id));
        let mut file = File::options().append(true).create(true).open(&path).unwrap();
        writeln!(file, "not JSON\n{}", json!({"id": id, "used": used})).unwrap();
        let payload = json!({"transcript_path": path}).to_string();
        agent.puppet.run(&["recado", "hook", "Done"], &payload).unwrap();
    };
    spend(&lead, "a", 1000);
    spend(&lead, "a", 1000);
    spend(&worker, "a", 200);
    spend(&helper, "a", 30);
    until("the lead's total", || team.session("lead")["tree_tokens"] == 1230);

    team.kill_guest();
    team.recado(&["archive", &helper.id]);
    team.await_state("lead", "busy");
    spend(&worker, "b", 4);
    until("the new total", || team.session("lead")["tree_tokens"] == 1234);
    assert_has!(team.session("lead"), {"tokens": 1000});
    assert_has!(team.session(&worker.id), {"tokens": 204, "tree_tokens": 234});
    assert_has!(team.session(&plain.id), {"tokens": null, "tree_tokens": null});
    let text = stdout_of(team.command("recado").arg("digest"));
    assert!(text.contains("counting · 1.0k tokens · 1.2k with its delegates"), "{text}");
}

#[test]
fn people_get_local_times_and_programs_get_utc() {
    let team = Team::new();
    team.start("web");
    let id = team.recado(&["send", "web", "Hello."]).text("message_id").to_owned();
    // The zone is five and three quarter hours east, and needs no database.
    let in_zone = |program: &str, arguments: &[&str]| {
        stdout_of(team.command(program).env("TZ", "<+0545>-5:45").args(arguments))
    };
    let local = |utc: &str| in_zone("date", &["-d", utc, "+%F %R"]).trim().to_owned();

    let sent = team.rows(&["show", &id])[0].text("time").to_owned();
    assert!(sent.ends_with('Z') && in_zone("recado", &["show", &id, "--json"]).contains(&sent));
    assert!(in_zone("recado", &["show", &id]).contains(&local(&sent)));
    assert!(in_zone("recado", &["timeline", "--since", &local(&sent)]).contains("Hello."));
    assert!(in_zone("recado", &["digest", "--since", &sent]).contains(&local(&sent)));
}
