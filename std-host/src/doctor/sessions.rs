//! Whether a running session has its tools, reports its state, and can be woken.

use recado_core::Need;
use recado_shim::guest;
use recado_shim::home::Home;
use recado_shim::profile::NO_SERVER;
use serde_json::Value;

use super::Finding;
use crate::settings::Settings;
use crate::wording;

const CHECK: &str = "session";

/// What is amiss in a row of `recado sessions`.
pub fn examine(home: &Home, settings: &Settings, row: &Value) -> Vec<Finding> {
    // Only its guest knows, and only while it runs.
    let Some(has_shim) = row["shim"].as_bool() else { return Vec::new() };
    let text = |key: &str| row[key].as_str().unwrap_or_default();
    let (name, agent) = (text("name"), text("agent"));
    let mut findings = Vec::new();

    let may_yet_come = matches!(text("state"), "starting" | "dialog");
    if !has_shim && (!may_yet_come || text("needs_you") == wording::need(Need::Shim)) {
        let advice = settings.agent(agent).and_then(|(_, profile)| profile.advice(NO_SERVER));
        let advice = advice.map(|advice| format!(". {advice}")).unwrap_or_default();
        findings.push(Finding::wrong(
            CHECK,
            format!("@{name} has no shim, and so none of Recado's tools"),
            format!(
                "have {agent} start `recado mcp` as an MCP server, or reconnect to it there{advice}"
            ),
        ));
    }
    if text("session_id").parse().is_ok_and(|id| guest::is_unheard(home, id)) {
        findings.push(Finding::advice(
            CHECK,
            format!("no hook of @{name} has run, so its state may be wrong"),
            format!(
                "if that lasts beyond its first turn, have {agent} run `recado hook idle` and \
                 `recado hook busy`, or allow the hooks that Recado gave it"
            ),
        ));
    }
    if row["wakeable"] == false && text("state") != "starting" {
        let next = match text("state") {
            "stopped" => "its process is stopped, so continue it with `fg`".to_owned(),
            "unknown" => format!(
                "if its pane shows only its prompt, mend [agents.{agent}.screen] in config.toml"
            ),
            _ => "open it inside tmux, or with `recado run`, and leave it at its prompt".to_owned(),
        };
        let finding = format!("@{name} cannot be woken, so messages wait until it looks");
        findings.push(Finding::advice(CHECK, finding, next));
    }
    findings
}
