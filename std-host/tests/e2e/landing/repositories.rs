//! A conflict and a landing in repositories as people really have them.

use recado_testkit::{NO_BRAKES, Team, assert_has};

use super::{assert_says, shell};
use crate::git::Job;

/// Makes the repository `origin`, in which `app/list` is the file that both sides edit.
const ORIGIN: &str = "cd origin; mkdir app other; seq 9 >app/list; touch other/a; git add .; git commit -qm One; git commit -qm Two --allow-empty; cd ..";

/// Runs `setup`, which has to leave a checkout in `checkout`. A lead in its folder `app` then has a
/// delegate's work landed, through a conflict.
#[track_caller]
fn assert_lands(checkout: &str, init: &str, setup: &str) {
    let team = Team::with(&format!("checks = [['grep', 'five', 'app/list']]\n{NO_BRAKES}"));
    shell(&team, &team.path(""), &format!("git init -q {init} origin; {ORIGIN}; {setup}"));
    let folder = team.path(checkout).join("app");
    let lead = team.run(&["puppet", "--dir", folder.to_str().unwrap()]);
    let job = Job::begin(&team, &lead);
    shell(&team, &job.folder, "sed -i s/^5/five/ list");
    assert_has!(job.deliver(&lead), {"changed": {"files": 1, "added": 1}});
    let as_person = "git -c user.name=Me -c user.email=me@example.org -c commit.gpgSign=false";
    shell(&team, &folder, &format!("sed -i s/^5/V/ list; {as_person} commit -qnam Mine"));
    assert_says(&team.recado_fails(&["merge", &job.id]), &["conflicts with", "app/list"]);

    job.worker.inbox();
    lead.inbox();
    shell(&team, &job.folder, r"sed -i '/^\([<=>|]\{7\}\|5\)/d' list");
    assert_has!(job.deliver(&lead), {"changed": {"files": 1, "added": 1, "removed": 0}});
    assert_has!(team.recado(&["merge", &job.id]), {"cleanup": "Its worktree and branch are removed."});
    let state = shell(
        &team,
        &folder,
        "git status --porcelain; git fsck --no-dangling; tr -d '\\r' <list | xargs",
    );
    assert_eq!(state, "1 2 3 4 five V 6 7 8 9");
}

#[test]
fn a_shallow_a_sparse_and_a_linked_checkout() {
    assert_lands("lead", "", "git clone -q --depth 1 file://$PWD/origin lead");
    assert_lands(
        "lead",
        "",
        "git clone -q --sparse origin lead; git -C lead sparse-checkout set --sparse-index app",
    );
    assert_lands(
        "lead",
        "",
        "git -C origin worktree add -q -b feature/x ../lead; git -C origin pack-refs --all",
    );
}

#[test]
fn unusual_names_and_formats() {
    assert_lands("my 'shöp'", "-b trunk/ü", r#"mv origin "my 'shöp'""#);
    assert_lands("origin", "--object-format=sha256", "true");
    assert_lands(
        "lead",
        "",
        "git clone -q --separate-git-dir=$PWD/kept origin lead; git -C lead update-index --split-index",
    );
}

#[test]
fn the_persons_own_git_settings() {
    let settings = "core.autocrlf=true commit.gpgSign=true merge.ff=only merge.conflictStyle=zdiff3 color.ui=always \
                    diff.noprefix=true rerere.enabled=true feature.manyFiles=true i18n.logOutputEncoding=UTF-16";
    let set = format!("for it in {settings}; do git config --global ${{it%=*}} ${{it#*=}}; done");
    assert_lands(
        "lead",
        "",
        &format!("{set}; git clone -q origin lead; ln -s /bin/false lead/.git/hooks/pre-commit"),
    );
    assert_lands("origin", "", "rm home/.gitconfig");
}
