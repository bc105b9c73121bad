//! Delegates' folders, with real git.

use std::time::SystemTime;

use recado_core::SessionId;
use recado_core::wire::{Order, Report};
use recado_git as git;
use recado_profile::{Place, Plan};

use crate::rig::{ONE, Rig, TWO, until, written};

fn repository(rig: &Rig) {
    let commit = "git -c user.name=Test -c user.email=test@example.org commit -qm first";
    rig.shell(
        &format!("git init -q api; cd api; mkdir src; echo 1 >src/a; git add .; {commit}"),
        &[],
    );
    // Trust the repository, as if the operator had started a session there.
    git::record_operator(&rig.home, &rig.path("api"), SystemTime::now()).unwrap();
}

fn delegate(rig: &mut Rig, id: SessionId, source: &str) {
    let place = Place::Worktree {
        source: rig.path(source),
        branch: format!("work/{}", id.0),
        start: Default::default(),
        required: false,
    };
    rig.launch(
        id,
        &Plan { place, worktree_setup: rig.worktree_setup.clone(), ..rig.plan(id, "plain") },
    );
}

fn placed(rig: &mut Rig, id: SessionId) -> (String, Option<String>, bool) {
    rig.report(id, |report| match report {
        Report::Placed { folder, branch, left_behind, .. } => {
            Some((folder.into(), branch.map(String::from), left_behind))
        }
        _ => panic!("{report:?} came first"),
    })
}

fn set_up_with(rig: &mut Rig, line: &str) {
    rig.worktree_setup = ["sh", "-c", line].map(String::from).into();
}

#[test]
fn a_worktree_starts_at_the_askers_commit_and_subfolder() {
    let mut rig = Rig::new();
    repository(&rig);
    rig.shell("echo 2 >api/src/a", &[]);
    set_up_with(&mut rig, "echo ready >src/b");
    delegate(&mut rig, ONE, "api/src");
    let folder = format!("{}/api-{ONE}/src", rig.home.work().display());
    assert_eq!(placed(&mut rig, ONE), (folder.clone(), Some("work/1".into()), true));
    let seen = rig.inside(ONE, "pwd; git branch --show-current; cat a b");
    assert_eq!(seen, format!("{folder}\nwork/1\n1\nready\n"));
}

#[test]
fn without_a_commit_the_askers_own_folder_is_used() {
    let mut rig = Rig::new();
    rig.shell("mkdir plain; git init -q empty", &[]);
    for (id, source) in [(ONE, "plain"), (TWO, "empty")] {
        delegate(&mut rig, id, source);
        assert_eq!(placed(&mut rig, id), (rig.path(source).display().to_string(), None, false));
    }
}

#[test]
fn a_failed_setup_is_reported_as_the_cause() {
    let mut rig = Rig::new();
    repository(&rig);
    set_up_with(&mut rig, "echo no compiler >&2; exit 4");
    delegate(&mut rig, ONE, "api");
    assert_eq!(rig.ending(ONE), "failed: worktree_setup failed (exit status: 4):\nno compiler");
}

#[test]
fn a_slow_setup_blocks_no_other_launch_and_survives_a_guest_restart() {
    let mut rig = Rig::new();
    repository(&rig);
    set_up_with(
        &mut rig,
        r#"echo >>"$HOME/setups"; while [ -e "$HOME/slow" ]; do sleep 0.05; done"#,
    );
    rig.shell("touch slow", &[]);
    let three = SessionId(3);
    [ONE, three].into_iter().for_each(|id| delegate(&mut rig, id, "api"));
    written(rig.path("setups"), "\n\n");
    rig.start(TWO, "plain");
    rig.order(three, Order::End);
    assert_eq!(rig.ending(three), "failed: it was archived first");

    rig.kill_guest();
    rig.shell("rm slow", &[]);
    rig.start_guest();
    delegate(&mut rig, ONE, "api");
    assert_eq!(placed(&mut rig, ONE).1.unwrap(), "work/1");
    until(|| rig.agent_folder(ONE).join("starts").exists().then_some(()));
    // The start that was given up has left no worktree.
    assert_eq!(rig.shell("git -C api worktree list", &[]).lines().count(), 2);
}
