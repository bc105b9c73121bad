//! Managed settings that refuse Recado's server. Each story then takes the step that it was told.

use std::time::Duration;

use recado_core::limits::SHIM_PATIENCE;
use serde_json::json;

use crate::agent::Agent;
use crate::dialect::Program::{self, Claude, Codex};
use crate::kit::{Fields, program as recado, until, within};
use crate::offline::mount_in_etc;
use crate::stage::Stage;

const WITHOUT_FLAG: &str = "[agents.claude]\nattach_server = []";

/// Gives the program a folder of managed settings, which is `managed` in the sandbox.
fn manage(stage: &Stage, program: Program, file: &str, text: &str) {
    stage.sandbox.write(format!("managed/{file}"), text);
    let name = if program == Claude { "claude-code" } else { "codex" };
    mount_in_etc(&stage.sandbox.path("managed"), name);
}

#[track_caller]
fn assert_says(said: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| said.contains(phrase)), "{phrases:?} in {said}");
}

/// Has `asker` delegate to `program`, and gives the note that says why that failed.
#[track_caller]
fn failed_delegation(stage: &Stage, asker: &mut Agent, program: Program) -> String {
    asker.is_told("have somebody look");
    asker.call("delegate", json!({"title": "Job", "brief": "Look.", "tool": program.name()}));
    let has_failed = || stage.sandbox.rows(&["delegations"])[0]["status"] == "failed";
    within(3 * Duration::from(SHIM_PATIENCE), || has_failed().then_some(())).expect("a failure");
    let inbox = asker.call("read_inbox", json!({}));
    asker.says("It failed.");
    inbox.list("messages").last().expect("a note").text("text").to_owned()
}

/// `recado run claude` fails with these words.
#[track_caller]
fn assert_run_fails(stage: &Stage, phrases: &[&str]) {
    let folder = stage.sandbox.repository("web");
    let run = ["run", "claude", "--name", "web", "--dir", folder.to_str().unwrap()];
    assert_says(&stage.sandbox.recado_fails(&run), phrases);
}

/// `web` starts, has the tools, and is woken for a message.
#[track_caller]
fn assert_works(stage: &Stage, program: Program) {
    let mut web = stage.run(program, "web");
    web.is("idle");
    stage.send(&web, "Are you there?");
    web.receives("Are you there?");
    web.is("idle");
    stage.sandbox.recado(&["archive", &web.id]);
    until("it to exit", || recado_shim::os::working_in(web.folder.as_ref()).is_none());
}

fn leave_out_the_flag(stage: &Stage) {
    stage.sandbox.configure(WITHOUT_FLAG);
    stage.sandbox.recado(&["restart"]);
}

/// With a `managed-mcp.json`, Claude Code exits at `--mcp-config`.
pub fn server_list(stage: &Stage) {
    manage(stage, Claude, "managed-mcp.json", r#"{"mcpServers": {}}"#);
    let phrases = ["enterprise MCP config", "managed-mcp.json", "attach_server = []"];
    assert_run_fails(stage, &phrases);
    let mut asker = stage.run(Codex, "payments");
    assert_says(&failed_delegation(stage, &mut asker, Claude), &phrases);

    let server =
        json!({"command": recado(), "args": ["mcp"], "alwaysLoad": true, "timeout": 900000});
    let servers = json!({"mcpServers": {"recado": server}});
    stage.sandbox.write("managed/managed-mcp.json", &servers.to_string());
    leave_out_the_flag(stage);
    assert_works(stage, Claude);
}

/// With `disableSideloadFlags` it does too, but takes a server from the person's own settings.
pub fn no_sideloading(stage: &Stage) {
    manage(stage, Claude, "managed-settings.json", r#"{"disableSideloadFlags": true}"#);
    assert_run_fails(
        stage,
        &["disableSideloadFlags", "recado install claude", "attach_server = []"],
    );

    stage.sandbox.recado(&["install", "claude"]);
    leave_out_the_flag(stage);
    assert_works(stage, Claude);
    stage.sandbox.recado(&["uninstall", "claude"]);
}

/// A list of allowed servers drops Recado's in silence.
pub fn allowlist(stage: &Stage, program: Program, other: Program) {
    let (file, setting) = match program {
        Claude => ("managed-settings.json", "allowedMcpServers"),
        _ => ("requirements.toml", "mcp_servers"),
    };
    let allow = |name: &str| match program {
        Claude => json!({setting: [{"serverName": name}]}).to_string(),
        _ => format!("[{setting}.{name}]\nidentity = {{ command = {:?} }}", recado()),
    };
    manage(stage, program, file, &allow("other"));
    let web = stage.run(program, "web");
    let mut asker = stage.run(other, "payments");
    let note = failed_delegation(stage, &mut asker, program);
    assert_says(&note, &["without Recado's MCP server", setting]);

    // The delegate is ended, and its request to the model is left over.
    let sessions = stage.sandbox.rows(&["sessions", "--all"]);
    let delegate = sessions.iter().find(|it| it["name"] != "web" && it["name"] != "payments");
    let folder = delegate.expect("the delegate").text("folder");
    until("the delegate to end", || recado_shim::os::working_in(folder.as_ref()).is_none());
    stage.model.take(folder);

    // The person's own session is left running.
    web.is("idle");
    until("the doctor's advice", || {
        let doctor = stage.sandbox.command("recado").arg("doctor").output().unwrap();
        String::from_utf8_lossy(&doctor.stdout).contains(setting)
    });
    stage.sandbox.recado(&["archive", "web"]);
    stage.sandbox.write(format!("managed/{file}"), &allow("recado"));
    assert_works(stage, program);
}
