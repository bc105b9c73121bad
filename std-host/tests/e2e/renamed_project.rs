//! A project folder is renamed while an agent works in it, and a fresh clone takes its old path.

use std::fs;

use recado_testkit::*;
use serde_json::json;

#[test]
fn files_a_delivery_and_a_delegation_come_from_the_renamed_folder() {
    let team = Team::new();
    let (old, new) = (team.repository("web"), team.path("renamed"));
    let [web, api] = team.start_all(["web", "api"]);
    web.call("delegate", json!({"title": "Beside", "brief": "Work here.", "worktree": false}));
    let beside = team.next_agent();
    beside.receive();
    fs::rename(&old, &new).unwrap();
    team.git(&new, &["clone", "--quiet", ".", old.to_str().unwrap()]);
    fs::write(new.join("README"), "The agent's own.").unwrap();
    team.git(&new, &["switch", "--quiet", "--create", "topic"]);
    team.git(&new, &["commit", "--quiet", "--all", "--message=Mine"]);

    web.call("send_message", json!({"to": "api", "text": "Here.", "files": ["README"]}));
    let message = api.receive();
    let file = message["files"][0].as_str().unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), "The agent's own.");
    beside.call("deliver", json!({"summary": "Done."}));
    assert_has!(web.receive(), {"branch": "topic", "dirty": false});
    assert_has!(team.session("web"), {"folder": new});

    let (_, worker) = team.delegate(&web, "the job");
    assert_eq!(worker.run(&["cat", "README"]), "The agent's own.");
}
