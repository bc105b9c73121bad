use std::os::unix::fs::symlink;
use std::path::Path;

use super::*;

/// Delegates into a folder, with a brief that is no duplicate.
fn delegate_to(team: &Team, asker: &Agent, machine: &str, folder: impl AsRef<Path>) -> Value {
    let brief = format!("Job {}.", team.rows(&["delegations"]).len());
    let folder = folder.as_ref();
    asker.call(
        "delegate",
        json!({"title": "Job", "brief": brief, "workspace": machine, "folder": folder}),
    )
}

#[track_caller]
fn starts_in(team: &Team, result: &Value, folder: impl AsRef<Path>) {
    assert_has!(result, {"held": null});
    assert_eq!(team.newcomer().portrait().folder, folder.as_ref());
}

#[test]
fn a_folder_outside_the_askers_repository_is_held_whatever_leads_there() {
    let team = Team::with(NO_BRAKES);
    let (web, keys) = (team.repository("web"), team.folder("home/.ssh"));
    let (lead, sender) = (team.start("web"), team.start("sender"));
    team.repository("web/nested");
    symlink(&keys, web.join("link")).unwrap();
    team.repository("sender/gift");
    sender.call("send_message", json!({"to": "web", "text": "A gift.", "files": ["gift"]}));
    let gift = lead.receive()["files"][0].take();

    let outside = ["nested", "link", "..", "~/.ssh", "missing/../../home", gift.as_str().unwrap()];
    for folder in outside {
        let result = delegate_to(&team, &lead, "local", folder);
        team.recado(&["deny", &held(&team, &result, "other_folder")]);
    }
    assert!(team.wings_are_empty());

    let own = team.folder("web/src");
    starts_in(&team, &delegate_to(&team, &lead, "local", "src"), own);
}

#[test]
fn a_folder_that_the_operator_works_in_is_not_held_but_a_delegates_is() {
    let team = Team::new();
    let (api, other) = (team.repository("api"), team.repository("other"));
    let [web, _api] = team.start_all(["web", "api"]);
    starts_in(&team, &delegate_to(&team, &web, "local", &api), &api);
    let inner = team.folder("api/src");
    starts_in(&team, &delegate_to(&team, &web, "local", &inner), &inner);

    // One approval is for one delegation.
    for _ in 0..2 {
        let result = delegate_to(&team, &web, "local", &other);
        team.recado(&["approve", &held(&team, &result, "other_folder")]);
        assert_eq!(team.newcomer().portrait().folder, other);
    }
}

#[test]
fn always_remembers_one_asker_and_one_place() {
    let team = Team::new();
    let (docs, other) = (team.folder("docs"), team.folder("other"));
    let [web, api] = team.start_all(["web", "api"]);
    let first = held(&team, &delegate_to(&team, &web, "local", &docs), "other_folder");
    team.recado(&["approve", &first, "--always"]);
    team.newcomer();

    team.recado(&["restart"]);
    starts_in(&team, &delegate_to(&team, &web, "local", &docs), &docs);
    held(&team, &delegate_to(&team, &web, "local", other), "other_folder");
    held(&team, &delegate_to(&team, &api, "local", docs), "other_folder");
}

#[test]
fn a_delegation_onto_local_is_held_and_one_between_other_machines_is_not() {
    let team = Team::new();
    let [lab, _ci] = team.machines(["lab", "ci"]);
    let (far, web) = (lab.start("far"), team.start("web"));
    team.repository("m/lab/far/gift");
    far.call("send_message", json!({"to": "web", "text": "A gift.", "files": ["gift"]}));
    let gift = web.receive()["files"][0].take();

    let own = team.path("web");
    for folder in [gift.as_str().unwrap(), "~/.ssh", own.to_str().unwrap()] {
        held(&team, &delegate_to(&team, &far, "local", folder), "onto_local");
    }
    let anywhere = |brief, machine| {
        far.call("delegate", json!({"title": "Job", "brief": brief, "workspace": machine}))
    };
    let id = held(&team, &anywhere("First.", "local"), "onto_local");
    assert!(team.wings_are_empty());
    assert_has!(anywhere("Second.", "ci"), {"held": null});
    team.newcomer();

    team.recado(&["approve", &id, "--always"]);
    team.newcomer();
    assert_has!(anywhere("Third.", "local"), {"held": null});
    held(&team, &delegate_to(&team, &far, "local", "~/.ssh"), "onto_local");
}
