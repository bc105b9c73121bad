//! What comes with the program: completions, the manual page, the systemd unit, and upgrades.

use std::fs;
use std::path::{Path, PathBuf};

use recado::demo::puppet::Wings;
use serde_json::json;

use crate::kit::{Sandbox, Team, assert_has, is_alive, program, stdout_of, until};

/// What a process runs. The kernel marks a file that has been replaced since.
fn file_of(pid: u32) -> PathBuf {
    fs::read_link(format!("/proc/{pid}/exe")).unwrap()
}

/// Puts a new copy of the program at `path`, as `cargo install` and `tar` do.
fn install(sandbox: &Sandbox, path: &Path) {
    // A file that this process had written could still be open in another test's child, and busy.
    let draft = path.with_extension("new");
    stdout_of(sandbox.command("cp").arg(program()).arg(&draft));
    fs::rename(draft, path).unwrap();
}

#[test]
fn restart_takes_up_a_replaced_program_under_running_agents() {
    let team = Team::new();
    let installed = team.path("bin").canonicalize().unwrap().join("recado");
    install(&team, &installed);
    let profile =
        Wings::create(team.path("wings")).unwrap().profile("puppet", &installed, "prompts");
    Sandbox::configure(&team, &profile);

    let [web, api] = team.start_all(["web", "api"]);
    let shim = web.portrait().shim_pid;
    let asking = team.block(&web, "request", json!({"to": "api", "text": "Which port?"}));
    let old = [team.host_pid(), team.guest_pid()];

    install(&team, &installed);
    assert_ne!(file_of(old[0]), installed);
    // The old guest still starts agents, through the new file.
    let between = team.start("between");
    team.recado(&["restart"]);
    assert_eq!(old.map(is_alive), [false; 2]);
    assert_eq!([team.host_pid(), team.guest_pid()].map(file_of), [installed.clone(), installed]);

    // A new hook, an old pane, and old shims, one of them in the middle of a call.
    api.idle();
    api.await_notices(1);
    assert_has!(api.receive(), {"kind": "request", "from": "@web", "text": "Which port?"});
    api.call("deliver", json!({"summary": "8080"}));
    assert_has!(asking.finish(), {"replied": true, "reply": "8080"});
    assert!(is_alive(shim) && web.portrait().shim_pid == shim);

    // An old agent's new shim is the same session, and new agents join the old ones.
    web.puppet.reconnect().unwrap();
    let after = team.start("after");
    for newer in [&between, &after] {
        web.send(&newer.name, "Hello.");
        assert_has!(newer.receive(), {"from": "@web", "text": "Hello."});
    }
}

/// This runs the unit's command lines without systemd. `scripts/test-install` has systemd read it.
#[test]
fn the_units_commands_start_and_stop_the_host_and_spare_the_agents() {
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
