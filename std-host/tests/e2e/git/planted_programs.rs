//! Plants a marker program in every place from which git could run one, and checks that Recado
//! triggers none.

use std::fs;
use std::path::Path;

use recado_testkit::{Agent, JsonExt, Team, assert_has};
use serde_json::json;

use super::{
    Job, assert_only_plain_git_runs, delegation_failure, shell, team_per_git, write_script,
};
use crate::landing::await_note;

/// Every setting in git-config(1) that names a program to run, except filters and hooks. The
/// driver, tool or remote is called `x`.
const SETTINGS: &str = "
    alias.status alias.x browser.x.cmd browser.x.path core.alternateRefsCommand core.askPass
    core.editor core.fsmonitor core.gitProxy core.pager core.sshCommand credential.helper
    diff.external diff.x.command diff.x.textconv difftool.x.cmd difftool.x.path
    gc.recentObjectsHook gpg.openpgp.program gpg.program gpg.ssh.defaultKeyCommand gpg.ssh.program
    gpg.x509.program guitool.x.cmd hook.x.command imap.tunnel instaweb.httpd
    interactive.diffFilter man.x.cmd man.x.path merge.x.driver mergetool.x.cmd mergetool.x.path
    pager.branch pager.config pager.status pager.worktree remote.x.receivepack remote.x.uploadpack
    sendemail.ccCmd sendemail.headerCmd sendemail.sendmailCmd sendemail.smtpServer sendemail.toCmd
    sequence.editor submodule.x.update tar.x.command trailer.x.cmd trailer.x.command
    uploadpack.packObjectsHook";
const FILTERS: &str = "filter.x.clean filter.x.smudge filter.y.process";

