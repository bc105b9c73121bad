//! A repository goes to another machine, and only the delegate's branch comes back.

use std::fs;

use recado_testkit::{JsonExt, Machine, Team, assert_has};
use serde_json::{Value, json};

use super::{CHECKS, Project, assert_says, await_note};

/// A project whose team has the machine `lab`, which may reach nothing.
fn with_lab() -> Project {
    let team = Team::new();
    let settings = format!("{CHECKS}{}", team.machine("lab").settings("reach = []"));
    let project = Project::of(team, &settings);
    lab(&project).power_on();
    project
}

fn lab(project: &Project) -> Machine<'_> {
    project.machine("lab")
}

fn in_lab() -> Value {
    json!({"workspace": "lab", "worktree": true})
}

/// The size of each pack that has been copied.
fn pack_sizes(project: &Project) -> Vec<u64> {
    let log = fs::read_to_string(project.home.path().join("host.log")).unwrap();
    log.split("copying a pack of ")
        .skip(1)
        .map(|it| it.split(' ').next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn a_branch_comes_back_through_the_same_review_and_checks() {
    let project = with_lab();
    project.shell("head -c 300000 /dev/urandom >large; echo .env | tee .gitignore >.worktreeinclude; git add .; git commit -qm Large; touch .env");
    let first = project.begin("First", in_lab());
    assert!(
        first.folder.starts_with(lab(&project).home.work()) && !first.folder.join(".env").exists()
    );
    assert_has!(project.deliver(&first, "sed -i 's/^5$/five/' list"), {"changed": {"files": 1}});
    assert_says(
        project.lead.call("review", json!({"delegation_id": first.id})).text("diff"),
        &["+five"],
    );

    project.shell("sed -i 's/^5$/V/' list; git commit -qam Mine");
    project.await_landing(&project.ask_and_approve(&first), "conflict");
    await_note(&first.worker, "no git command");
    project.deliver(&first, "grep -q ======= list; sed -i '/^[<=>]\\{7\\}/d' list");
    project.await_landing(&project.ask_and_approve(&first), "landed");
    assert_eq!(project.checked(), [project.main()]);
    assert_says(&project.read("list"), &["five\nV"]);
    project.assert_tidy();
    recado_testkit::until("the lab's worktree to go", || !first.folder.exists());

    project.shell("touch newer; git add .; git commit -qm Newer");
    assert!(project.begin("Second", in_lab()).folder.join("newer").exists());
    let sizes = pack_sizes(&project);
    assert!(sizes[0] > 300_000 && sizes[1..].iter().all(|&it| it < 3000), "{sizes:?}");
}

#[test]
fn what_comes_back_can_write_only_the_delegates_branch() {
    let project = with_lab();
    project.shell("git branch private $(git commit-tree -m Private HEAD^{tree})");
    let (refs, private) =
        (project.shell("git for-each-ref"), project.shell("git rev-parse private"));
    let job = project.begin("Job", in_lab());
    assert!(!job.worker.try_run(&["git", "cat-file", "-e", &private]).success);

    let others = "touch a; git add a; git commit -qm A; git tag v1; git branch main; git replace HEAD~ HEAD~2";
    let delivery = project.deliver(&job, others);
    let own = format!("{} commit\trefs/heads/{}", delivery.text("head"), delivery.text("branch"));
    assert_eq!(project.shell("git for-each-ref"), format!("{refs}\n{own}"));

    let hostile = r#"hook=$(printf '100755 blob %s\tconfig\n' $(git rev-parse HEAD:a) | git mktree)
        tree=$(printf '040000 tree %s\t.git\n' $hook | git mktree); git update-ref HEAD $(git commit-tree -p HEAD -m Hostile $tree)"#;
    job.worker.run(&["sh", "-ec", hostile]);
    let refusal = job.worker.refused("unavailable", "deliver", json!({"summary": "Again."}));
    assert_says(refusal.text("message"), &["index-pack"]);
    assert_eq!(
        project.shell(
            "git for-each-ref; git fsck --no-dangling 2>&1; ls .git/objects | grep tmp || true"
        ),
        format!("{refs}\n{own}")
    );
}
