//! The host and the guest start on demand, only once, and are restarted when they die.

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use recado_sys::process::{ancestors, arguments_of, variable_of, working_folder_of};
use recado_testkit::{Sandbox, eventually, is_alive, stdout_of, until};

/// Returns the sandbox's processes that run this subcommand.
fn running(sandbox: &Sandbox, subcommand: &str) -> Vec<u32> {
    let runs = |pid| arguments_of(pid).get(1).is_some_and(|it| it == subcommand);
    sandbox.processes().into_iter().filter(|&pid| runs(pid)).collect()
}

#[test]
fn ten_commands_at_once_start_one_host() {
    let sandbox = Sandbox::new();
    let spawn = |_| sandbox.command("recado").arg("machines").stdout(Stdio::null()).spawn();
    let commands: Vec<_> = (0..10).map(spawn).collect();
    for command in commands {
        assert!(command.unwrap().wait().unwrap().success());
    }
    let guest = sandbox.guest_pid();
    until("the losers to exit", || sandbox.processes().len() == 3);
    assert_eq!(running(&sandbox, "serve"), [sandbox.host_pid()]);
    assert_eq!(running(&sandbox, "guest"), [guest]);
}

#[test]
fn a_second_host_exits_and_names_the_first() {
    let sandbox = Sandbox::new();
    let mut first = sandbox.command("recado").arg("serve").stderr(Stdio::null()).spawn().unwrap();
    assert_eq!(sandbox.host_pid(), first.id());
    assert!(sandbox.recado_fails(&["serve"]).contains(&format!("process {}", first.id())));

    sandbox.guest_pid();
    assert_eq!(sandbox.recado(&["stop"])["stopped"], true);
    assert!(first.wait().unwrap().success());
}

#[test]
fn stop_returns_only_when_the_last_thread_of_the_host_has_let_go_of_the_store() {
    let sandbox = Sandbox::new();
    for _ in 0..20 {
        let mut serve = sandbox.command("recado");
        let mut host = serve.arg("serve").stderr(Stdio::null()).spawn().unwrap();
        assert_eq!(sandbox.host_pid(), host.id());
        sandbox.recado(&["held"]);
        // This is called in-process, since waiting for `recado stop` to exit would give the host
        // more time.
        assert!(recado_supervisor::stop_host(&sandbox.home).unwrap());
        // A process can be reaped only once all its threads have ended.
        let exited = host.try_wait().unwrap().is_some();
        host.wait().unwrap();
        assert!(exited, "the host is still there");
    }
}

#[test]
fn a_killed_host_or_guest_comes_back_by_itself() {
    let sandbox = Sandbox::new();
    sandbox.recado(&["restart"]);
    let guest = sandbox.guest_pid();
    for _ in 0..3 {
        let host = sandbox.host_pid();
        sandbox.kill_host();
        assert_ne!(sandbox.host_pid(), host);
    }
    assert_eq!(sandbox.guest_pid(), guest);

    // The current host did not start this guest, but must still replace it.
    sandbox.kill_guest();
    assert_ne!(sandbox.guest_pid(), guest);
}

#[test]
fn restart_replaces_host_and_guest_and_stop_leaves_the_guest() {
    let sandbox = Sandbox::new();
    sandbox.recado(&["restart"]);
    let old = [sandbox.host_pid(), sandbox.guest_pid()];
    assert_eq!(sandbox.recado(&["restart"])["pid"], sandbox.host_pid());
    assert_eq!(old.map(is_alive), [false; 2]);

    let guest = sandbox.guest_pid();
    sandbox.recado(&["stop"]);
    assert_eq!(sandbox.processes(), [guest]);
    assert_eq!(sandbox.recado(&["stop", "--all"])["stopped"], false);
    assert!(sandbox.processes().is_empty());
}

#[test]
fn a_shim_starts_the_host_but_not_after_a_stop() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.recado(&["status"])["live"], false);
    assert!(sandbox.processes().is_empty());

    // Recado takes the process that feeds a shim's input for its agent, and that must not be this
    // test.
    let mut agent = sandbox.command("sh");
    let mut shim = agent.args(["-c", "cat | recado mcp"]).stdin(Stdio::piped()).spawn().unwrap();
    for pid in [sandbox.host_pid(), sandbox.guest_pid()] {
        until("it to leave the shim", || ancestors(pid).all(|it| it.process.pid != shim.id()));
    }
    sandbox.recado(&["stop", "--all"]);
    shim.wait().unwrap();

    recado_supervisor::start_for_shim(&sandbox.home).unwrap();
    assert!(sandbox.processes().is_empty());
}

#[test]
fn the_host_inherits_no_descriptors_session_variables_or_folder() {
    let sandbox = Sandbox::new();
    let mut starter = sandbox.command("sh");
    // If the host inherited descriptor 7, it would keep this pipe open for ever.
    starter.args(["-c", "recado send nobody hello 7>&1"]).stdout(Stdio::piped());
    let variables = ["RECADO_SESSION", "TMUX", "TMUX_PANE", "CLAUDE_CODE_SESSION_ID", "EDITOR"];
    let mut starter = starter.envs(variables.map(|name| (name, "x"))).spawn().unwrap();
    starter.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    starter.wait().unwrap();

    // The host keeps `EDITOR`, since it runs the operator's commands. The guest starts agents, so
    // it keeps as little as possible.
    for (pid, editor) in [(sandbox.host_pid(), Some("x")), (sandbox.guest_pid(), None)] {
        let kept = variables.map(|name| variable_of(pid, name));
        assert_eq!(kept, [None, None, None, None, editor.map(OsString::from)]);
        assert_eq!(working_folder_of(pid).unwrap(), Path::new("/"));
    }
}

#[test]
fn a_host_that_cannot_start_tells_the_command_why() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.home.operator_socket(), "not a socket").unwrap();
    let said = sandbox.recado_fails(&["sessions"]);
    assert!(said.starts_with("recado: the host cannot start: "), "{said}");
    assert!(said.contains("host.sock"), "{said}");
    until("the supervisor to give up", || running(&sandbox, "keeper").is_empty());
}

#[test]
fn a_folder_path_too_long_for_a_socket_is_reported() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("RECADO_HOME", sandbox.path("deep/".repeat(25)));
    for command in ["sessions", "serve"] {
        let said = sandbox.recado_fails(&[command]);
        assert!(said.contains("too long") && said.contains("RECADO_HOME"), "{said}");
    }
}

#[test]
fn stop_spares_an_unrelated_process_that_a_stale_lock_names() {
    let sandbox = Sandbox::new();
    let mut stranger = sandbox.command("cat").stdin(Stdio::piped()).spawn().unwrap();
    for lock in ["host.lock", "guest.lock", "keeper.lock"] {
        fs::write(sandbox.home.path().join(lock), stranger.id().to_string()).unwrap();
    }
    stdout_of(sandbox.command("recado").args(["stop", "--all"]));
    assert!(stranger.wait().unwrap().success());
}

#[test]
fn a_large_log_is_rotated() {
    let sandbox = Sandbox::new();
    sandbox.recado(&["restart"]);
    let log = sandbox.home.path().join("guest.log");
    eventually("the log to be cut", || {
        stdout_of(
            sandbox.command("sh").args(["-c", r#"head -c 1100000 /dev/zero >>"$0""#]).arg(&log),
        );
        log.with_extension("log.old").exists().then_some(())
    });
    until("the log to be small", || fs::metadata(&log).unwrap().len() < 1 << 20);
}
