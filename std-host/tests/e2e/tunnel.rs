//! The one connection to another host: its process, and files beside messages.

use std::fs::{self, File};

use serde_json::json;

use crate::kit::*;

#[test]
fn a_command_that_hangs_ends_with_its_table_and_with_its_host() {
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
fn a_file_outlasts_any_number_of_cuts() {
    const BYTES: u64 = 8 << 20;
    let (near, far) = (Team::new(), Team::new());
    let wire = near.mirror("build", &far);
    let (web, builder) = (near.start("web"), far.start("builder"));
    near.await_mirrored(&["builder"]);
    File::create(near.path("web/image")).unwrap().set_len(BYTES).unwrap();

    wire.stall_after(1 << 20);
    let send =
        web.begin("send_message", json!({"to": "builder", "text": "Here.", "files": "image"}));
    for _ in 0..=recado_core::limits::CROSSING_RETRIES {
        wire.await_stall();
        wire.cut();
        wire.stall_after(1 << 20);
        wire.reopen();
    }
    wire.mend();
    send.finish();
    let message = builder.receive();
    let landed = message.list("files")[0].as_str().unwrap();
    assert_eq!(fs::metadata(landed).unwrap().len(), BYTES);
    assert!(far.rows(&["timeline", "--kind", "message", "--decision", "refused"]).is_empty());
}
