//! A new worktree is ready to work in, whatever the asker's repository is like.

use recado_testkit::{JsonExt, NO_BRAKES, Team, assert_has, assert_says};
use serde_json::json;

use crate::git::{Job, shell};
use crate::landing::Project;

#[test]
fn submodules_are_checked_out_at_any_depth_with_no_network() {
    let project = Project::new("checks = [['test', '-e', 'lib/inner/README']]\n");
    let [_, outer] = ["inner", "outer"].map(|it| project.repository(it));
    let git = "git -c protocol.file.allow=always";
    shell(&project, &outer, &format!("{git} submodule -q add ../inner; git commit -qm Inner"));
    project.shell(&format!("{git} submodule -q add ../outer lib; {git} submodule -q update --init --recursive; git commit -qm Lib; rm -rf ../inner ../outer"));
    let job = project.delivered(
        "Job",
        "test -e lib/inner/README; test -z \"$(git status --porcelain)\"; touch a",
    );
    project.recado(&["merge", &job.id]);
    assert!(!job.folder.exists());
    assert_eq!(
        project.shell("git status --porcelain; git -C lib/inner rev-parse --show-toplevel"),
        project.folder.join("lib/inner").to_str().unwrap()
    );
}

#[test]
fn the_ignored_files_that_worktreeinclude_names_are_copied() {
    let project = Project::new("");
    project.shell("printf '.env*\nbuild\n' >.gitignore; git add .; git commit -qm Ignore; mkdir web build; touch .env web/.env.local build/out draft");
    for (number, saved) in
        [".env*\ndraft\n", "\u{feff}.env*\r\n# A remark.\r\ndraft"].into_iter().enumerate()
    {
        project.write("lead/.worktreeinclude", saved);
        let job = project.begin(&number.to_string(), json!({}));
        assert_eq!(shell(&project, &job.folder, "git ls-files --others"), ".env\nweb/.env.local");
        assert_eq!(job.cancel_and_gc(&project, &project.lead), None);
    }
    for unreadable in [".\0e\0n\0v\0", ".env\rdraft\r"] {
        project.write("lead/.worktreeinclude", unreadable);
        let job = project
            .lead
            .call("delegate", json!({"title": "Job", "brief": format!("{unreadable:?}")}));
        assert_says(job.text("warning"), &["Nothing was copied"]);
    }
}

#[test]
fn git_crypt_and_lfs_files_are_readable_and_stay_stored_as_they_were() {
    let setups = [
        ("git-crypt init; echo 'data filter=git-crypt diff=git-crypt' >.gitattributes", "GITCRYPT"),
        ("git lfs install --local; git lfs track data", "git-lfs"),
    ];
    for (setup, stored) in setups {
        let team = Team::new();
        shell(
            &team,
            &team.repository("lead"),
            &format!("{setup}; echo plain >data; git add .; git commit -qm Data"),
        );
        let lead = team.start("lead");
        let job = Job::begin(&team, &lead);
        assert_eq!(job.read("data"), "plain\n");
        shell(&team, &job.folder, "test -z \"$(git status --porcelain)\"; echo more >>data");
        job.deliver(&lead);
        team.recado(&["merge", &job.id]);
        let shown = shell(
            &team,
            &team.path("lead"),
            "git status --porcelain; cat data; git cat-file blob main:data | tr -cd '[:print:]'",
        );
        assert!(shown.starts_with("plain\nmore\n") && shown.contains(stored), "{shown}");
    }
}

#[test]
fn a_failed_start_leaves_no_branch() {
    for (settings, damage) in [
        ("", "rm .git/objects/$(git rev-parse HEAD:list | sed 's|..|&/|')"),
        ("worktree_setup = ['false']\n", "true"),
    ] {
        let project = Project::new(settings);
        project.shell(damage);
        let job = project.lead.call("delegate", json!({"title": "Job", "brief": "Do it."}));
        project.await_status(job.text("delegation_id"), "failed");
        assert_eq!(project.shell("git branch; git worktree list | wc -l"), "* main\n1");
    }
}

#[test]
fn a_branchs_name_is_transliterated_and_gets_around_a_branch_called_recado() {
    let project = Project::new("");
    let branch = |title: &str| {
        project.exchange(&project.begin(title, json!({})).id).text("branch").to_owned()
    };
    assert!(branch("Überprüfe die Größe").starts_with("recado/uberprufe-die-grosse-"));
    project.shell("git worktree list --porcelain | grep -q recado/; git branch -m $(git branch --list 'recado/*' --format='%(refname:short)') moved; git branch recado");
    assert!(branch("Проверка").starts_with("recado-proverka-"));
    project.write("lead/.recado.toml", "branch_prefix = 'agents/'");
    assert!(branch("Third").starts_with("agents/third-"));
}

