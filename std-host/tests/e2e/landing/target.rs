//! The target branch and the person's checkout of it: nothing of theirs is lost.

use std::fs;

use recado_testkit::{JsonExt, Team, assert_has};
use serde_json::json;

use super::{CHECKS, Project, assert_says, shell, write_script};
use crate::small_disk::{fill, on_a_small_disk};

#[test]
fn a_commit_to_the_target_during_the_checks_is_checked_too() {
    let project = Project::new(CHECKS);
    let job = project.delivered("Job", "touch theirs");
    project.close_gate();
    let id = project.ask_and_approve(&job);
    project.await_checks(1);
    project.shell("touch mine; git add mine; git commit -qm Mine");
    project.open_gate();
    project.await_landing(&id, "landed");
    assert_eq!(project.checked()[1..], [project.main()]);
    assert_eq!(project.shell("ls"), "README\nlist\nmine\ntheirs");
    project.assert_tidy();
}

#[test]
fn a_lead_can_have_work_squashed_into_another_branch_with_its_own_message() {
    let project = Project::new("");
    project.shell("git branch release");
    let (base, job) = (project.main(), project.delivered("Two steps", "touch a"));
    project.deliver(&job, "touch b");
    let arguments =
        json!({"delegation_id": job.id, "into": "release", "squash": true, "message": "Add both"});
    let landing = project.lead.call("merge", arguments);
    assert_has!(landing, {"status": "held", "into": "release"});

    project.recado(&["approve", landing.text("landing_id")]);
    project.await_landing(landing.text("landing_id"), "landed");
    assert_eq!(project.shell("git log --format='%P %B' -1 release"), format!("{base} Add both"));
    assert_eq!(project.shell("git ls-tree --name-only release"), "README\na\nb\nlist");
    assert_eq!(project.main(), base);
}

/// On macOS, the new name leads to the old file before anything has moved.
#[test]
fn a_rename_that_changes_only_the_case_lands() {
    let project = Project::new(CHECKS);
    let job = project.delivered("Job", "git mv README Readme; echo More >>Readme");
    project.await_landing(&project.ask_and_approve(&job), "landed");
    assert_eq!(project.shell("ls; tail -n 1 Readme"), "Readme\nlist\nMore");
    project.assert_tidy();
}

#[test]
fn the_persons_files_in_the_way_block_a_landing_until_they_are_gone() {
    let project = Project::new(CHECKS);
    project.shell("echo 'ignored*' >.git/info/exclude");
    let cases = [
        ("echo A >>README", "README", "", "git checkout -q README"),
        ("echo B >>README", "README", "git add README", "git reset -q --hard"),
        ("echo C >untracked", "untracked", "", "rm untracked"),
        ("echo D >ignored; git add -f ignored", "ignored", "", "rm ignored"),
        ("mkdir folder; echo E >folder/file", "folder", "", "rm folder"),
    ];
    for (theirs, file, stage, clear) in cases {
        let (base, job) = (project.main(), project.delivered(theirs, theirs));
        project.shell(&format!("echo Mine >{file}; {stage}"));
        let id = project.ask_and_approve(&job);
        assert_says(
            project.await_landing(&id, "blocked").text("reason"),
            &[file, "commit, stash or move"],
        );
        assert_says(project.session("lead").text("needs_you"), &["a landing waits"]);
        assert_eq!((project.main(), project.read(file)), (base, "Mine\n".into()));
        project.shell(clear);
        project.await_landing(&id, "landed");
    }
    assert_eq!(project.checked().len(), cases.len());
    project.assert_tidy();
}

#[test]
fn the_persons_other_changes_stay_as_they_are() {
    let project = Project::new("");
    let job = project.delivered("Job", "touch theirs");
    let status = project.shell("echo staged >>README; git add README; echo edited >>README; rm list; touch new; git status --porcelain");
    project.recado(&["merge", &job.id]);
    assert_eq!(project.shell("test -e theirs; git status --porcelain"), status);
    assert_eq!(project.read("README"), "A project.\nstaged\nedited\n");
}

