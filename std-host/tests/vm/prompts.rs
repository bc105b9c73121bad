//! The operator decides the permission prompts of an agent in a VM.

use recado_testkit::{JsonExt, Team, assert_has, eventually, until};
use serde_json::json;

use crate::vm::Vm;

/// An agent that asks twice as Claude Code does, and keeps each answer.
const AGENT: &str = r#"#!/bin/sh
recado-shim hook busy
for name in first second; do
    echo '{"tool_name": "Bash", "tool_input": {"command": "touch '$name'"}}' |
        recado-shim hook PermissionRequest >/tmp/answer
    mv /tmp/answer /tmp/$name
done
exec sleep 600
"#;

#[test]
#[ignore = "needs scripts/build-shim and scripts/install-vm"]
fn a_prompt_in_the_vm_is_decided_by_the_operator() {
    let team = Team::new();
    let vm = Vm::new(&team, |image| {
        image.script("/bin/asker", AGENT);
        image.script("/etc/rc", "exec recado-shim guest\n");
    });
    let (socket, start) = (vm.host_socket(), json!(vm.start_command()));
    team.configure(&format!(
        "[machines.lab]\nlisten = 'unix:{}'\nstart = {start}\nreach = []\n\
         [agents.asker]\nextends = 'claude'\ncommand = ['asker']\nresume = ['asker']",
        socket.display()
    ));
    team.recado(&["run", "-d", "asker", "--name", "api", "--machine", "lab", "--dir", "/tmp"]);
    vm.await_boot();

    for (name, command, behavior) in [("first", "approve", "allow"), ("second", "deny", "deny")] {
        let prompt = eventually("the prompt", || {
            team.rows(&["needs"]).into_iter().find(|it| it["detail"] == format!("touch {name}"))
        });
        assert_has!(prompt, {"kind": "prompt", "session": "@api", "decidable": true});
        team.recado(&[command, prompt.text("id")]);
        let answer = format!("cat /tmp/{name} 2>&1 || true");
        until("the answer", || vm.run(&answer).contains(&format!(r#""behavior":"{behavior}""#)));
    }
}
