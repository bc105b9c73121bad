//! Operator commands are refused to agents.

use recado_testkit::Sandbox;

const COMMANDS: [&str; 7] =
    ["held", "approve 123456", "set a send false", "stop", "restart", "serve", "ui"];

/// Ways in which an agent's shell might run a command.
const WRAPPERS: [&str; 3] = ["", "nohup", "env -u RECADO_SESSION"];

/// Runs a command with `RECADO_SESSION` set, asserts that it is refused for that, and returns its
/// output.
fn refused(sandbox: &Sandbox, wrapper: &str, command: &str) -> Vec<u8> {
    let line = format!("{wrapper} recado {command}; exit $?");
    let mut shell = sandbox.command("sh");
    let output = shell.args(["-c", &line]).env("RECADO_SESSION", "x").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("RECADO_SESSION"), "{line}: {said}");
    output.stdout
}

fn assert_all_refused(sandbox: &Sandbox) {
    for (wrapper, command) in WRAPPERS.iter().flat_map(|wrapper| COMMANDS.map(|it| (wrapper, it))) {
        let output = refused(sandbox, wrapper, &format!("{command} --json"));
        assert!(output.starts_with(br#"{"error":"refused""#), "{wrapper} {command}");
    }
}

#[test]
fn a_process_with_recado_session_is_refused_and_starts_no_host() {
    let sandbox = Sandbox::new();
    assert_all_refused(&sandbox);
    assert!(sandbox.processes().is_empty());
}

#[test]
fn a_running_host_refuses_a_process_with_recado_session() {
    let sandbox = Sandbox::new();
    let host = sandbox.recado(&["restart"])["pid"].take();
    assert_all_refused(&sandbox);
    assert_eq!(host, sandbox.host_pid());
}

#[test]
fn a_process_with_recado_session_is_shown_no_pane() {
    let sandbox = Sandbox::new();
    for wrapper in WRAPPERS {
        assert!(refused(&sandbox, wrapper, "pane 0123456789ab").is_empty());
    }
}

#[test]
fn an_agent_may_run_a_host_of_its_own_elsewhere() {
    let sandbox = Sandbox::new();
    let line = r#"env -u RECADO_SESSION RECADO_HOME="$0" recado stop; exit $?"#;
    let mut shell = sandbox.command("sh");
    shell.args(["-c", line]).arg(sandbox.folder("other")).env("RECADO_SESSION", "x");
    assert_eq!(recado_testkit::stdout_of(&mut shell), "The host was not running.");
}

#[test]
fn an_agents_session_variables_cause_a_refusal_but_its_config_variables_do_not() {
    let sandbox = Sandbox::new();
    let stop = |name: &str, wrapper: &str| {
        let line = format!("{wrapper} recado stop; exit $?");
        // `setsid` removes the controlling terminal, as an agent's shell tool does.
        let output =
            sandbox.command("setsid").args(["-w", "sh", "-c", &line]).env(name, "1").output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    for name in [
        "CLAUDECODE",
        "CODEX_THREAD_ID",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "COPILOT_CLI",
        "GEMINI_CLI",
        "OPENCODE_PID",
        "PI_SESSION_ID",
    ] {
        for wrapper in [String::new(), format!("env -u {name}")] {
            assert!(
                stop(name, &wrapper).contains(&format!("inherited {name}")),
                "{wrapper} {name}"
            );
        }
    }
    for name in ["CLAUDE_CONFIG_DIR", "CLAUDE_ENV_FILE", "CODEX_HOME", "GEMINI_CLI_NO_RELAUNCH"] {
        assert_eq!(stop(name, ""), "");
    }
}
