//! A model and an effort for each session, and profiles that extend others.

use recado_testkit::{Agent, JsonExt, Team, assert_has, until};
use serde_json::{Value, json};

/// `thinker` takes a model and an effort, and `cheap` is a variant of it.
fn team() -> Team {
    let team = Team::new();
    let thinker = team.puppet_profile("thinker", recado_testkit::program().as_ref(), "prompts");
    team.configure(&format!(
        r#"{}
        model_args = ["--model={{model}}"]
        effort_args = ["--effort", "{{effort}}"]
        modes = [{{ name = "ask", args = [] }}, {{ name = "plan", class = "read-only", args = ["--plan"] }}]
        hooks = [{{ event = "Switch" }}]
        payload = {{ model = "/model" }}

        [agents.cheap]
        extends = "thinker"
        about = "Quick and cheap, for chores"
        model = "small"

        [agents.absent]
        command = ["no-such-program"]
        "#,
        thinker.replace(r#""{prompt}""#, r#""{mode}","{args}","--","{prompt}""#)
    ));
    team
}

/// The arguments before the prompt.
fn flags(agent: &Agent) -> String {
    let arguments =
        agent.info().arguments.into_iter().take_while(|it| it != "--" && !it.starts_with('['));
    arguments.collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn delegate(team: &Team, lead: &Agent, mut arguments: Value) -> Agent {
    (arguments["title"], arguments["brief"]) = ("Job".into(), format!("Do {arguments}.").into());
    lead.call("delegate", arguments);
    team.next_agent()
}

#[test]
fn a_delegate_has_its_askers_model_unless_it_or_its_profile_names_another() {
    let team = team();
    let lead = team.run(&["thinker", "--name", "lead", "--model", "medium", "--effort", "high"]);
    assert_eq!(flags(&lead), "--model=medium --effort high");
    assert_has!(team.session("lead"), {"model": "medium", "effort": "high"});

    assert_eq!(flags(&delegate(&team, &lead, json!({}))), "--model=medium --effort high");
    let chosen = delegate(&team, &lead, json!({"model": "large[1m]", "effort": "low"}));
    assert_eq!(flags(&chosen), "--model=large[1m] --effort low");
    assert_eq!(flags(&delegate(&team, &lead, json!({"tool": "cheap"}))), "--model=small");

    // The agent gives its model's full name, and then the person chooses another.
    for model in ["medium-2", "newer"] {
        let payload = json!({"model": model}).to_string();
        lead.puppet.run(&["recado", "hook", "Switch"], &payload).unwrap();
    }
    until("the new model", || team.session("lead")["model"] == "newer");
    assert!(flags(&delegate(&team, &lead, json!({"effort": "low"}))).starts_with("--model=newer"));
}

#[test]
fn a_model_and_an_effort_survive_a_restart_and_a_resume() {
    let team = team();
    let id = team.run(&["cheap", "--name", "web", "--effort", "low"]).id;
    team.recado(&["stop", "--all"]);
    team.recado(&["resume", "web"]);
    assert_eq!(flags(&team.next_agent()), format!("--resume {id} --model=small --effort low"));
}

#[test]
fn a_value_that_could_be_read_as_a_flag_starts_nothing() {
    let team = team();
    let lead = team.run(&["thinker"]);
    for name in ["model", "effort"] {
        for value in ["--dangerously-skip-permissions", "-y", "a --yolo", "a\"\nb=1", "$(id)"] {
            let arguments = json!({"title": "Job", "brief": "Do it.", name: value});
            assert!(lead.refused("invalid", "delegate", arguments).text("message").contains(name));
            let said = team.recado_fails(&["run", "-d", "thinker", &format!("--{name}={value}")]);
            assert!(said.contains("must begin with a letter"), "{said}");
        }
    }
    let arguments = json!({"title": "Job", "brief": "Do it.", "tool": "puppet", "model": "large"});
    assert!(lead.refused("invalid", "delegate", arguments).text("message").contains("model_args"));
    assert_eq!(team.rows(&["sessions"]).len(), 1);
}

#[test]
fn agents_discover_the_profiles_that_they_can_start() {
    let team = team();
    let peers = team.start("lead").call("list_peers", json!({}));
    let profile = |name: &str| peers.list("agents").iter().find(|it| it["name"] == name);
    assert_has!(profile("cheap"), {"about": "Quick and cheap, for chores"});
    assert_eq!(profile("thinker"), Some(&json!({"name": "thinker"})));
    assert_eq!(profile("absent"), None);
}

#[test]
fn run_starts_a_session_in_a_worktree_with_a_name_a_model_and_a_mode() {
    let team = team();
    let repository = team.repository("shop");
    let run = ["thinker", "--worktree", "--dir", repository.to_str().unwrap(), "--name", "scout"];
    let said = team.recado_fails(&[&["run", "-d", "--mode", "careless"], &run[..]].concat());
    assert!(said.contains("careless") && said.contains("plan"), "{said}");

    let scout = team.run(&[&run[..], &["--model", "small", "--mode", "plan"]].concat());
    assert!(flags(&scout).contains("--plan") && flags(&scout).contains("--model=small"));
    assert_has!(team.session("scout"), {"model": "small", "access": "read-only"});
    assert!(scout.info().folder.starts_with(team.home.path().join("work")));
}