#[test]
fn the_top_folder_of_a_bare_layout_delegates_and_lands() {
    let team = Team::new();
    team.repository("origin");
    let layout = "git clone -q --bare ../origin .bare; echo 'gitdir: ./.bare' >.git; git worktree add -q main main";
    shell(&team, &team.folder("lead"), layout);
    let lead = team.start("lead");
    let job = Job::begin(&team, &lead);
    shell(&team, &job.folder, "test -e README; touch a");
    job.deliver(&lead);
    team.recado(&["merge", &job.id]);
    assert_eq!(shell(&team, &team.path("lead/main"), "git status --porcelain; ls"), "README\na");
}

#[test]
fn where_no_worktree_can_be_made_the_result_says_so() {
    let team = Team::with(NO_BRAKES);
    shell(&team, &team.folder("new"), "git init -q");
    shell(
        &team,
        &team.repository("outer"),
        "echo notes >.git/info/exclude; mkdir notes; touch notes/a",
    );
    for (folder, cause) in [("new", "no commit yet"), ("outer/notes", "ignores it")] {
        let folder = team.path(folder);
        let asker = team.run(&["puppet", "--dir", folder.to_str().unwrap()]);
        let shared = asker.call("delegate", json!({"title": "Job", "brief": "Do it."}));
        assert_has!(shared, {"branch": null, "folder": folder});
        assert_says(&shared.to_string(), &["share", cause]);
        team.next_agent();
        let refusal = asker.refused(
            "invalid",
            "delegate",
            json!({"title": "Job", "brief": "Again.", "worktree": true}),
        );
        assert_says(refusal.text("message"), &[cause]);
        assert_says(
            &team.recado_fails(&[
                "run",
                "puppet",
                "-d",
                "--worktree",
                "--dir",
                folder.to_str().unwrap(),
            ]),
            &[cause],
        );
    }
}

#[test]
fn each_repository_gets_its_own_setup_and_a_missing_program_is_skipped() {
    let team = Team::new();
    let own = format!(
        "[projects.'{}']\nworktree_setup = ['touch', 'ready']",
        team.repository("web").display()
    );
    team.configure(&format!("worktree_setup = ['no-such-installer']\n{own}"));
    team.repository("api");
    let [web, api] = team.start_all(["web", "api"]);
    assert!(Job::begin(&team, &web).folder.join("ready").exists());
    let job = api.call("delegate", json!({"title": "Job", "brief": "Do it."}));
    assert_says(&job.to_string(), &["skipped", "no-such-installer"]);
    assert_eq!(team.next_agent().receive()["kind"], "brief");
}

#[test]
fn gc_knows_a_squashed_or_rebased_branch_as_merged() {
    let project = Project::new("");
    for (name, by_hand) in [
        ("a", "git merge -q --squash $branch; git commit -qm Squashed"),
        ("b", "git cherry-pick main..$branch"),
        ("c", "true"),
    ] {
        let job = project.delivered(name, &format!("echo 1 >{name}"));
        let branch = project.deliver(&job, &format!("echo 2 >{name}")).text("branch").to_owned();
        // The file changes again afterwards, so the trees alone do not show the merge.
        project.shell(&format!("branch={branch}; git commit -q --allow-empty -m Other; {by_hand}; echo 3 >{name}; git add .; git commit -qm Later"));
        assert_eq!(job.cancel_and_gc(&project, &project.lead).is_none(), name != "c", "{by_hand}");
    }
}

#[test]
fn a_delegate_starts_from_a_base_or_from_uncommitted_files() {
    let project = Project::new("");
    let first = project.delivered("First", "touch first");
    let status = project.shell("git branch old HEAD~; echo staged >>README; git add README; touch draft; git status --porcelain");
    for (arguments, files) in [
        (json!({"base": "old"}), "README"),
        (json!({"base": first.id}), "README\nfirst\nlist"),
        (json!({"uncommitted": true}), "README\ndraft\nlist"),
    ] {
        let job = project.begin(&arguments.to_string(), arguments);
        assert_eq!(shell(&project, &job.folder, "git status --porcelain; ls"), files);
    }
    assert_eq!(project.shell("git status --porcelain"), status);
    let job = project
        .lead
        .call("delegate", json!({"title": "Job", "brief": "Do it.", "base": "--orphan"}));
    project.await_status(job.text("delegation_id"), "failed");
    crate::landing::await_note(&project.lead, "no branch or commit");
}

#[test]
fn a_large_worktrees_index_is_refreshed_without_hiding_an_edit() {
    let project = Project::new("");
    project
        .shell("for name in $(seq 2000); do echo old >$name; done; git add .; git commit -qm Many");
    let job = project.begin("Job", json!({}));
    // This has the size of the old text, and most likely its time too.
    shell(&project, &job.folder, "echo new >2000");
    let is_newer = "test $(stat -c %Y $(git rev-parse --git-path index)) -gt $(stat -c %Y list)";
    recado_testkit::until("the refresh", || job.worker.try_run(&["sh", "-c", is_newer]).success);
    assert_has!(job.deliver(&project.lead), {"changed": {"files": 1}});
}
