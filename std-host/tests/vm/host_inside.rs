//! The host and the guest both run in the VM, and connect over vsock's loopback, where the guest's
//! CID is 1.

use std::fs;
use std::process::Child;

use recado_testkit::{JsonExt, Team, assert_has, eventually, until};
use serde_json::{Value, json};

use crate::vm::{self, InsideVm};

#[test]
#[ignore = "needs scripts/build-shim and scripts/install-vm"]
fn a_machine_is_known_by_its_cid() {
    vm::inside(|inside| {
        let team = Team::new();
        listen_for(&inside, &team, &[("other", 7)]);
        let near = team.start("near");
        let mut guest = start_guest(&inside, &team);

        let refusal = eventually("the guest to be turned away", || {
            team.rows(&["timeline"]).into_iter().find(|row| row["decision"] == "refused")
        });
        assert_has!(refusal, {"kind": "machine", "from": "vsock:1"});
        assert_eq!(connected(&team), ["local"]);

        listen_for(&inside, &team, &[("other", 7), ("lab", 1)]);
        until("the guest to be let in as lab", || connected(&team) == ["local", "lab"]);
        let far = team.run(&["puppet", "--machine", "lab", "--name", "far"]);
        assert_eq!(team.session("far")["machine"], "lab");

        let bytes: Vec<_> = (0..250_000_u32).flat_map(u32::to_le_bytes).collect();
        fs::write(team.path("near/counts.bin"), &bytes).unwrap();
        near.call("send_message", json!({"to": "far", "text": "Here.", "files": ["counts.bin"]}));
        let message = far.receive();
        assert_has!(message, {"from": "@near", "text": "Here."});
        let received = message.list("files")[0].as_str().unwrap();
        assert!(received.starts_with(team.path("lab/inbox").to_str().unwrap()), "{received}");
        assert!(fs::read(received).unwrap() == bytes, "the file arrived changed");
        far.send("near", "Got it.");
        assert_has!(near.receive(), {"from": "@far", "text": "Got it."});

        guest.kill().and_then(|()| guest.wait()).unwrap();
        team.await_state("far", "unreachable");
    });
}

fn listen_for(_: &InsideVm, team: &Team, machines: &[(&str, u32)]) {
    let table = |(name, cid): &(&str, u32)| format!("[machines.{name}]\nlisten = 'vsock:{cid}'\n");
    team.configure(&machines.iter().map(table).collect::<String>());
}

fn start_guest(_: &InsideVm, team: &Team) -> Child {
    let mut guest = team.command("recado-shim");
    guest.args(["guest", "--host", "vsock:1:5835"]).env("RECADO_HOME", team.path("lab"));
    guest.spawn().unwrap()
}

fn connected(team: &Team) -> Vec<Value> {
    let machines = team.rows(&["machines"]).into_iter();
    machines.filter(|row| row["state"] == "connected").map(|mut row| row["name"].take()).collect()
}