#[test]
fn a_target_in_the_middle_of_a_rebase_or_a_merge_waits() {
    let project = Project::new(CHECKS);
    project.shell("git switch -qc side; echo side >list; git commit -qam Side; git switch -q main; echo main >list; git commit -qam Main");
    for (begin, end) in [("rebase", "git rebase --skip"), ("merge", "git merge --abort")] {
        let job = project.delivered(begin, &format!("touch {begin}"));
        project.shell(&format!("git switch -qC other main~; echo {begin} >list; git commit -qam Other; git switch -q main; echo again {begin} >list; git commit -qam Again; ! git {begin} other"));
        let (base, id) = (project.main(), project.ask_and_approve(&job));
        assert_says(project.await_landing(&id, "blocked").text("reason"), &[begin]);
        assert_eq!(project.main(), base);
        project.shell(&format!("{end} || git rebase --abort"));
        project.await_landing(&id, "landed");
        assert_eq!(project.checked().last(), Some(&project.main()));
        assert_eq!(project.shell(&format!("test -e {begin}; git status --porcelain")), "");
    }
}

#[test]
fn a_target_that_is_checked_out_elsewhere_or_nowhere_lands_too() {
    let project = Project::new("");
    let [first, second] =
        ["first", "second"].map(|it| project.delivered(it, &format!("touch {it}")));
    project.shell("git switch -qc topic; touch first");
    project.recado(&["merge", &first.id]);
    assert_eq!(project.shell("git status --porcelain --branch"), "## topic\n?? first");

    project.shell("git worktree add -q ../elsewhere main");
    project.recado(&["merge", &second.id]);
    assert_eq!(
        project.shell("cd ../elsewhere; git status --porcelain; ls"),
        "README\nfirst\nlist\nsecond"
    );
}

#[test]
fn a_change_in_a_second_checkout_of_the_target_leaves_the_first_as_it_was() {
    // This git edits the file at the last moment, when the first checkout has already been moved.
    let team = Team::new();
    let (git, fuse) = (shell(&team, &team.path(""), "command -v git"), team.path("fuse"));
    let edit = format!("rm {} 2>/dev/null && echo mine >>README", fuse.display());
    let script =
        format!(r#"case "$PWD $*" in */second*read-tree*) {edit} ;; esac; exec {git} "$@""#);
    write_script(&team, &team.path("bin/git"), &script);
    let project = Project::of(team, CHECKS);
    let job = project.delivered("Job", "echo theirs >>README");
    project.shell("git worktree add -qf ../second main");
    project.close_gate();
    let id = project.ask_and_approve(&job);
    project.await_checks(1);
    project.write("fuse", "");
    project.open_gate();
    project.await_landing(&id, "blocked");
    assert_eq!(project.shell("git status --porcelain; cat README"), "A project.");

    project.shell("git -C ../second checkout -q README");
    project.await_landing(&id, "landed");
    assert_eq!(project.shell("tail -qn 1 README ../second/README"), "theirs\ntheirs");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs namespaces")]
fn a_full_disk_stops_a_landing_and_loses_nothing() {
    on_a_small_disk(
        "landing::target::a_full_disk_stops_a_landing_and_loses_nothing",
        "lead",
        |team| {
            let project = Project::of(team, CHECKS);
            let job =
                project.delivered("Job", "head -c 3000000 /dev/urandom >large; echo more >>README");
            project.shell("touch mine; git add mine; git commit -qm Mine");
            let (base, hog) = (project.main(), project.folder.join(".git/hog"));

            // git cannot even write the merge.
            fill(&hog);
            assert_says(&project.recado_fails(&["merge", &job.id]), &["No space left"]);
            assert_has!(project.exchange(&job.id), {"status": "delivered"});
            fs::remove_file(&hog).unwrap();

            project.close_gate();
            let id = project.ask_and_approve(&job);
            project.await_checks(1);
            fill(&hog);
            project.open_gate();
            assert_says(project.await_landing(&id, "blocked").text("reason"), &["is full"]);
            assert_eq!((project.main(), project.read("README")), (base, "A project.\n".into()));
            fs::remove_file(&hog).unwrap();
            project.await_landing(&id, "landed");
            project.assert_tidy();
        },
    );
}
