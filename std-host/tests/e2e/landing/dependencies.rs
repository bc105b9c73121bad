//! Delegations that start only after others have landed.

use recado_testkit::assert_has;

use super::*;

impl Project {
    /// Delegates after the delegation `earlier`, and returns the new id.
    #[track_caller]
    fn after(&self, earlier: &str, title: &str) -> String {
        let arguments = json!({"title": title, "brief": "Do it.", "after": [earlier]});
        let result = self.lead.call("delegate", arguments);
        assert_has!(result, {"status": "waiting"});
        result.text("delegation_id").to_owned()
    }

    /// Waits for the delegate of a delegation that has been waiting.
    #[track_caller]
    fn started(&self, id: &str) -> Job {
        let worker = self.next_agent();
        assert_has!(worker.receive(), {"kind": "brief", "delegation_id": id});
        Job { id: id.to_owned(), folder: worker.info().folder, worker }
    }
}

#[test]
fn a_chain_of_three_waits_through_restarts_and_each_starts_from_the_last_result() {
    let project = Project::new("");
    project.configure(&format!("{NO_BRAKES}max_delegates = 1\n"));
    let mut job = project.begin("step 0", json!({}));
    let mut waiting = vec![job.id.clone()];
    for step in 1..=3 {
        waiting.push(project.after(&waiting[step - 1], &format!("step {step}")));
    }
    // What the lead has checked out does not decide where they start.
    project.shell("git switch -qc elsewhere");

    for step in 0..=3 {
        project.kill_host();
        project.deliver(&job, &format!("echo {step} >>steps"));
        waiting[step + 1..].iter().for_each(|id| project.await_status(id, "waiting"));
        assert!(project.all_agents_claimed());
        project.await_landing(&project.ask_and_approve(&job), "landed");
        if let Some(next) = waiting.get(step + 1) {
            job = project.started(next);
        }
    }
    assert_eq!(project.shell("git show main:steps"), "0\n1\n2\n3");
}

#[test]
fn accepting_starts_the_next_only_if_there_is_nothing_to_land() {
    let project = Project::new("");
    let (survey, change) =
        (project.delivered("survey", "true"), project.delivered("change", "touch new"));
    let (next, last) = (project.after(&survey.id, "next"), project.after(&change.id, "last"));

    let accept = |job: &Job| json!({"delegation_id": job.id, "verdict": "accepted"});
    let closed = project.lead.call("close_delegation", accept(&change));
    assert!(closed.text("next").contains("Another delegation waits"), "{closed}");
    project.lead.call("close_delegation", accept(&survey));
    project.started(&next);
    assert_has!(project.exchange(&last), {"status": "waiting", "after": [change.id]});

    project.await_landing(&project.ask_and_approve(&change), "landed");
    assert!(project.started(&last).folder.join("new").exists());
}

#[test]
fn a_rejection_fails_the_whole_chain_behind_it_with_notes() {
    let project = Project::new("");
    let first = project.delivered("first", "touch new");
    let second = project.after(&first.id, "second");
    let third = project.after(&second, "third");

    project.recado(&["close", &first.id, "rejected"]);
    [&second, &third].iter().for_each(|id| project.await_status(id, "failed"));
    let notes = project.lead.inbox_texts().join("\n");
    assert_says(&notes, &[&first.id, "it was rejected", &second, "it has failed"]);
    assert!(project.all_agents_claimed());
    assert_has!(project.recado(&["digest"])["failed"], [{"title": "second"}, {"title": "third"}]);

    let late = json!({"title": "late", "brief": "Do it.", "after": [first.id]});
    assert_says(&project.lead.begin("delegate", late).result().text, &["will not land"]);
}
