//! Coming back to the console, and doing there what a lead can, at 80x24.

use recado_testkit::{Console, JsonExt, Team, assert_has, until};
use serde_json::json;

use crate::digest::take_turn;
use crate::landing::Project;
use crate::prompts::{AskingAgent, PROFILES};

#[test]
fn it_opens_on_what_is_unseen_and_only_once() {
    let team = Team::with(PROFILES);
    let lead = AskingAgent::start(&team, "lead");
    let (_, worker) = team.delegate(&lead, "Add retries");
    worker.call("deliver", json!({"summary": "Retries are in."}));
    take_turn(&lead, "Shall I use Postgres or SQLite?");
    until("the mark", || team.session("lead")["unseen"] == true);

    let console = Console::shell(&team, 80, 24);
    console.enter("recado");
    let screen = console.await_all(&[
        "Finished while you looked elsewhere (1)",
        "@lead  idle for",
        "Postgres or SQLite?",
        "Add retries · delivered",
        "Retries are in.",
    ]);
    assert!(screen.contains("s ago)"), "{screen}");
    console.press(&["Enter"]);
    console.await_text("╭ @lead ");

    take_turn(&lead, "Or neither?");
    console.await_text("1 new");
    console.press(&["6"]);
    console.await_text("Or neither?");
    console.press(&["q"]);
    Console::open(&team).await_text("all quiet");
}

#[test]
fn the_operator_steers_accepts_and_rejects_and_the_asker_is_told() {
    let team = Team::new();
    let lead = team.start("lead");
    let [(first, good), (second, bad)] = ["good", "bad"].map(|name| {
        let (id, mut worker) = team.delegate(&lead, name);
        worker.name = team.recado(&["name", &worker.id, name]).text("name").to_owned();
        (id, worker)
    });
    let lines: String = (1..=60).map(|line| format!("Line {line}.\n")).collect();
    let console = Console::open(&team);

    console.select(&good.name);
    console.press(&["s"]);
    console.await_text(&format!("Steer @{}", good.name));
    console.enter("Add a test.");
    assert_has!(good.receive(), {"kind": "steer", "from": "operator", "text": "Add a test."});
    assert!(lead.receive().text("text").contains("Add a test."));
    console.await_gone("Steer @");

    for (id, worker, key, status) in
        [(first, good, "A", "accepted"), (second, bad, "R", "rejected")]
    {
        console.select(&worker.name);
        worker.call("deliver", json!({"summary": lines}));
        console.await_text("← @lead delivered");
        console.press(&[key]);
        console.await_all(&["Line 1.", "[n no]"]);
        console.press(&["Space", "Space", "Space", "Space"]);
        console.await_text("Line 60.");
        console.press(&["y"]);
        team.await_status(&id, status);
        console.await_gone("The delivery of");
        console.await_gone(&format!("@{} {}", worker.name, worker.name));
        let told = format!("The operator has {status} the delivery");
        assert!(lead.inbox_texts().iter().any(|it| it.contains(&told)));
    }
}

#[test]
fn the_operator_writes_to_a_group() {
    let team = Team::new();
    let [lead, other] = team.start_all(["lead", "other"]);
    let (_, worker) = team.delegate(&lead, "work");
    let console = Console::open(&team);
    console.select("lead");
    console.press(&["M"]);
    console.await_text("Message to the delegates of @lead");
    console.enter("Main moved.");
    console.await_text("1 in all");

    console.press(&["M", "Tab", "Tab", "Tab"]);
    console.await_text("Message to all sessions");
    console.enter("Lunch.");
    console.await_text("3 in all");
    assert_eq!(worker.inbox_texts(), ["Main moved.", "Lunch."]);
    assert_has!(other.inbox(), [{"from": "operator", "text": "Lunch."}]);
}

#[test]
fn gc_shows_what_it_would_remove_before_it_does() {
    let project = Project::new("");
    let job = project.begin("nothing", json!({}));
    project.recado(&["cancel", &job.id]);
    job.worker.await_exit();
    let console = Console::open(&project);
    console.press(&["X"]);
    console.await_all(&["Would remove", "[y go ahead]"]);
    assert!(job.folder.exists());
    console.press(&["y"]);
    console.await_text("Removed");
    assert!(!job.folder.exists());
}

#[test]
fn the_form_starts_a_session_in_a_worktree_with_a_name_a_model_and_a_mode() {
    let team = Team::new();
    let profile = team.puppet_profile("thinker", recado_testkit::program().as_ref(), "prompts");
    team.configure(&format!(
        "{}model_args = ['--model={{model}}']\neffort_args = ['--effort={{effort}}']\n\
         modes = [{{ name = 'ask', args = [] }}, {{ name = 'plan', class = 'read-only', args = ['--plan'] }}]",
        profile.replace(r#""{prompt}""#, r#""{mode}","{args}","{prompt}""#)
    ));
    let repository = team.repository("home/shop");
    let console = Console::open(&team);
    console.press(&["n", "t", "Tab", "Tab"]);
    console.await_text("‹ thinker ›");
    console.type_text("~/shop\t\t\tscout\t");
    console.press(&["Right", "Tab"]);
    console.type_text("small\tlow\t");
    console.press(&["Right", "Right"]);
    console.await_all(&["‹ yes ›", "‹ plan ›"]);
    console.press(&["Enter"]);

    let info = team.next_agent().info();
    assert_has!(team.session("scout"), {"model": "small", "effort": "low", "access": "read-only"});
    for flag in ["--plan", "--model=small", "--effort=low"] {
        assert!(info.arguments.iter().any(|it| it == flag), "{info:?}");
    }
    let worktrees = team.git(repository, &["worktree", "list"]);
    assert!(worktrees.lines().skip(1).any(|it| it.starts_with(info.folder.to_str().unwrap())));
}
