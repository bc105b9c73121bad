//! Shims and guests of release 0.1, which speak version 1 of the protocol.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;

use recado_testkit::*;
use serde_json::{Map, Value};

/// Sends that release's hello, and returns the body of the reply as text.
fn answer_to_old_hello(stream: UnixStream) -> String {
    let mut connection = FrameStream::new(stream);
    connection.stream.write_all(b"\x09\0\0\0\0\x01\x050.1.0\0").unwrap();
    let answer = connection.next_frame().unwrap();
    connection.await_hang_up();
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn an_outdated_shim_or_guest_is_told_what_to_do() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let shim = answer_to_old_hello(UnixStream::connect(lab.home.guest_socket()).unwrap());
    assert!(shim.starts_with("\x01\x0bunavailable"), "{shim:?}");
    assert!(shim.contains("`recado resume --outdated`"), "{shim:?}");

    let guest = answer_to_old_hello(lab.connect());
    assert!(guest.starts_with('\x01') && guest.contains("version 1"), "{guest:?}");
    assert_has!(lab.row(), {"state": "connected"});
}

#[test]
fn restart_names_the_outdated_agents_and_one_command_brings_them_back() {
    let mut team = Team::new();
    team.set_env("SERVICE_API_KEY", "key-of-old");
    let [old, new] = team.start_all(["old", "new"]);
    // Simulates what release 0.1 leaves behind: a shim that cannot connect, an older record, and no
    // snapshot.
    signal(old.info().shim_pid, rustix::process::Signal::STOP);
    team.recado(&["stop"]);
    let file = team.home.roster().join(format!("{}.json", old.id));
    let mut record: Map<String, Value> = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    for key in ["protocol", "access", "first_mode", "folder_id", "suspended"] {
        record.remove(key).unwrap();
    }
    fs::write(file, Value::from(record).to_string()).unwrap();
    fs::remove_file(team.home.roster().join(format!("snapshots/{}.json", old.id))).unwrap();

    team.set_env("SERVICE_API_KEY", "another");
    let said = stdout_of(team.command("recado").arg("restart"));
    assert!(said.contains("@old") && !said.contains("@new"), "{said}");
    assert!(said.contains("`recado resume --outdated`"), "{said}");
    new.send("old", "Still there?");

    assert_has!(team.rows(&["resume", "--outdated"]), [{"name": "old", "outdated": false}]);
    let back = team.next_agent();
    assert!(back.id == old.id && !is_alive(old.pid) && is_alive(new.pid));
    assert_eq!(back.info().arguments[..2], ["--resume", &old.id]);
    assert_eq!(back.run(&["printenv", "SERVICE_API_KEY"]), "key-of-old");
    assert_eq!(back.inbox_texts(), ["Still there?"]);
}
