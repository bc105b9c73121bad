//! A repository goes into a VM that may reach nothing, and a branch comes back and lands.

use std::fs;

use recado_testkit::{JsonExt, Team, assert_has, eventually, stdout_of};
use serde_json::json;

use crate::vm::Vm;
use crate::worker::{self, Worker};

#[test]
#[ignore = "needs scripts/build-shim and scripts/install-vm"]
fn a_branch_from_the_vm_is_reviewed_checked_and_landed() {
    let team = Team::new();
    let vm = Vm::new(&team, |image| {
        image.script("/bin/worker", worker::SCRIPT);
        image.script("/etc/rc", "exec recado-shim guest\n");
        image.installed_program("git");
    });
    let (socket, start) = (vm.host_socket(), json!(vm.start_command()));
    let machine = format!(
        "[machines.lab]\nlisten = 'unix:{}'\nstart = {start}\nreach = []",
        socket.display()
    );
    team.configure(&format!("checks = [['grep', 'VM', 'README']]\n{machine}\n{}", worker::PROFILE));
    let repository = team.repository("lead");
    let shell = |lines| stdout_of(team.command("sh").args(["-ec", lines]).current_dir(&repository));
    shell("head -c 500000 /dev/urandom >large; git add .; git commit -qm Large");
    let lead = team.start("lead");
    let delegate = |title: &str| {
        let job = json!({"title": title, "brief": title, "nickname": title, "tool": "worker", "workspace": "lab", "worktree": true});
        let id = lead.call("delegate", job).text("delegation_id").to_owned();
        vm.await_boot();
        let session = eventually("the delegate", || {
            team.rows(&["sessions"]).into_iter().find(|it| it["name"] == title)
        });
        let worker = Worker::connect(&vm, session.text("session_id"));
        worker.call("wait", json!({}));
        (id, worker)
    };

    let (id, worker) = delegate("first");
    vm.run(&format!(
        "cd {} && test -s large && echo From the VM. >>README && git branch main && git tag v1",
        worker.folder()
    ));
    let base = shell("git for-each-ref");
    worker.call("deliver", json!({"summary": "Add a line"}));
    let review = lead.call("review", json!({"delegation_id": id}));
    assert_has!(review, {"into": "main", "ahead": 1, "files": [{"path": "README", "added": 1}]});
    assert_eq!(
        shell("git for-each-ref"),
        format!("{base}\n{} commit\trefs/heads/{}", review.text("head"), review.text("branch"))
    );

    assert_has!(lead.call("merge", json!({"delegation_id": id})), {"status": "held"});
    assert_has!(team.recado(&["merge", &id]), {"status": "landed"});
    assert_eq!(
        shell("cat README; git branch; git fsck --no-dangling"),
        "A project.\nFrom the VM.\n* main"
    );

    shell("touch newer; git add .; git commit -qm Newer");
    let (_, worker) = delegate("second");
    assert_eq!(vm.run(&format!("ls -1 {}", worker.folder())), "README\nlarge\nnewer");
    let log = fs::read_to_string(team.home.path().join("host.log")).unwrap();
    let packs = log
        .split("copying a pack of ")
        .skip(1)
        .map(|it| it.split(' ').next().unwrap().parse().unwrap());
    let packs: Vec<u64> = packs.collect();
    assert!(matches!(packs[..], [first, 0..2000, 0..2000] if first > 500_000), "{packs:?}");
}
