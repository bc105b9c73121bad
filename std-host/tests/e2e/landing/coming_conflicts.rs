//! Delegates whose changes would conflict are told while they work.

use recado_testkit::assert_has;
use serde_json::json;

use super::{Project, assert_says, await_note};

#[test]
fn uncommitted_edits_that_would_conflict_get_one_note_that_wakes_nobody() {
    let project = Project::new("");
    let edits = [("ann", "s/^5$/five/"), ("bob", "s/^5$/V/"), ("cy", "s/^15$/XV/")];
    let [ann, bob, cy] = edits.map(|(name, edit)| {
        let job = project.begin(name, json!({"nickname": name}));
        job.worker.run(&["sed", "-i", edit, "list"]);
        job
    });
    project.lead.inbox();
    project.lead.idle();
    cy.worker.call("report", json!({"text": "Begun."}));

    assert_says(&await_note(&ann.worker, "conflict"), &["@bob", "list"]);
    assert_says(&await_note(&bob.worker, "conflict"), &["@ann", "list"]);
    project.assert_no_notice(&project.lead);
    let mail = project.lead.inbox();
    assert_has!(mail, [{"kind": "report"}, {"kind": "note"}]);
    assert_says(&mail[1].to_string(), &["@ann", "@bob", "list"]);
    assert_eq!(ann.worker.run(&["git", "status", "--porcelain"]), " M list");

    // The next warning shows that the same conflict was looked at again, and not repeated.
    ann.worker.run(&["sh", "-c", "echo one >new"]);
    cy.worker.run(&["sh", "-c", "echo two >new"]);
    cy.worker.idle();
    assert_says(&await_note(&cy.worker, "conflict"), &["@ann", "new"]);
    assert_eq!((ann.worker.inbox().len(), bob.worker.inbox().len()), (1, 0));
}
