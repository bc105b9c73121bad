//! `recado` inside an agent's own sandbox, which blocks Unix sockets unless the user allows them.

use recado_testkit::{assert_has, program as recado};
use serde_json::json;

use crate::agent::Agent;
use crate::fixture::Fixture;
use crate::model_api::{Program, Reply};

/// Starts `web` with its sandbox on, and begins a turn. Claude Code's sandbox needs bubblewrap and
/// socat.
fn sandboxed(fixture: &Fixture, program: Program, is_open: bool) -> Agent<'_> {
    fixture.set(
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
    let mut web = fixture.run(program, "web");
    web.prompt("write to yourself");
    web
}

/// The command reports the cause at once, and the tool that it suggests works.
pub fn closed(fixture: &Fixture, program: Program) {
    let mut web = sandboxed(fixture, program, false);
    for arguments in ["send . Hello.", "status"] {
        let said = web.use_tool(Reply::Sandboxed(&format!("timeout 5 {} {arguments}", recado())));
        assert!(said.contains("forbids Unix sockets") && said.contains("send_message"), "{said}");
    }
    web.call("send_message", json!({"to": "web", "text": "By the tool."}));
    assert_has!(web.call("read_inbox", json!({})), {"messages": [{"text": "By the tool."}]});
    web.end_turn("Sent.");
}

/// With the setting that the error suggests, the command works, and acts as the right session.
pub fn open(fixture: &Fixture, program: Program) {
    let mut web = sandboxed(fixture, program, true);
    let said = web.use_tool(Reply::Sandboxed(&format!("{} send . Hello.", recado())));
    assert!(said.contains("is queued"), "{said}");
    let inbox = web.call("read_inbox", json!({}));
    assert_has!(inbox, {"messages": [{"from": "@web", "text": "Hello."}]});
    web.end_turn("Sent.");
}