/// The settings that make git use those programs.
const ENABLING_SETTINGS: &str = "
[commit]\ngpgSign = true\n[log]\nshowSignature = true\n[diff]\ntool = x\nsubmodule = diff
[merge]\ntool = x\ndefault = x\n[web]\nbrowser = x\n[man]\nviewer = x\n[gc]\nauto = 1
[submodule]\nrecurse = true\n[status]\nsubmoduleSummary = true\n[protocol]\nallow = always
[hook \"x\"]\nevent = post-checkout\nevent = reference-transaction\nevent = post-index-change
";

/// Every hook of githooks(5).
const HOOKS: &str = "
    applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist p4-pre-submit
    p4-prepare-changelist post-applypatch post-checkout post-commit post-index-change post-merge
    post-receive post-rewrite post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit
    pre-push pre-rebase pre-receive prepare-commit-msg proc-receive push-to-checkout
    reference-transaction sendemail-validate update";

/// Creates a repository in the current folder, whose `.gitattributes` names the drivers.
const INIT: &str = "git init -q -b main; echo one >a; echo one >b; echo one >c; echo '/hooks' >.git/info/exclude
    printf '[ac] diff=x merge=x\na filter=x\nb filter=y\n' >.gitattributes; git add .; git commit -qm Begin";
/// The plain git equivalent of what Recado does. The process filter comes last, since it fails.
const PLAIN_GIT: &str =
    "git branch plain; rm a; git checkout a; touch -d yesterday a; git status -- a
    git diff HEAD~0 -- a; rm b; git checkout b";
const EXPECTED_MARKERS: [&str; 4] =
    ["core.fsmonitor", "post-checkout", "post-index-change", "reference-transaction"];
const EXPECTED_FILTER_MARKERS: [&str; 3] =
    ["filter.x.clean", "filter.x.smudge", "filter.y.process"];

/// Appends to a git configuration file, setting each of these keys to a marker.
fn plant(file: &Path, keys: &str) {
    let mut text = fs::read_to_string(file).unwrap_or_default() + ENABLING_SETTINGS;
    for key in keys.split_whitespace() {
        let (section, name) = key.rsplit_once('.').unwrap();
        let section =
            section.split_once('.').map_or(section.into(), |(it, sub)| format!("{it} \"{sub}\""));
        let escape =
            if key.starts_with("alias") || key.starts_with("submodule") { "!" } else { "" };
        text += &format!("[{section}]\n{name} = {escape}marker {key}\n");
    }
    fs::write(file, text).unwrap();
}

fn plant_hooks(team: &Team, folder: &Path) {
    write_script(team, &folder.join("hook"), r#"marker "${0##*/}""#);
    shell(
        team,
        folder,
        &format!("for name in {}; do ln -s hook $name; done", HOOKS.replace('\n', " ")),
    );
}

/// Creates a worktree, and takes it through a warning, a delivery, a review, a conflict and a landing,
/// which removes it. The result of each step is checked.
#[track_caller]
fn run_worktree_lifecycle(team: &Team, asker: &Agent, folder: &Path) {
    // git reads a file, and so runs its filter, only if its time has changed but its size has not.
    shell(team, folder, "touch -d yesterday a b");
    let [job, other] = [(); 2].map(|()| Job::begin(team, asker));
    assert_eq!([job.read("a"), job.read("b")], ["one\n"; 2]);
    // The work is in `c`, because Recado commits no change to a file whose filter it does not run.
    shell(team, &job.folder, "echo two >c");
    shell(team, &other.folder, "echo six >c; touch -d yesterday a b");
    other.worker.call("deliver", json!({"summary": "Done."}));
    await_note(&job.worker, "conflict");
    job.worker.call("deliver", json!({"summary": "Done."}));
    assert!(team.recado(&["diff", &job.id]).text("diff").contains("+two"));
    team.recado(&["merge", &other.id, "--squash"]);
    assert!(team.recado_fails(&["merge", &job.id]).contains("conflicts with main"));
    job.worker.inbox();
    shell(team, &job.folder, "echo ten >c; touch -d yesterday a b");
    job.worker.call("deliver", json!({"summary": "Resolved."}));
    assert_has!(team.recado(&["merge", &job.id]), {"cleanup": "Its worktree and branch are removed."});
    assert_eq!(fs::read_to_string(folder.join("c")).unwrap(), "ten\n");
}

#[test]
fn nothing_runs_from_a_repository_that_an_agent_made() {
    let places = [
        ("config", "true"),
        ("included", "git config include.path included"),
        ("conditional", "git config includeIf.gitdir:/.path conditional"),
        ("config.worktree", "git config extensions.worktreeConfig true"),
    ];
    for team in team_per_git() {
        for (number, (file, line)) in places.into_iter().enumerate() {
            let name = format!("lead{number}");
            let (lead, folder) = (team.start(&name), team.path(&name));
            lead.run(&["sh", "-ec", &format!("{INIT}; {line}")]);
            plant(&folder.join(".git").join(file), &format!("{SETTINGS} {FILTERS}"));
            plant_hooks(&team, &folder.join(".git/hooks"));

            run_worktree_lifecycle(&team, &lead, &folder);
            assert_only_plain_git_runs(
                &team,
                &folder,
                PLAIN_GIT,
                &[&EXPECTED_MARKERS[..], &EXPECTED_FILTER_MARKERS].concat(),
            );
        }
    }
}

#[test]
fn nothing_runs_from_the_operators_settings_or_from_files_in_the_tree_that_they_name() {
    for team in team_per_git() {
        let folder = team.folder("lead");
        let includes =
            "git config include.path ../hooks/shared; git config core.hooksPath $PWD/hooks";
        shell(&team, &folder, &format!("{INIT}; {includes}"));
        let lead = team.start("lead");
        plant_hooks(&team, &folder.join("hooks"));
        plant(&folder.join("hooks/shared"), FILTERS);
        plant(&folder.join(".git/config"), SETTINGS);
        plant(&team.path("home/.gitconfig"), SETTINGS);

        run_worktree_lifecycle(&team, &lead, &folder);
        assert_only_plain_git_runs(
            &team,
            &folder,
            PLAIN_GIT,
            &[&EXPECTED_MARKERS[..], &EXPECTED_FILTER_MARKERS].concat(),
        );
    }
}

#[test]
fn nothing_runs_from_variables_or_from_a_path_that_leads_into_the_tree() {
    for mut team in team_per_git() {
        let folder = team.folder("lead");
        shell(&team, &folder, INIT);
        write_script(&team, &folder.join("hooks/git"), "marker git");
        let path = shell(&team, &folder, "echo $PATH");
        team.set_env("PATH", format!("hooks:{}/hooks:{path}", folder.display()));
        team.set_env("GIT_CONFIG_PARAMETERS", "'core.fsmonitor=marker core.fsmonitor'");
        team.set_env("GIT_CONFIG_COUNT", "1");
        team.set_env("GIT_CONFIG_KEY_0", "filter.x.smudge");
        team.set_env("GIT_CONFIG_VALUE_0", "marker filter.x.smudge");
        team.set_env("GIT_EXEC_PATH", folder.join("hooks"));

        run_worktree_lifecycle(&team, &team.start("lead"), &folder);
        let plain = format!("git status; PATH={path}; rm a; git checkout a");
        assert_only_plain_git_runs(
            &team,
            &folder,
            &plain,
            &["git", "core.fsmonitor", "filter.x.smudge"],
        );
    }
}

#[test]
fn a_worktree_redirected_to_another_repository_is_not_followed() {
    for team in team_per_git() {
        let (folder, decoy) = (team.folder("lead"), team.folder("decoy"));
        shell(&team, &folder, INIT);
        shell(&team, &decoy, &format!("{INIT}; git commit -qm Decoy --allow-empty"));
        plant(&decoy.join(".git/config"), &format!("{SETTINGS} {FILTERS}"));
        let (lead, head) = (team.start("lead"), team.git(&folder, &["rev-parse", "HEAD"]));

        let job = Job::begin(&team, &lead);
        fs::write(job.folder.join(".git"), format!("gitdir: {}/.git\n", decoy.display())).unwrap();
        assert_has!(job.deliver(&lead), {"head": head, "dirty": false});
        let nested = Job::begin(&team, &job.worker);
        assert_eq!(team.git(&nested.folder, &["rev-parse", "HEAD"]), head);
        assert!(job.cancel_and_gc(&team, &lead).unwrap().contains("no longer the worktree"));
        assert_only_plain_git_runs(&team, &job.folder, "git status", &["core.fsmonitor"]);

        let job = Job::begin(&team, &lead);
        let redirect =
            format!("echo {}/.git >$(git rev-parse --git-dir)/commondir", decoy.display());
        shell(&team, &job.folder, &redirect);
        assert_has!(job.deliver(&lead), {"head": null});
        assert!(delegation_failure(&team, &job.worker).contains("commondir does not lead"));
        assert!(job.cancel_and_gc(&team, &lead).unwrap().contains("commondir does not lead"));
        assert_only_plain_git_runs(&team, &job.folder, "git status", &["core.fsmonitor"]);
    }
}

#[test]
fn a_bare_repository_among_the_files_is_not_used() {
    for team in team_per_git() {
        let folder = team.repository("lead").join("docs");
        let lead = team.run(&["puppet", "--dir", team.folder(&folder).to_str().unwrap()]);
        let bare =
            "git clone -q --bare .. .; git config core.bare false; git config core.worktree .";
        shell(&team, &folder, bare);
        plant(&folder.join("config"), SETTINGS);

        let (_, worker) = team.delegate(&lead, "the job");
        assert_eq!(worker.info().folder, folder);
        worker.call("deliver", json!({"summary": "Done."}));
        assert_only_plain_git_runs(&team, &folder, "git status", &["core.fsmonitor"]);
    }
}

#[test]
fn a_submodules_changes_are_seen_without_its_settings() {
    for team in team_per_git() {
        let folder = team.repository("lead");
        let lead = team.start("lead");
        let job = Job::begin(&team, &lead);
        let module = team.folder(job.folder.join("module"));
        shell(&team, &module, INIT);
        let add = "git submodule -q add ./module module; git config -f .gitmodules submodule.module.ignore none
            git commit -qam Module";
        shell(&team, &job.folder, add);
        team.git(
            &folder,
            &["merge", "--ff-only", &shell(&team, &job.folder, "git rev-parse HEAD")],
        );
        plant(&module.join(".git/config"), &format!("{SETTINGS} {FILTERS}"));

        shell(&team, &module, "touch -d yesterday a");
        assert_has!(job.deliver(&lead), {"dirty": false});
        shell(&team, &module, "echo two >a");
        assert_has!(job.deliver(&lead), {"dirty": true});
        assert!(job.cancel_and_gc(&team, &lead).unwrap().contains("another repository"));
        assert_only_plain_git_runs(
            &team,
            &job.folder,
            "git status",
            &["core.fsmonitor", "filter.x.clean"],
        );
    }
}

#[test]
fn a_partial_clone_fetches_nothing() {
    for team in team_per_git() {
        let folder = team.folder("lead");
        let partial = "git config core.repositoryFormatVersion 1; git config extensions.partialClone x
            git config remote.x.url 'ext::marker ext'; git config remote.x.promisor true
            git config protocol.allow always; rm .git/objects/$(git rev-parse HEAD:a | sed 's|..|&/|')";
        shell(&team, &folder, &format!("{INIT}; {partial}"));

        assert!(delegation_failure(&team, &team.start("lead")).contains("cannot make a worktree"));
        assert_eq!(fs::read_dir(team.home.work()).unwrap().count(), 0);
        assert_only_plain_git_runs(&team, &folder, "git worktree add ../plain", &["ext"]);
    }
}
