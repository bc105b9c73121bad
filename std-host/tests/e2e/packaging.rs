//! What ships with the program: completions, the manual page, the systemd unit, and upgrades.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use recado_testkit::{JsonExt, Sandbox, Team, assert_has, is_alive, program, stdout_of, until};
use serde_json::{Value, json};

/// Returns a process's executable. The kernel appends ` (deleted)` if the file has been replaced.
fn executable_of(pid: u32) -> PathBuf {
    fs::read_link(format!("/proc/{pid}/exe")).unwrap()
}

/// Puts a new copy of the program at `path`, as `cargo install` and `tar` do.
fn install(sandbox: &Sandbox, path: &Path) {
    // `cp` makes the copy. If this process did, a concurrent fork could hold it open, and running
    // it would fail with ETXTBSY.
    let draft = path.with_extension("new");
    stdout_of(sandbox.command("cp").arg(program()).arg(&draft));
    fs::rename(draft, path).unwrap();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn restart_upgrades_to_a_replaced_program_while_agents_keep_running() {
    let team = Team::new();
    let installed = team.path("bin").canonicalize().unwrap().join("recado");
    install(&team, &installed);
    let profile = team.puppet_profile("puppet", &installed, "prompts");
    Sandbox::configure(&team, &profile);

    let [web, api] = team.start_all(["web", "api"]);
    let shim = web.info().shim_pid;
    let asking = team.begin_blocked(&web, "request", json!({"to": "api", "text": "Which port?"}));
    let old = [team.host_pid(), team.guest_pid()];

    install(&team, &installed);
    assert_ne!(executable_of(old[0]), installed);
    // The old guest still starts agents, using the new executable.
    let between = team.start("between");
    team.recado(&["restart"]);
    assert_eq!(old.map(is_alive), [false; 2]);
    assert_eq!(
        [team.host_pid(), team.guest_pid()].map(executable_of),
        [installed.clone(), installed]
    );

    // A new hook works with an old pane and old shims, one of which is in the middle of a call.
    api.idle();
    api.await_notices(1);
    assert_has!(api.receive(), {"kind": "request", "from": "@web", "text": "Which port?"});
    api.call("deliver", json!({"summary": "8080"}));
    assert_has!(asking.finish(), {"replied": true, "reply": "8080"});
    assert!(is_alive(shim) && web.info().shim_pid == shim);

    // An old agent's new shim keeps its session, and old agents can write to new ones.
    web.puppet.reconnect().unwrap();
    let after = team.start("after");
    for newer in [&between, &after] {
        web.send(&newer.name, "Hello.");
        assert_has!(newer.receive(), {"from": "@web", "text": "Hello."});
    }
}

/// This runs the unit's command lines without systemd. `scripts/test-install` checks the unit with
/// systemd itself.
#[test]
fn the_systemd_units_commands_start_and_stop_the_host_and_spare_the_agents() {
    let unit = include_str!("../../../packaging/recado.service");
    let value = |key: &str| unit.lines().find_map(|it| it.strip_prefix(key)?.strip_prefix('='));
    let team = Team::new();
    let run = |key: &str| {
        let line: Vec<_> = value(key).unwrap().split(' ').collect();
        stdout_of(team.command(line[0]).args(&line[1..]));
    };
    // With any other mode, systemd would end the agents after `ExecStop`.
    assert_eq!(value("KillMode"), Some("process"));

    run("ExecStart");
    assert_eq!(team.recado(&["status"])["live"], true);
    let [web, api] = team.start_all(["web", "api"]);
    for step in ["ExecReload", "ExecStop"] {
        let host = team.host_pid();
        run(step);
        assert!(!is_alive(host), "{step}");
    }
    until("messaging to be off", || team.recado(&["status"])["live"] == false);

    run("ExecStart");
    web.send("api", "Still here.");
    assert_has!(api.receive(), {"from": "@web", "text": "Still here."});
}

/// This runs the agent's command without launchd. `scripts/test-install` checks the file's syntax.
#[test]
fn the_launchd_agents_command_starts_the_host_from_a_bare_path() {
    let agent = include_str!("../../../packaging/recado.plist");
    let (arguments, _) = agent.split_once("<array>").unwrap().1.split_once("</array>").unwrap();
    let line: Vec<_> =
        arguments.split("<string>").filter_map(|it| Some(it.split_once("</string>")?.0)).collect();
    let sandbox = Sandbox::new();
    symlink(program(), sandbox.folder("home/.local/bin").join("recado")).unwrap();
    stdout_of(sandbox.command(line[0]).args(&line[1..]).env("PATH", "/usr/bin:/bin"));
    assert_eq!(sandbox.recado(&["status"])["live"], true);
}

#[test]
fn agents_run_the_small_program_if_it_is_of_this_release() {
    let sandbox = Sandbox::new();
    let bin = sandbox.path("bin").canonicalize().unwrap();
    install(&sandbox, &bin.join("recado"));
    let installed_server = || {
        sandbox.recado(&["install", "claude"]);
        let settings = fs::read(sandbox.path("home/.claude.json")).unwrap();
        let settings: Value = serde_json::from_slice(&settings).unwrap();
        PathBuf::from(settings["mcpServers"]["recado"].text("command"))
    };
    assert_eq!(installed_server(), bin.join("recado"));
    let old = "printf '#!/bin/sh\necho recado-shim 0.1.0\n' >recado-shim; chmod +x recado-shim";
    stdout_of(sandbox.command("sh").args(["-c", old]).current_dir(&bin));
    assert_eq!(installed_server(), bin.join("recado"));
    stdout_of(sandbox.command("cp").arg(format!("{}-shim", program())).arg(&bin));
    assert_eq!(installed_server(), bin.join("recado-shim"));

    // An agent that is opened by hand may be the first to need the host.
    let mut shim = sandbox.command("recado-shim").arg("mcp").stdin(Stdio::piped()).spawn().unwrap();
    sandbox.host_pid();
    shim.kill().and_then(|()| shim.wait()).unwrap();
}

#[test]
fn bash_completes_commands_and_their_options() {
    let sandbox = Sandbox::new();
    let offers = |line: &str| {
        let script = r#"source <(recado completions bash)
            COMP_WORDS=(recado "$@") COMP_CWORD=$#
            _recado recado "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
            echo "${COMPREPLY[@]}""#;
        stdout_of(sandbox.command("bash").args(["-c", script, "bash"]).args(line.split(' ')))
    };
    assert_eq!(offers("del"), "delegations");
    assert_eq!(offers("timeline --fo"), "--follow");
    assert_eq!(offers("sessions --j"), "--json");
    assert_eq!(offers("kee"), "", "`keeper` is hidden");
    assert!(sandbox.recado_fails(&["completions", "csh"]).contains("zsh"));
}

#[test]
fn the_manual_page_has_every_command_that_help_lists() {
    let sandbox = Sandbox::new();
    let page = stdout_of(sandbox.command("recado").arg("manual"));
    let headings = page.lines().filter_map(|line| line.strip_prefix(".SS \"recado "));
    let mut described: Vec<_> = headings.filter_map(|it| it.split([' ', '"']).next()).collect();
    described.dedup();

    let help = stdout_of(sandbox.command("recado").arg("--help"));
    let rows = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let listed = rows.map_while(|row| row.split_whitespace().next());
    assert_eq!(described, listed.filter(|&name| name != "help").collect::<Vec<_>>());
    assert!(page.contains(r"\-\-detach") && page.contains(".SS \"recado scanner install\""));
    assert_eq!(sandbox.recado(&["manual"])["text"], format!("{page}\n"));
    assert!(sandbox.processes().is_empty());
}
