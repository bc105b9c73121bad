//! The host runs outside the VM. The guest connects to CID 2, which arrives on a Unix socket
//! outside, as it does under Firecracker.

use std::fs;
use std::path::Path;

use recado_testkit::{JsonExt, Team, assert_has, eventually, signal, stdout_of, until};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::vm::Vm;
use crate::worker::{self, Worker};

/// Prints a checksum and the name of each file below the current folder, here or in the VM.
const CHECKSUMS: &str = "find . -type f -exec sha256sum {} + | sort";

#[test]
#[ignore = "needs scripts/build-shim and scripts/install-vm"]
fn a_delegation_starts_the_vm_and_files_come_back() {
    let team = Team::new();
    let vm = lab(&team);
    let lead = team.start("lead");
    let samples = team.folder("lead/samples");
    fs::write(team.folder("lead/samples/día 1").join("-notes.txt"), "Mind the gap.\n").unwrap();
    // This is several times vsock's buffer, so that it exercises flow control.
    let readings: Vec<_> = (0..500_000_u32).flat_map(u32::to_le_bytes).collect();
    fs::write(samples.join("readings.bin"), &readings).unwrap();
    assert_eq!(vm.starts(), 0);

    let job = json!({
        "title": "Convert", "brief": "Convert the readings.",
        "tool": "worker", "workspace": "lab", "files": ["samples"],
    });
    let job = lead.call("delegate", job);
    let id = job.text("delegation_id");
    vm.await_boot();
    let child = eventually("the delegate", || {
        team.rows(&["sessions"]).into_iter().find(|row| row["machine"] == "lab")
    });
    let worker = Worker::connect(&vm, child.text("session_id"));
    let panes = vm.run("tmux -S ~/.recado/tmux.sock list-panes -a -F '#{pane_pid}'");
    assert_eq!(panes, worker.pid());

    let mail = worker.call("wait", json!({}));
    assert_has!(mail, {"messages": [{"kind": "brief", "text": "Convert the readings."}]});
    let received = only_file(&mail["messages"][0]);
    assert!(received.starts_with("/root/.recado/inbox/"), "{received}");
    let sent = checksums(&team, &samples);
    assert_eq!(sent.lines().count(), 2);
    assert_eq!(vm.run(&format!("cd {received} && {CHECKSUMS}")), sent);

    let asking = worker.begin("ask", json!({"question": "Which byte order?"}));
    let question = lead.call("wait", json!({"delegation_id": id}))["messages"][0].take();
    assert_has!(question, {"kind": "ask", "text": "Which byte order?"});
    lead.call("answer", json!({"ask_id": question["ask_id"], "text": "Swap each pair."}));
    assert_has!(worker.finish(asking), {"answered": true, "answer": "Swap each pair."});

    let folder = worker.folder();
    vm.run(&format!("dd conv=swab bs=64k if={received}/readings.bin of={folder}/swapped.bin"));
    worker.call("deliver", json!({"summary": "Swapped.", "files": ["swapped.bin"]}));
    let delivery = lead.call("wait", json!({"delegation_id": id}))["messages"][0].take();
    assert_has!(delivery, {"kind": "deliver", "text": "Swapped."});
    let returned = Path::new(only_file(&delivery));
    assert!(returned.starts_with(team.home.inbox()), "{returned:?}");
    let swapped: Vec<_> = readings.chunks(2).flat_map(|pair| [pair[1], pair[0]]).collect();
    assert!(fs::read(returned).unwrap() == swapped, "the file came back changed");

    lead.call("close_delegation", json!({"delegation_id": id, "verdict": "accepted"}));
    await_exit(&vm, &worker);
    assert_eq!(vm.starts(), 1);
}

#[test]
#[ignore = "needs scripts/build-shim and scripts/install-vm"]
fn after_the_host_is_killed_the_sync_reports_which_agents_exited() {
    let team = Team::new();
    let vm = lab(&team);
    let lead = team.start("lead");
    let [survivor, victim] = ["stayer", "leaver"].map(|name| {
        let started =
            team.recado(&["run", "worker", "--machine", "lab", "--name", name, "--detach"]);
        let worker = Worker::connect(&vm, started.text("session_id"));
        assert_has!(worker.call("list_peers", json!({})), {"you": {"name": name}});
        worker
    });
    let guest = vm.run("cat ~/.recado/guest.lock");
    let waiting = survivor.begin("wait", json!({"timeout_seconds": 600}));
    team.await_state("stayer", "waiting");

    // The stopped host never reads the report of this exit, so the next host can learn of it only
    // from the guest's sync.
    signal(team.host_pid(), Signal::STOP);
    vm.run(&format!("kill -9 {}", victim.pid()));
    await_exit(&vm, &victim);
    team.kill_host();

    team.await_state("leaver", "ended");
    team.await_state("stayer", "waiting");
    lead.send("stayer", "Still there?");
    assert_has!(survivor.finish(waiting), {"messages": [{"from": "@lead", "text": "Still there?"}]});
    survivor.call("send_message", json!({"to": "lead", "text": "Yes."}));
    assert_has!(lead.receive(), {"from": "@stayer", "text": "Yes."});
    assert_eq!(vm.run("cat ~/.recado/guest.lock"), guest);
    assert_eq!(vm.starts(), 1);
}

/// Configures a VM that is off as the machine `lab`. At boot, it runs the guest with no arguments.
fn lab(team: &Team) -> Vm<'_> {
    let vm = Vm::new(team, |image| {
        image.script("/bin/worker", worker::SCRIPT);
        image.script("/etc/rc", "exec recado-shim guest\n");
    });
    let (socket, start) = (vm.host_socket(), json!(vm.start_command()));
    let machine = format!("[machines.lab]\nlisten = 'unix:{}'\nstart = {start}", socket.display());
    team.configure(&format!("{machine}\n{}", worker::PROFILE));
    vm
}

#[track_caller]
fn only_file(message: &Value) -> &str {
    let [Value::String(file)] = message.list("files") else { panic!("not one file: {message:#}") };
    file
}

fn checksums(team: &Team, folder: &Path) -> String {
    stdout_of(team.command("sh").args(["-c", CHECKSUMS]).current_dir(folder))
}

#[track_caller]
fn await_exit(vm: &Vm, worker: &Worker) {
    let process = format!("ls -d /proc/{} 2>/dev/null || true", worker.pid());
    until("an agent in the VM to exit", || vm.run(&process).is_empty());
}
