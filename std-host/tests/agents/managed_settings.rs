//! Managed settings that block Recado's MCP server. Each scenario checks the error, and then
//! follows its advice.

use std::time::Duration;

use recado_core::limits::SHIM_TIMEOUT;
use recado_testkit::{JsonExt, assert_says, poll_for, program as recado, until};
use serde_json::json;

use crate::agent::Agent;
use crate::fixture::Fixture;
use crate::model_api::Program::{self, Claude, Codex};
use crate::offline::mount_in_etc;

const WITHOUT_FLAG: &str = "[agents.claude]\nattach_server = []";

/// Writes one of the program's managed settings files, in the sandbox's folder `managed`, and
/// mounts that folder in `/etc`.
fn write_managed(fixture: &Fixture, program: Program, file: &str, text: &str) {
    fixture.sandbox.write(format!("managed/{file}"), text);
    let name = if program == Claude { "claude-code" } else { "codex" };
    mount_in_etc(&fixture.sandbox.path("managed"), name);
}

/// Makes `asker` delegate to `program`, and returns the note that says why that failed.
#[track_caller]
fn failed_delegation(fixture: &Fixture, asker: &mut Agent, program: Program) -> String {
    asker.prompt("have somebody look");
    asker.call("delegate", json!({"title": "Job", "brief": "Look.", "tool": program.name()}));
    let has_failed = || fixture.sandbox.rows(&["delegations"])[0]["status"] == "failed";
    poll_for(3 * Duration::from(SHIM_TIMEOUT), || has_failed().then_some(())).expect("a failure");
    let inbox = asker.call("read_inbox", json!({}));
    asker.end_turn("It failed.");
    inbox.list("messages").last().expect("a note").text("text").to_owned()
}

/// Asserts that `recado run claude` fails with these phrases.
#[track_caller]
fn assert_run_fails(fixture: &Fixture, phrases: &[&str]) {
    let folder = fixture.sandbox.repository("web");
    let run = ["run", "claude", "--name", "web", "--dir", folder.to_str().unwrap()];
    assert_says(&fixture.sandbox.recado_fails(&run), phrases);
}

/// Asserts that `web` starts, has the tools, and is woken for a message.
#[track_caller]
fn assert_works(fixture: &Fixture, program: Program) {
    let mut web = fixture.run(program, "web");
    web.await_state("idle");
    fixture.send(&web, "Are you there?");
    web.expect_message("Are you there?");
    web.await_state("idle");
    fixture.sandbox.recado(&["archive", &web.id]);
    until("it to exit", || recado_sys::process::find_working_in(web.folder.as_ref()).is_none());
}

fn disable_server_flag(fixture: &Fixture) {
    fixture.sandbox.configure(WITHOUT_FLAG);
    fixture.sandbox.recado(&["restart"]);
}

/// When there is a `managed-mcp.json`, Claude Code exits if it is given `--mcp-config`.
pub fn server_list(fixture: &Fixture) {
    write_managed(fixture, Claude, "managed-mcp.json", r#"{"mcpServers": {}}"#);
    let phrases = ["enterprise MCP config", "managed-mcp.json", "attach_server = []"];
    assert_run_fails(fixture, &phrases);
    let mut asker = fixture.run(Codex, "payments");
    assert_says(&failed_delegation(fixture, &mut asker, Claude), &phrases);

    let server =
        json!({"command": recado(), "args": ["mcp"], "alwaysLoad": true, "timeout": 900000});
    let servers = json!({"mcpServers": {"recado": server}});
    fixture.sandbox.write("managed/managed-mcp.json", &servers.to_string());
    disable_server_flag(fixture);
    assert_works(fixture, Claude);
}

/// With `disableSideloadFlags`, Claude Code rejects that flag too, but accepts a server from the
/// user's settings.
pub fn no_sideloading(fixture: &Fixture) {
    write_managed(fixture, Claude, "managed-settings.json", r#"{"disableSideloadFlags": true}"#);
    assert_run_fails(
        fixture,
        &["disableSideloadFlags", "recado install claude", "attach_server = []"],
    );

    fixture.sandbox.recado(&["install", "claude"]);
    disable_server_flag(fixture);
    assert_works(fixture, Claude);
    fixture.sandbox.recado(&["uninstall", "claude"]);
}

/// An allowlist of servers drops Recado's server without any error.
pub fn allowlist(fixture: &Fixture, program: Program, other: Program) {
    let (file, setting) = match program {
        Claude => ("managed-settings.json", "allowedMcpServers"),
        _ => ("requirements.toml", "mcp_servers"),
    };
    let allow = |name: &str| match program {
        Claude => json!({setting: [{"serverName": name}]}).to_string(),
        _ => format!("[{setting}.{name}]\nidentity = {{ command = \"{}-shim\" }}", recado()),
    };
    write_managed(fixture, program, file, &allow("other"));
    let web = fixture.run(program, "web");
    let mut asker = fixture.run(other, "payments");
    let note = failed_delegation(fixture, &mut asker, program);
    assert_says(&note, &["without Recado's MCP server", setting]);

    // The delegate is ended, which leaves its request to the model unanswered.
    let sessions = fixture.sandbox.rows(&["sessions", "--all"]);
    let delegate = sessions.iter().find(|it| it["name"] != "web" && it["name"] != "payments");
    let folder = delegate.expect("the delegate").text("folder");
    until("the delegate to end", || {
        recado_sys::process::find_working_in(folder.as_ref()).is_none()
    });
    fixture.model.take(folder);

    // The user's own session is left running.
    web.await_state("idle");
    until("the doctor's advice", || {
        let doctor = fixture.sandbox.command("recado").arg("doctor").output().unwrap();
        String::from_utf8_lossy(&doctor.stdout).contains(setting)
    });
    fixture.sandbox.recado(&["archive", "web"]);
    fixture.sandbox.write(format!("managed/{file}"), &allow("recado"));
    assert_works(fixture, program);
}
