//! A conflict goes back to its author, who only edits files.

use recado_testkit::{JsonExt, assert_has};
use serde_json::json;

use super::{CHECKS, Project, assert_says, await_note};
use crate::git::Job;

#[test]
fn a_conflict_brings_its_author_back_and_markers_never_land() {
    let project = Project::new(CHECKS);
    let job = project.delivered("Job", "sed -i 's/^5$/five/' list");
    project.lead.call("close_delegation", json!({"delegation_id": job.id, "verdict": "accepted"}));
    job.worker.await_exit();
    project.shell("sed -i 's/^5$/V/' list; touch mine; git add .; git commit -qm Mine");
    let base = project.main();
    assert_has!(project.lead.call("review", json!({"delegation_id": job.id})), {"behind": 1, "conflicts": ["list"]});

    let id = project.ask_and_approve(&job);
    assert_says(project.await_landing(&id, "conflict").text("reason"), &["list"]);
    assert_eq!((project.main(), project.checked()), (base, vec![]));
    await_note(&project.lead, "is mending that");
    let job = Job { worker: project.next_agent(), ..job };
    assert_says(&await_note(&job.worker, "did not land"), &["list", "no git command"]);
    assert_says(&job.read("list"), &["<<<<<<<", "five\n=======\nV\n"]);
    assert!(job.folder.join("mine").exists());

    let refusal = job.worker.refused("wrong_state", "deliver", json!({"summary": "Done."}));
    assert_says(refusal.text("message"), &["conflict markers", "list"]);
    let delivery = project.deliver(&job, "sed -i '/^[<=>]\\{7\\}/d' list");
    assert_has!(delivery, {"conflicts": null, "changed": {"files": 1, "added": 1, "removed": 0}});
    project.await_landing(&project.ask_and_approve(&job), "landed");
    assert_says(&project.read("list"), &["4\nfive\nV\n6"]);
    project.assert_tidy();
}

#[test]
fn markers_that_an_agent_has_committed_itself_go_back_too() {
    let project = Project::new("");
    let (base, job) = (project.main(), project.begin("Job", json!({})));
    let lines =
        "printf '<<<<<<< ours\\na\\n=======\\nb\\n>>>>>>> theirs\\n' >>list; git commit -qam Oops";
    assert_has!(project.deliver(&job, lines), {"conflicts": ["list"]});
    assert_says(&project.recado_fails(&["merge", &job.id]), &["conflict markers are left in list"]);
    await_note(&job.worker, "conflict markers");
    assert_eq!(project.main(), base);
}

#[test]
fn conflicts_that_have_no_markers_are_settled_by_editing_too() {
    let project = Project::new("");
    let job = project.delivered("Job", "echo more >>README; printf 'a\\0' >image");
    project.shell("git rm -q README; printf 'b\\0' >image; git add .; git commit -qm Mine");
    assert_says(&project.recado_fails(&["merge", &job.id]), &["README, image"]);
    project.deliver(&job, "rm README; printf 'c\\0' >image");
    project.recado(&["merge", &job.id]);
    assert_eq!((project.shell("ls"), project.read("image")), ("image\nlist".into(), "c\0".into()));
}
