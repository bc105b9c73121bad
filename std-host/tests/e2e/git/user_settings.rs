//! User settings that change what plain git does must not change what Recado sees.

use recado_testkit::assert_has;
use serde_json::json;

use super::{Job, shell, team_per_git};

#[test]
fn gc_works_with_safe_bare_repository_set_to_explicit() {
    for team in team_per_git() {
        let repository = team.repository("lead");
        shell(&team, &repository, "git config --global safe.bareRepository explicit");
        let lead = team.start("lead");
        let job = Job::begin(&team, &lead);
        assert_eq!(job.cancel_and_gc(&team, &lead), None);
        assert_eq!(team.git(&repository, &["branch", "--list", "recado/*"]), "");
        assert_eq!(team.git(&repository, &["worktree", "list"]).lines().count(), 1);
    }
}

#[test]
fn untracked_files_count_where_git_status_hides_them() {
    for scope in ["--global", "--local"] {
        for team in team_per_git() {
            let repository = team.repository("lead");
            shell(&team, &repository, &format!("git config {scope} status.showUntrackedFiles no"));
            let lead = team.start("lead");
            let job = Job::begin(&team, &lead);
            assert_eq!(shell(&team, &job.folder, "touch new; git status --porcelain"), "");
            assert_has!(job.deliver(&lead), {"dirty": false, "changed": {"files": 1}});
            shell(&team, &job.folder, "touch newer");
            assert_eq!(job.cancel_and_gc(&team, &lead).unwrap(), "it has untracked files");

            assert_eq!(shell(&team, &repository, "touch new; git status --porcelain"), "");
            let started = lead.call("delegate", json!({"title": "Job", "brief": "Do it."}));
            assert!(started.to_string().contains("uncommitted changes"), "{started}");
        }
    }
}
