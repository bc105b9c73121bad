//! The host and the guest start on demand, once, and come back when they die.

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use recado_shim::os;

use crate::kit::{Sandbox, eventually, is_alive, stdout_of, until};

/// The sandbox's processes that run this subcommand.
fn running(sandbox: &Sandbox, subcommand: &str) -> Vec<u32> {
    let runs = |pid| os::arguments(pid).get(1).is_some_and(|it| it == subcommand);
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
        // In this process, since the exit of `recado stop` would give the host more time.
        assert!(recado::daemon::stop_host(&sandbox.home).unwrap());
        // A process can be waited for only once all its threads have ended.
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

    // This host did not start that guest.
    sandbox.kill_guest();
    assert_ne!(sandbox.guest_pid(), guest);
}

#[test]
fn restart_replaces_both_and_stop_leaves_the_guest() {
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

    // Whatever holds a shim's input becomes a session, and that must not be this test.
    let mut agent = sandbox.command("sh");
    let mut shim = agent.args(["-c", "cat | recado mcp"]).stdin(Stdio::piped()).spawn().unwrap();
    for pid in [sandbox.host_pid(), sandbox.guest_pid()] {
        until("it to leave the shim", || os::ancestors(pid).all(|it| it.process.pid != shim.id()));
    }
    sandbox.recado(&["stop", "--all"]);
    shim.wait().unwrap();

    recado::daemon::start_for_shim(&sandbox.home).unwrap();
    assert!(sandbox.processes().is_empty());
}

#[test]
fn the_host_takes_nothing_of_its_starter_along() {
    let sandbox = Sandbox::new();
    let mut starter = sandbox.command("sh");
    // The host would keep this pipe open for ever, were the extra descriptor handed on.
    starter.args(["-c", "recado send nobody hello 7>&1"]).stdout(Stdio::piped());
    let variables = ["RECADO_SESSION", "TMUX", "TMUX_PANE", "CLAUDE_CODE_SESSION_ID", "EDITOR"];
    let mut starter = starter.envs(variables.map(|name| (name, "x"))).spawn().unwrap();
    starter.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    starter.wait().unwrap();

    // The host runs the operator's own commands. The guest starts agents, and keeps the least.
    for (pid, editor) in [(sandbox.host_pid(), Some("x")), (sandbox.guest_pid(), None)] {
        let kept = variables.map(|name| os::variable(pid, name));
        assert_eq!(kept, [None, None, None, None, editor.map(OsString::from)]);
        assert_eq!(os::folder(pid).unwrap(), Path::new("/"));
    }
}

#[test]
fn a_host_that_cannot_start_tells_the_command_why() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.home.operator_socket(), "not a socket").unwrap();
    let said = sandbox.recado_fails(&["sessions"]);
    assert!(said.starts_with("recado: the host cannot start: "), "{said}");
    assert!(said.contains("host.sock"), "{said}");
    until("the keeper to give up", || running(&sandbox, "keeper").is_empty());
}

#[test]
fn a_folder_too_deep_for_a_socket_is_named() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("RECADO_HOME", sandbox.path("deep/".repeat(25)));
    for command in ["sessions", "serve"] {
        let said = sandbox.recado_fails(&[command]);
        assert!(said.contains("too long") && said.contains("RECADO_HOME"), "{said}");
    }
}

#[test]
fn stop_spares_a_stranger_that_a_stale_lock_names() {
    let sandbox = Sandbox::new();
    let mut stranger = sandbox.command("cat").stdin(Stdio::piped()).spawn().unwrap();
    for lock in ["host.lock", "guest.lock", "keeper.lock"] {
        fs::write(sandbox.home.path().join(lock), stranger.id().to_string()).unwrap();
    }
    stdout_of(sandbox.command("recado").args(["stop", "--all"]));
    assert!(stranger.wait().unwrap().success());
}

#[test]
fn a_log_that_fills_up_is_cut() {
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
