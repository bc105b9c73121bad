//! `recado` in an agent's own sandbox, which refuses Unix sockets unless the person opens it.

use serde_json::json;

use crate::agent::Agent;
use crate::dialect::{Program, Reply};
use crate::kit::{assert_has, program as recado};
use crate::stage::Stage;

/// Starts `web` with its sandbox on, and gives it a turn. Claude Code's needs bubblewrap and socat.
fn sandboxed(stage: &Stage, program: Program, is_open: bool) -> Agent<'_> {
    stage.set(
        program,
        match program {
            Program::Claude => json!({
                "permissions": {"defaultMode": "manual", "allow": ["Bash"]},
                "sandbox": {
                    "enabled": true,
                    "failIfUnavailable": true,
                    "network": {"allowAllUnixSockets": is_open},
                },
            }),
            _ => json!({"sandbox_workspace_write": {
                "exclude_slash_tmp": true,
                "network_access": is_open,
            }}),
        },
    );
    let mut web = stage.run(program, "web");
    web.is_told("write to yourself");
    web
}

/// The command gives the cause at once, and the tool that it names works.
pub fn closed(stage: &Stage, program: Program) {
    let mut web = sandboxed(stage, program, false);
    for arguments in ["send . Hello.", "status"] {
        let said = web.tries(Reply::Sandboxed(&format!("timeout 5 {} {arguments}", recado())));
        assert!(said.contains("forbids Unix sockets") && said.contains("send_message"), "{said}");
    }
    web.call("send_message", json!({"to": "web", "text": "By the tool."}));
    assert_has!(web.call("read_inbox", json!({})), {"messages": [{"text": "By the tool."}]});
    web.says("Sent.");
}

/// With the setting that the message names, the command works, as the right session.
pub fn open(stage: &Stage, program: Program) {
    let mut web = sandboxed(stage, program, true);
    let said = web.tries(Reply::Sandboxed(&format!("{} send . Hello.", recado())));
    assert!(said.contains("is queued"), "{said}");
    let inbox = web.call("read_inbox", json!({}));
    assert_has!(inbox, {"messages": [{"from": "@web", "text": "Hello."}]});
    web.says("Sent.");
}
