//! `kill -9` at every step of a landing.

use std::fs;
use std::path::PathBuf;

use recado_testkit::{JsonExt, Team, until};
use serde_json::json;

use super::{CHECKS, Project, is_empty, shell, write_script};

/// Puts a `git` on the `PATH` that counts its runs while the file `fuse` exists. The fuse has a number
/// and a lock file. At that run, it kills the holder of that lock, and then goes on as an orphan.
fn install_counting_git(team: &Team) {
    let (real, root) = (shell(team, &team.path(""), "command -v git"), team.path(""));
    let script = format!(
        r#"cd {}; if read -r at lock 2>/dev/null <fuse && echo >>runs && [ "$(wc -l <runs)" -ge "$at" ] && rm fuse 2>/dev/null
        then kill -9 "$(cat "$lock")"; fi; cd "$OLDPWD"; exec {real} "$@""#,
        root.display()
    );
    write_script(team, &team.path("bin/git"), &script);
}

/// Lands one commit after another, killing the holder of `lock` one run of git later each time.
fn kill_at_every_step(lock: fn(&Team) -> PathBuf) {
    let team = Team::new();
    install_counting_git(&team);
    let project = Project::of(team, CHECKS);
    let solo = project.run(&["puppet", "--dir", project.folder.to_str().unwrap(), "--worktree"]);
    for step in 1.. {
        solo.run(&["touch", &format!("theirs-{step}")]);
        project.shell(&format!("touch mine-{step}; git add .; git commit -qm Mine"));
        let (base, landing) = (project.main(), solo.call("merge", json!({})));
        project.write("runs", "");
        let fuse = project.write("fuse", &format!("{step} {}\n", lock(&project).display()));
        // The host may die before it has answered.
        project.command("recado").args(["approve", landing.text("landing_id")]).output().unwrap();
        let landed = project.await_landing(landing.text("landing_id"), "landed");
        let was_spared = fs::remove_file(fuse).is_ok();

        let main = project.main();
        assert_eq!(
            project.shell("git log -1 --format=%P"),
            format!("{base} {}", landing.text("head")),
            "step {step}"
        );
        assert!(landed["commit"] == main && project.checked().contains(&main), "step {step}");
        assert_eq!(
            project.shell(&format!("test -e theirs-{step}; git status --porcelain")),
            "",
            "step {step}"
        );
        assert_eq!(
            solo.inbox_texts().iter().filter(|it| it.contains("has landed")).count(),
            1,
            "step {step}"
        );
        if was_spared {
            assert!(step > 10, "a landing took only {step} runs of git");
            break;
        }
    }
    project.recado(&["discard", &solo.id, "--yes"]);
    until("the scratch checkouts to go", || is_empty(&project.home.checks()));
    project.assert_tidy();
}

#[test]
fn the_host_may_die_at_any_step() {
    kill_at_every_step(|team| team.home.host_lock());
}

#[test]
fn the_guest_may_die_at_any_step() {
    kill_at_every_step(|team| team.home.guest_lock());
}

#[test]
fn a_held_a_checking_and_a_queued_landing_outlive_both() {
    let project = Project::new(CHECKS);
    let jobs = ["a", "b", "c"].map(|it| project.delivered(it, &format!("touch {it}")));
    project.close_gate();
    let [held, checking, queued] = [
        project.ask(&jobs[0]),
        project.ask_and_approve(&jobs[1]),
        project.ask_and_approve(&jobs[2]),
    ];
    project.await_checks(1);
    project.kill_guest();
    project.kill_host();
    project.await_landing(&held, "held");
    project.await_checks(2);
    project.open_gate();
    for id in [checking, queued] {
        project.await_landing(&id, "landed");
    }
    assert_eq!(project.shell("ls"), "README\nb\nc\nlist");
    project.recado(&["approve", &held]);
    project.await_landing(&held, "landed");
    project.assert_tidy();
}
