//! Checks that a running session has its tools, reports its state, and can be woken.

use recado_api::Session;
use recado_config::Settings;
use recado_core::{Need, State};
use recado_ipc::home::Home;
use recado_profile::NO_SERVER;

use super::finding::Finding;

const CHECK: &str = "session";

/// Returns the problems of one row of `recado sessions`.
pub fn check(home: &Home, settings: &Settings, session: &Session) -> Vec<Finding> {
    // This is known only while the session runs, because its guest reports it.
    let Some(has_shim) = session.shim else { return Vec::new() };

    let (name, agent) = (&session.short_name, &session.agent);
    let mut findings = Vec::new();

    let may_still_connect = matches!(session.state, State::Starting | State::Dialog);
    if !has_shim
        && (!may_still_connect
            || session.needs_you.as_deref() == Some(recado_daemon::describe_need(Need::Shim)))
    {
        let advice =
            settings.agent(agent).and_then(|(_, profile)| profile.refusal_advice(NO_SERVER));
        let advice = advice.map(|advice| format!(". {advice}")).unwrap_or_default();
        findings.push(Finding::wrong(
            CHECK,
            format!("@{name} has no shim, and so none of Recado's tools"),
            format!(
                "have {agent} start `recado mcp` as an MCP server, or reconnect to it there{advice}"
            ),
        ));
    }
    if session.id.parse().is_ok_and(|id| recado_roster::has_run_no_hook(home, id)) {
        findings.push(Finding::advice(
            CHECK,
            format!("no hook of @{name} has run, so its state may be wrong"),
            format!(
                "if that lasts beyond its first turn, have {agent} run `recado hook idle` and \
                 `recado hook busy`, or allow the hooks that Recado gave it"
            ),
        ));
    }
    if !session.wakeable && session.state != State::Starting {
        let fix = match session.state {
            State::Stopped => "its process is stopped, so continue it with `fg`".to_owned(),
            State::Unknown => format!(
                "if its pane shows only its prompt, fix [agents.{agent}.screen] in config.toml"
            ),
            _ => "open it inside tmux, or with `recado run`, and leave it at its prompt".to_owned(),
        };
        let finding =
            format!("@{name} cannot be woken, so messages wait until it checks its inbox");
        findings.push(Finding::advice(CHECK, finding, fix));
    }
    findings
}
