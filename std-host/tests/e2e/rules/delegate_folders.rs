//! Where a delegate may be started without the operator's approval.

use std::os::unix::fs::symlink;
use std::path::Path;

use super::*;

/// Delegates into a folder. The brief is unique, to avoid the brake on duplicates.
fn delegate_to(team: &Team, asker: &Agent, machine: &str, folder: impl AsRef<Path>) -> Value {
    let brief = format!("Job {}.", team.rows(&["delegations"]).len());
    let folder = folder.as_ref();
    asker.call(
        "delegate",
        json!({"title": "Job", "brief": brief, "workspace": machine, "folder": folder}),
    )
}

#[track_caller]
fn assert_starts_in(team: &Team, result: &Value, folder: impl AsRef<Path>) {
    assert_has!(result, {"held": null});
    assert_eq!(team.next_agent().info().folder, folder.as_ref());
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
        team.recado(&["deny", &assert_held(&team, &result, "other_folder")]);
    }
    assert!(team.all_agents_claimed());

    let own = team.folder("web/src");
    assert_starts_in(&team, &delegate_to(&team, &lead, "local", "src"), own);
}

#[test]
fn a_folder_that_the_operator_works_in_is_not_held_but_a_delegates_is() {
    let team = Team::new();
    let (api, other) = (team.repository("api"), team.repository("other"));
    let [web, _api] = team.start_all(["web", "api"]);
    assert_starts_in(&team, &delegate_to(&team, &web, "local", &api), &api);
    let inner = team.folder("api/src");
    assert_starts_in(&team, &delegate_to(&team, &web, "local", &inner), &inner);

    // An approval covers only one delegation.
    for _ in 0..2 {
        let result = delegate_to(&team, &web, "local", &other);
        team.recado(&["approve", &assert_held(&team, &result, "other_folder")]);
        assert_eq!(team.next_agent().info().folder, other);
    }
}

#[test]
fn approve_always_covers_one_asker_and_one_folder() {
    let team = Team::new();
    let (docs, other) = (team.folder("docs"), team.folder("other"));
    let [web, api] = team.start_all(["web", "api"]);
    let first = assert_held(&team, &delegate_to(&team, &web, "local", &docs), "other_folder");
    team.recado(&["approve", &first, "--always"]);
    team.next_agent();

    team.recado(&["restart"]);
    assert_starts_in(&team, &delegate_to(&team, &web, "local", &docs), &docs);
    assert_held(&team, &delegate_to(&team, &web, "local", other), "other_folder");
    assert_held(&team, &delegate_to(&team, &api, "local", docs), "other_folder");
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
        assert_held(&team, &delegate_to(&team, &far, "local", folder), "onto_local");
    }
    let anywhere = |brief, machine| {
        far.call("delegate", json!({"title": "Job", "brief": brief, "workspace": machine}))
    };
    let id = assert_held(&team, &anywhere("First.", "local"), "onto_local");
    assert!(team.all_agents_claimed());
    assert_has!(anywhere("Second.", "ci"), {"held": null});
    team.next_agent();

    team.recado(&["approve", &id, "--always"]);
    team.next_agent();
    assert_has!(anywhere("Third.", "local"), {"held": null});
    assert_held(&team, &delegate_to(&team, &far, "local", "~/.ssh"), "onto_local");
}
