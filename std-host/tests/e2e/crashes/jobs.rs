//! The delegations that `random_kills` runs, each from its brief to the main branch. These agents' shims
//! are never killed, so every call must succeed.

use std::fs;

use recado_testkit::{Agent, JsonExt, assert_has, eventually, until};
use serde_json::{Value, json};

use crate::landing::{Project, is_empty};

/// Has a delegate write a file and deliver it, and lands that. Returns the delivered commit.
pub fn delegate_and_land(project: &Project, number: usize) -> String {
    let (lead, text) = (&project.lead, format!("Job {number}."));
    let id = lead.call("delegate", json!({"title": "Job", "brief": text}))["delegation_id"].take();
    let worker = project.next_agent();
    await_message(&worker, |it| it["kind"] == "brief" && it["text"] == text);
    worker.run(&["sh", "-c", &format!("echo {number} >job-{number}")]);
    worker.call("deliver", json!({"summary": text}));
    let delivery = await_message(lead, |it| it["kind"] == "deliver" && it["text"] == text);

    // The person commits meanwhile, so that the landing has to merge.
    project.shell("git commit -q --allow-empty -m Mine");
    let landing = lead.call("merge", json!({"delegation_id": id}));
    let is_outcome = |it: &Value| it.text("text").contains(landing.text("landing_id"));
    let outcome = await_message(lead, is_outcome);
    assert!(outcome.text("text").contains("has landed"), "{outcome}");
    worker.await_exit();
    delivery.text("head").to_owned()
}

fn await_message(agent: &Agent, is_awaited: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("a message to {}", agent.name), || {
        let result = agent.call("wait", json!({"timeout_seconds": 1}));
        result.list("messages").iter().find(|it| is_awaited(it)).cloned()
    })
}

/// Asserts that `main` has merged each of these commits once and in order, that every merge was checked,
/// and that nothing is left behind.
pub fn assert_each_landed_once(project: &Project, delivered: &[String]) {
    let (checked, log) =
        (project.checked(), project.shell("git log --merges --reverse --format='%H %P'"));
    let merges: Vec<Vec<_>> = log.lines().map(|line| line.split(' ').collect()).collect();
    assert_eq!(Vec::from_iter(merges.iter().map(|it| it[2])), delivered);
    for (number, merge) in merges.iter().enumerate() {
        assert!(checked.iter().any(|it| it == merge[0]), "{} has landed unchecked", merge[0]);
        assert_eq!(project.read(&format!("job-{number}")), format!("{number}\n"));
    }
    for row in project.rows(&["landings"]) {
        project.await_landing(row.text("landing_id"), "landed");
    }
    // A killed guest's git goes on by itself, and may finish after the next guest has tidied up.
    assert_has!(project.recado(&["gc"]), {"kept": []});
    let checks = project.home.checks();
    until("the checkouts to go", || {
        let mut left = fs::read_dir(project.home.work()).unwrap();
        left.all(|it| it.unwrap().path() == checks) && is_empty(&checks)
    });
    project.assert_tidy();
}
