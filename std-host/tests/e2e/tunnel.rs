//! The tunnel to another host: the lifetime of its process, and files across repeated outages.

use std::fs::{self, File};

use recado_testkit::*;
use serde_json::json;

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn a_hung_link_command_is_killed_when_its_host_table_is_removed_or_the_host_dies() {
    let team = Team::new();
    let record = team.path("dialled");
    let script = r#"echo $$ >>"$0"; trap '' HUP TERM; exec sleep 600"#;
    let settings = format!("[hosts.build]\ncommand = {}", json!(["sh", "-c", script, record]));
    let dialled = |nth: usize| -> u32 {
        eventually("a dial", || fs::read_to_string(&record).ok()?.lines().nth(nth)?.parse().ok())
    };

    team.recado(&["machines"]);
    team.configure(&settings);
    let first = dialled(0);
    team.configure("");
    until("it to be reaped", || !fs::exists(format!("/proc/{first}")).unwrap());

    team.configure(&settings);
    let second = dialled(1);
    team.kill_host();
    until("it to die with the host", || !is_alive(second));
}

#[test]
fn a_transfer_survives_any_number_of_outages() {
    const BYTES: u64 = 8 << 20;
    let (near, far) = (Team::new(), Team::new());
    let ssh = near.mirror("build", &far);
    let (web, builder) = (near.start("web"), far.start("builder"));
    near.await_mirrored(&["builder"]);
    File::create(near.path("web/image")).unwrap().set_len(BYTES).unwrap();

    ssh.stall_after(1 << 20);
    let send =
        web.begin("send_message", json!({"to": "builder", "text": "Here.", "files": "image"}));
    for _ in 0..=recado_core::limits::FORWARD_RETRIES {
        ssh.await_stall();
        ssh.cut();
        ssh.stall_after(1 << 20);
        ssh.accept_connections();
    }
    ssh.restore();
    send.finish();
    let message = builder.receive();
    let received = message.list("files")[0].as_str().unwrap();
    assert_eq!(fs::metadata(received).unwrap().len(), BYTES);
    assert!(far.rows(&["timeline", "--kind", "message", "--decision", "refused"]).is_empty());
}
