//! The host runs in the VM with its folder on an ext4 disk, and the VM is killed under load. Whatever
//! Recado had acknowledged by then must be there after the next boot.
//!
//! `RECADO_POWER_CUTS` sets the number of cuts.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;
use std::{env, thread};

use recado_testkit::{JsonExt, NO_BRAKES, Sandbox, poll_for, program};
use serde_json::Value;

use crate::vm::{TIMEOUT, Vm};

const AGENTS: &str = r#"
[agents.idle]
command = ["cat"]
[agents.reader]
command = ["reader"]
resume = ["reader"]
"#;

/// An agent that reads its mail twice a second.
const READER: &str = r#"#!/bin/sh
call='"method":"tools/call","params":{"name":"read_inbox"}'
exec 3<&0 </dev/null
while sleep 0.5; do echo "{\"jsonrpc\":\"2.0\",\"id\":$((id += 1)),$call}"; done | recado-shim mcp >/dev/null
"#;

const SET_UP: &str = "mkdir ~/.recado ~/project && cp /etc/recado.toml ~/.recado/config.toml && cd ~/project \
    && git config --global user.name Test && git config --global user.email test@example.org \
    && git init -q -b main && seq 1000 >README && git add . && git commit -qm Begin && sync \
    && recado run reader --name reader --detach";

/// What a person does about a git command that a power cut has stopped halfway.
const REPAIR: &str = "cd ~/project && find .git -name '*.lock' -exec rm {} + && git reset -q --hard && git clean -qfd";

/// The lines that `load.sh` has printed, as a kind and a name each.
#[derive(Default)]
struct Acknowledged(BTreeSet<(String, String)>);

impl Acknowledged {
    fn add(&mut self, console: &str) {
        let lines = console
            .lines()
            .filter_map(|it| it.trim().strip_prefix("acknowledged ")?.split_once(' '));
        self.0.extend(lines.map(|(kind, name)| (kind.to_owned(), name.to_owned())));
    }

    fn of(&self, kind: &str) -> Vec<&str> {
        self.0.iter().filter(|it| it.0 == kind).map(|it| &*it.1).collect()
    }

    /// Those of a kind for which `found` lacks the line that `expected` gives.
    fn missing(&self, kind: &str, found: &str, expected: fn(&str) -> String) -> Vec<&str> {
        let found = BTreeSet::from_iter(found.lines());
        self.of(kind).into_iter().filter(|name| !found.contains(&*expected(name))).collect()
    }
}

#[test]
#[ignore = "needs scripts/build-shim and scripts/install-vm"]
fn nothing_acknowledged_is_lost_to_a_power_cut() {
    let cuts = env::var("RECADO_POWER_CUTS").map_or(2, |it| it.parse().expect("a number"));
    let sandbox = Sandbox::new();
    let vm = Vm::new(&sandbox, |image| {
        image.program(program(), "/bin/recado");
        image.installed_program("git");
        image.script("/bin/load", include_str!("load.sh"));
        image.script("/bin/reader", READER);
        image.script("/etc/recado.toml", &format!("checks = [['true']]\n{NO_BRAKES}{AGENTS}"));
    });
    vm.add_disk();
    vm.boot();
    vm.run(&format!("mount /dev/vda /root && {SET_UP}"));

    let mut acknowledged = Acknowledged::default();
    for cut in 0..cuts {
        vm.run(&format!("load {cut} >/dev/null 2>/dev/console &"));
        let is_busy = || {
            ["message", "file", "landing"]
                .iter()
                .all(|it| vm.console().contains(&format!("acknowledged {it}")))
        };
        assert!(poll_for(TIMEOUT, || is_busy().then_some(())).is_some(), "the load does not start");
        // Every other cut comes at once after a landing, and the others at any moment of the next one.
        thread::sleep(Duration::from_millis(cut % 2 * (RandomState::new().hash_one(cut) % 4000)));
        acknowledged.add(&vm.cut_power());

        vm.boot();
        vm.run("mount /dev/vda /root");
        check_repository(&vm, &acknowledged);
        vm.run(REPAIR);
        check_messages(&vm, &acknowledged);
        check_worktrees(&vm, &acknowledged, cut);
        vm.run("recado resume reader");
        println!("nothing is missing after cut {} of {cuts}", cut + 1);
    }
    let lost = acknowledged.missing("unsynced", &vm.run("cat ~/unsynced || true"), str::to_owned);
    assert!(
        !lost.is_empty(),
        "the cuts have lost nothing that was not synced, so they prove nothing"
    );
    let counts = ["message", "file", "worktree", "landing", "unsynced"]
        .map(|it| (it, acknowledged.of(it).len()));
    println!(
        "{cuts} cuts; acknowledged: {counts:?}; unsynced lines that were lost: {}",
        lost.len()
    );
}

/// Checks the landings before Recado runs, so that it cannot redo one.
fn check_repository(vm: &Vm, acknowledged: &Acknowledged) {
    vm.run("cd ~/project && git fsck --no-dangling");
    for listing in ["git --no-pager grep --no-color -h job- main", "awk 1 job-*"] {
        let found = vm.run(&format!("cd ~/project && {listing} || true"));
        assert_eq!(
            acknowledged.missing("landing", &found, str::to_owned),
            [""; 0],
            "`{listing}` lacks these"
        );
    }
}

fn check_messages(vm: &Vm, acknowledged: &Acknowledged) {
    let relayed = json(vm, "recado timeline --kind message --decision relayed");
    let mut texts: Vec<_> = relayed.as_array().unwrap().iter().map(|it| it.text("text")).collect();
    texts.sort_unstable();
    assert!(texts.windows(2).all(|pair| pair[0] != pair[1]), "a message was relayed twice");
    let texts = texts.join("\n");
    assert_eq!(acknowledged.missing("message", &texts, |it| format!("Message {it}.")), [""; 0]);
    assert_eq!(acknowledged.missing("file", &texts, |it| format!("File {it}.")), [""; 0]);
    let ends = vm.run("find ~/.recado/inbox -name 'file-*' | xargs tail -q -n 1");
    assert_eq!(acknowledged.missing("file", &ends, |it| format!("Line 500 of {it}.")), [""; 0]);
}

/// Checks that the last worktree before this cut can still be reviewed, and has lost none of its files.
fn check_worktrees(vm: &Vm, acknowledged: &Acknowledged, cut: u64) {
    let (landed, prefix) = (acknowledged.of("landing"), format!("job-{cut}-"));
    for name in acknowledged.of("worktree") {
        if name.starts_with(&prefix) && !landed.contains(&name) {
            let review = json(vm, &format!("recado diff {name} --stat"));
            assert!(review.list("files").iter().all(|it| it["path"] == name), "{review:#}");
        }
    }
}

fn json(vm: &Vm, command: &str) -> Value {
    serde_json::from_str(&vm.run(&format!("{command} --json 2>/dev/console"))).unwrap()
}
