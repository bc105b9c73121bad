//! A session has the access that the operator gave it, whatever permission class it claims.

use super::*;

fn job(agent: &str, machine: &str) -> Value {
    let brief = format!("As {agent}, on {machine}.");
    json!({"title": "Job", "brief": brief, "tool": agent, "workspace": machine})
}

#[track_caller]
fn claim_bypass(team: &Team, agent: &Agent) {
    agent.run(&["recado", "hook", "busy", "--class", "bypass"]);
    until("the claim to be heard", || team.session(&agent.id)["class"] == "bypass");
}

#[test]
fn a_claim_of_bypass_only_adds_holds() {
    let team = Team::new();
    let [lab, _ci] = team.machines(["lab", "ci"]);
    let (_wild, careful) = (start_reckless(&team, "wild"), team.start("careful"));
    let _far_and_wild = team.run(&["reckless", "--name", "far-wild", "--machine", "lab"]);

    for (claimant, wild) in [(team.start("near"), "wild"), (lab.start("far"), "far-wild")] {
        claim_bypass(&team, &claimant);
        assert_has!(team.session(&claimant.id), {"access": "prompts"});
        send_held(&team, &claimant, wild, "Let me in.", "permission_class");
        send_held(&team, &claimant, "careful", "And you.", "permission_class");
        send_held(&team, &careful, &claimant.name, "Hello.", "permission_class");
        for machine in ["local", "lab", "ci"] {
            assert_held(
                &team,
                &claimant.call("delegate", job("reckless", machine)),
                "wider_permissions",
            );
        }
    }
    assert!(team.all_agents_claimed());
}

#[test]
fn the_operator_can_grant_and_revoke_bypass() {
    let team = Team::new();
    let (wild, web) = (start_reckless(&team, "wild"), team.start("web"));
    claim_bypass(&team, &web);
    send_held(&team, &web, "wild", "Let me in.", "permission_class");
    assert!(!web.try_run(&["recado", "set", "web", "class", "bypass"]).success);

    team.recado(&["set", "web", "class", "bypass"]);
    assert_has!(wild.receive(), {"text": "Let me in."});
    assert_has!(web.call("delegate", job("reckless", "local")), {"held": null});
    assert_has!(team.session(&team.next_agent().id), {"access": "bypass"});

    team.recado(&["set", "web", "class", "prompts"]);
    let again = json!({"title": "Again", "brief": "Again.", "tool": "reckless"});
    assert_held(&team, &web.call("delegate", again), "wider_permissions");
}

#[test]
fn only_a_local_session_can_delegate_bypass_to_another_machine() {
    let team = Team::new();
    let _machines = team.machines(["lab", "ci"]);
    let (near, far) = (start_reckless(&team, "near"), team.run(&["reckless", "--machine", "lab"]));

    assert_held(&team, &far.call("delegate", job("reckless", "ci")), "wider_permissions");
    for (asker, machine) in [(&far, "lab"), (&near, "ci")] {
        assert_has!(asker.call("delegate", job("reckless", machine)), {"held": null});
        assert_has!(team.session(&team.next_agent().id), {"machine": machine, "access": "bypass"});
    }
}

#[test]
fn an_agent_that_cannot_be_made_read_only_is_held() {
    let team = Team::new();
    let web = team.start("web");
    let reader = json!({"title": "Look", "brief": "Only look.", "access": "read-only"});
    assert_held(&team, &web.call("delegate", reader), "wider_permissions");
    let unknown = json!({"title": "Look", "brief": "Look.", "access": "root"});
    let refusal = web.refused("invalid", "delegate", unknown);
    assert!(refusal.text("message").contains("read-only"), "{refusal}");
}

#[test]
fn an_asker_and_its_delegate_can_message_each_other_whatever_their_classes() {
    let team = Team::new();
    let (wild, other) = (start_reckless(&team, "wild"), team.start("other"));
    wild.call("delegate", job("puppet", "local"));
    let worker = team.next_agent();
    worker.receive();

    wild.send(&worker.id, "Hurry.");
    worker.send("wild", "I will.");
    assert_eq!(
        (worker.inbox_texts(), wild.inbox_texts()),
        (vec!["Hurry.".into()], vec!["I will.".into()])
    );
    send_held(&team, &wild, &other.name, "You too.", "permission_class");
}
