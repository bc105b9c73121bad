//! The operator's commands are not an agent's.

use crate::kit::Sandbox;

const COMMANDS: [&str; 7] =
    ["held", "approve 123456", "set a send false", "stop", "restart", "serve", "ui"];

/// Ways in which an agent's shell might run a command.
const ROUTES: [&str; 3] = ["", "nohup", "env -u RECADO_SESSION"];

/// Runs a command with a session's marker, sees that it is refused for that, and gives its output.
fn refused(sandbox: &Sandbox, route: &str, command: &str) -> Vec<u8> {
    let line = format!("{route} recado {command}; exit $?");
    let mut shell = sandbox.command("sh");
    let output = shell.args(["-c", &line]).env("RECADO_SESSION", "x").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("RECADO_SESSION"), "{line}: {said}");
    output.stdout
}

fn assert_all_refused(sandbox: &Sandbox) {
    for (route, command) in ROUTES.iter().flat_map(|route| COMMANDS.map(|it| (route, it))) {
        let output = refused(sandbox, route, &format!("{command} --json"));
        assert!(output.starts_with(br#"{"error":"refused""#), "{route} {command}");
    }
}

#[test]
fn a_marked_process_starts_nothing() {
    let sandbox = Sandbox::new();
    assert_all_refused(&sandbox);
    assert!(sandbox.processes().is_empty());
}

#[test]
fn a_running_host_refuses_a_marked_process() {
    let sandbox = Sandbox::new();
    let host = sandbox.recado(&["restart"])["pid"].take();
    assert_all_refused(&sandbox);
    assert_eq!(host, sandbox.host_pid());
}

#[test]
fn a_marked_process_is_shown_no_pane() {
    let sandbox = Sandbox::new();
    for route in ROUTES {
        assert!(refused(&sandbox, route, "pane 0123456789ab").is_empty());
    }
}

#[test]
fn an_agent_may_run_a_host_of_its_own_elsewhere() {
    let sandbox = Sandbox::new();
    let line = r#"env -u RECADO_SESSION RECADO_HOME="$0" recado stop; exit $?"#;
    let mut shell = sandbox.command("sh");
    shell.args(["-c", line]).arg(sandbox.folder("other")).env("RECADO_SESSION", "x");
    assert_eq!(crate::kit::stdout_of(&mut shell), "The host was not running.");
}

#[test]
fn an_agents_own_variables_are_refused_but_its_settings_are_not() {
    let sandbox = Sandbox::new();
    let stop = |name: &str, route: &str| {
        let line = format!("{route} recado stop; exit $?");
        // With no terminal, as under an agent's shell tool.
        let output =
            sandbox.command("setsid").args(["-w", "sh", "-c", &line]).env(name, "1").output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    for name in ["CLAUDECODE", "CODEX_THREAD_ID", "CODEX_SANDBOX_NETWORK_DISABLED", "GEMINI_CLI"] {
        for route in [String::new(), format!("env -u {name}")] {
            assert!(stop(name, &route).contains(&format!("inherited {name}")), "{route} {name}");
        }
    }
    for name in ["CLAUDE_CONFIG_DIR", "CLAUDE_ENV_FILE", "CODEX_HOME", "GEMINI_CLI_NO_RELAUNCH"] {
        assert_eq!(stop(name, ""), "");
    }
}
