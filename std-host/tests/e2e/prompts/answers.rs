//! An answer reaches the one request that it was given for.

use recado_testkit::{Terminal, assert_has, stdout_of};

use super::*;

#[test]
fn each_of_several_prompts_gets_its_own_answer() {
    let team = Team::with(PROFILES);
    let [web, api] = ["web", "api"].map(|name| AskingAgent::start(&team, name));
    let [list, remove, again] = ["ls", "rm -rf build", "ls"].map(|command| web.ask(command));
    let edit = api.ask_for("Edit", json!({"file": "a.rs", "new": "one\ntwo"}));
    assert_has!(team.rows(&["needs"]), [
        {"id": list.id, "kind": "prompt", "session": "@web", "detail": "ls", "decidable": true},
        {"detail": "rm -rf build", "reason": "it asks to use Shell"},
        {"detail": "ls"},
        {"session": "@api", "session_id": api.id, "detail": "file: a.rs\nnew:\n  one\n  two"},
    ]);

    assert_has!(team.recado(&["approve", &again.id]), {"status": "approved", "session": "@web"});
    assert_eq!(again.answer(), "allow");
    team.recado(&["deny", &remove.id, "--reason", "--keep \"it\" $(id)"]);
    assert!(remove.answer().ends_with("--keep \"it\" $(id)"));
    team.recado(&["deny", &edit.id]);
    assert!(edit.answer().starts_with("deny: "));
    assert!(list.is_waiting());
    assert_has!(team.rows(&["needs"]), [{"id": list.id}]);

    team.recado(&["approve", &list.id[..8]]);
    assert_eq!(list.answer(), "allow");
    team.await_state("web", "busy");
    assert_has!(team.rows(&["needs"]), []);
    let decisions = team.rows(&["timeline", "--kind", "prompt"]);
    assert_has!(decisions, [
        {"decision": "approved"}, {"decision": "denied"}, {"decision": "denied"},
        {"decision": "approved"},
    ]);
}

#[test]
fn an_answer_never_reaches_a_later_request_for_the_same_command() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let first = web.ask("make deploy");
    let stale = first.id.clone();
    // The person answers in the pane, and the tool runs.
    web.report("Done", json!({"tool": "Shell", "input": {"command": "make deploy"}}));
    assert_eq!(first.answer(), "");
    until("the prompt to leave the list", || team.rows(&["needs"]).is_empty());

    let second = web.ask("make deploy");
    for command in ["approve", "deny"] {
        assert!(team.recado_fails(&[command, &stale]).contains("recado needs"));
    }
    assert!(team.recado_fails(&["approve", "--always", &second.id]).contains("once only"));
    assert!(second.is_waiting());

    team.recado(&["approve", &second.id]);
    let third = web.ask("make deploy");
    team.recado_fails(&["approve", &second.id]);
    assert_eq!(second.answer(), "allow");
    assert!(third.is_waiting());
}

#[test]
fn a_prompt_leaves_the_list_when_its_turn_or_its_agent_ends() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let prompt = web.ask("ls");
    web.report("Stop", json!({}));
    assert_eq!(prompt.answer(), "");
    team.await_state("web", "idle");
    assert_has!(team.rows(&["needs"]), []);

    web.report("Prompt", json!({"prompt": "Again."}));
    let prompt = web.ask("ls");
    web.exit(0);
    team.await_state("web", "ended");
    assert_has!(team.rows(&["needs"]), []);
    team.recado_fails(&["approve", &prompt.id]);
}

#[test]
fn a_prompt_that_wants_more_than_yes_or_no_says_where_to_answer_it() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let prompt = web.ask_for("Choose", json!({"question": "Which port?"}));
    assert_has!(prompt.row, {"detail": "Which port?", "decidable": false});
    let listing = stdout_of(team.command("recado").arg("needs"));
    assert!(listing.contains("cannot be answered from outside. Use `recado attach @web`"));
    assert!(team.recado_fails(&["approve", &prompt.id]).contains("recado attach @web"));
    assert_eq!(prompt.answer(), "");
}

#[test]
fn a_hook_that_hides_the_dialog_is_let_go_when_a_person_attaches() {
    let team = Team::with(PROFILES);
    let [web, api] =
        ["web", "api"].map(|name| AskingAgent::run(&team, &["hiding", "--name", name]));
    let (watched, other) = (web.ask("ls"), api.ask("pwd"));
    let id = watched.id.clone();

    let _terminal = Terminal::attach(&team, "web");
    assert_eq!(watched.answer(), "");
    until("the prompt to move to the pane", || prompts(&team)[0]["decidable"] == false);
    assert!(team.recado_fails(&["approve", &id]).contains("recado attach @web"));
    web.report("Done", json!({}));
    assert_eq!(web.ask("ls").answer(), "", "it does not wait while the person is there");

    team.recado(&["approve", &other.id]);
    assert_eq!(other.answer(), "allow");
}

#[test]
fn an_answer_reaches_an_agent_on_another_machine() {
    let team = Team::new();
    let lab = team.machine("lab");
    team.configure(&format!("{}{PROFILES}", lab.settings("")));
    lab.power_on();
    let folder = lab.folder("work");
    let api =
        AskingAgent::run(&team, &["asking", "--machine", "lab", "--dir", folder.to_str().unwrap()]);
    let (allowed, lost) = (api.ask("ls"), api.ask("pwd"));
    team.recado(&["approve", &allowed.id]);
    assert_eq!(allowed.answer(), "allow");

    lab.kill_guest();
    until("the prompt to leave the list", || prompts(&team).is_empty());
    team.recado_fails(&["approve", &lost.id]);
    assert_eq!(lost.answer(), "");
}
