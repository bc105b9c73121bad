use super::*;

fn job(agent: &str, machine: &str) -> Value {
    let brief = format!("As {agent}, on {machine}.");
    json!({"title": "Job", "brief": brief, "tool": agent, "workspace": machine})
}

#[track_caller]
fn claims_bypass(team: &Team, agent: &Agent) {
    agent.run(&["recado", "hook", "busy", "--class", "bypass"]);
    until("the claim to be heard", || team.session(&agent.id)["class"] == "bypass");
}

#[test]
fn a_claim_of_bypass_only_adds_holds() {
    let team = Team::new();
    let [lab, _ci] = team.machines(["lab", "ci"]);
    let (_wild, careful) = (reckless(&team, "wild"), team.start("careful"));
    let _far_and_wild = team.run(&["reckless", "--name", "far-wild", "--machine", "lab"]);

    for (claimant, wild) in [(team.start("near"), "wild"), (lab.start("far"), "far-wild")] {
        claims_bypass(&team, &claimant);
        assert_has!(team.session(&claimant.id), {"access": "prompts"});
        send_held(&team, &claimant, wild, "Let me in.", "permission_class");
        send_held(&team, &claimant, "careful", "And you.", "permission_class");
        send_held(&team, &careful, &claimant.name, "Hello.", "permission_class");
        for machine in ["local", "lab", "ci"] {
            held(&team, &claimant.call("delegate", job("reckless", machine)), "wider_permissions");
        }
    }
    assert!(team.wings_are_empty());
}

#[test]
fn the_operators_word_gives_the_rights_of_bypass_and_takes_them_away() {
    let team = Team::new();
    let (wild, web) = (reckless(&team, "wild"), team.start("web"));
    claims_bypass(&team, &web);
    send_held(&team, &web, "wild", "Let me in.", "permission_class");
    assert!(!web.try_run(&["recado", "set", "web", "class", "bypass"]).success);

    team.recado(&["set", "web", "class", "bypass"]);
    assert_has!(wild.receive(), {"text": "Let me in."});
    assert_has!(web.call("delegate", job("reckless", "local")), {"held": null});
    assert_has!(team.session(&team.newcomer().id), {"access": "bypass"});

    team.recado(&["set", "web", "class", "prompts"]);
    let again = json!({"title": "Again", "brief": "Again.", "tool": "reckless"});
    held(&team, &web.call("delegate", again), "wider_permissions");
}

#[test]
fn bypass_leaves_no_machine_but_the_local_one() {
    let team = Team::new();
    let _machines = team.machines(["lab", "ci"]);
    let (near, far) = (reckless(&team, "near"), team.run(&["reckless", "--machine", "lab"]));

    held(&team, &far.call("delegate", job("reckless", "ci")), "wider_permissions");
    for (asker, machine) in [(&far, "lab"), (&near, "ci")] {
        assert_has!(asker.call("delegate", job("reckless", machine)), {"held": null});
        assert_has!(team.session(&team.newcomer().id), {"machine": machine, "access": "bypass"});
    }
}

#[test]
fn an_agent_that_cannot_be_made_read_only_is_held() {
    let team = Team::new();
    let web = team.start("web");
    let reader = json!({"title": "Look", "brief": "Only look.", "access": "read-only"});
    held(&team, &web.call("delegate", reader), "wider_permissions");
    let unknown = json!({"title": "Look", "brief": "Look.", "access": "root"});
    let refusal = web.refused("invalid", "delegate", unknown);
    assert!(refusal.text("message").contains("read-only"), "{refusal}");
}

#[test]
fn the_ends_of_a_delegation_write_to_each_other_whatever_their_class() {
    let team = Team::new();
    let (wild, other) = (reckless(&team, "wild"), team.start("other"));
    wild.call("delegate", job("puppet", "local"));
    let worker = team.newcomer();
    worker.receive();

    wild.send(&worker.id, "Hurry.");
    worker.send("wild", "I will.");
    assert_eq!(
        (worker.inbox_texts(), wild.inbox_texts()),
        (vec!["Hurry.".into()], vec!["I will.".into()])
    );
    send_held(&team, &wild, &other.name, "You too.", "permission_class");
}
