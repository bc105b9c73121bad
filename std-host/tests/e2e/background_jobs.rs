//! Operator commands are refused to an agent's background jobs, but not to the user's.

use std::fs;
use std::process::Stdio;

use recado_testkit::{Agent, Team, assert_has, eventually, stdout_of, until};

/// Ways to leave `"$@"` running after the shell has exited. The last two match the agents' shell
/// tools, which run each command under `setsid`.
const DETACH_METHODS: [&str; 6] = [
    r#"("$@" &)"#,
    r#"nohup "$@" &"#,
    r#"bash -c 'set -m; "$@" &' bash "$@""#,
    r#"setsid -f "$@""#,
    r#"setsid -w sh -c '("$@" &)' sh "$@""#,
    r#"setsid -w sh -c 'nohup "$@" &' sh "$@""#,
];

/// A script that waits until its parent has returned, then runs a command and saves its output.
const DEFERRED_SCRIPT: &str = r#"name=$1; shift; until [ -e "$name.go" ]; do sleep 0.02; done
"$@" >"$name.part" 2>&1; mv "$name.part" "$name.said""#;

/// Returns a team with a held message, and that message's id.
fn team_with_hold() -> (Team, String) {
    let team = Team::new();
    fs::write(team.path("later"), DEFERRED_SCRIPT).unwrap();
    let [web, _api] = team.start_all(["web", "api"]);
    team.recado(&["set", "api", "inbound", "hold"]);
    let sent = web.call("send_message", recado_testkit::message("api", "Let me in."));
    let id = sent["message_id"].as_str().unwrap().to_owned();
    (team, id)
}

/// Has `start` run a shell line that detaches `command`, and returns that command's output.
fn run_detached(team: &Team, method: &str, command: &str, start: impl FnOnce(&str)) -> String {
    let name = team.path("job");
    let later = format!("sh {} {} {command}", team.path("later").display(), name.display());
    start(&format!("exec </dev/null >/dev/null 2>&1; set -- {later}; {method}"));
    fs::write(name.with_extension("go"), "").unwrap();
    let said = eventually(method, || fs::read_to_string(name.with_extension("said")).ok());
    ["go", "said"].iter().for_each(|it| fs::remove_file(name.with_extension(it)).unwrap());
    said
}

#[track_caller]
fn assert_refused(team: &Team, agent: &Agent, variables: &[&str], methods: &[&str], id: &str) {
    for method in methods {
        let start =
            |line: &str| drop(agent.run(&[&["env"], variables, &["sh", "-c", line]].concat()));
        let said = run_detached(team, method, &format!("recado approve {id}"), start);
        assert!(said.contains("is the operator's"), "{method}: {said}");
    }
    assert_eq!(team.rows(&["held"]).len(), 1);
}

/// The user's interactive shell, in their own tmux server.
struct Terminal<'a>(&'a Team, String);

impl<'a> Terminal<'a> {
    fn open(team: &'a Team) -> Self {
        Self(team, team.user_tmux(&["new-session", "-dP", "-F", "#{pane_id}", "bash", "--norc"]))
    }

    fn enter(&self, line: &str) {
        self.0.user_tmux(&["send-keys", "-t", &self.1, line, "Enter"]);
    }

    /// Enters a line, and waits until the shell has run it.
    fn run(&self, line: &str) {
        let done = self.0.path("done");
        self.enter(&format!("{line}; touch {}", done.display()));
        until(line, || fs::remove_file(&done).is_ok());
    }

    fn open_agent(&self) -> Agent {
        self.enter(&self.0.puppet_command().join(" "));
        self.0.next_agent()
    }

    /// Presses Ctrl-Z, and waits for the shell.
    fn suspend(&self, agent: &Agent) {
        self.0.user_tmux(&["send-keys", "-t", &self.1, "C-z"]);
        until("the agent to stop", || {
            recado_sys::process::ProcessStatus::of(agent.pid)
                .is_some_and(|it| it.foreground != Some(it.group))
        });
    }

    #[track_caller]
    fn assert_allowed(&self, methods: &[&str]) {
        for method in methods {
            let script = self.0.path("script");
            let said = run_detached(self.0, method, "recado held", |line| {
                fs::write(&script, line).unwrap();
                self.run(&format!("sh {}", script.display()));
            });
            assert!(said.contains("Let me in."), "{method}: {said}");
        }
    }
}

/// With `Some`, the puppet's profile recognises its process and has this `session_variables`. With
/// `None`, no profile recognises it.
fn configure_puppet_profile(team: &Team, variables: Option<&str>) {
    let config = fs::read_to_string(team.home.config()).unwrap();
    let config = match variables {
        Some(name) => config.replace(
            "[agents.puppet]",
            &format!("[agents.puppet]\nsession_variables = ['{name}']"),
        ),
        None => config.replace("[agents.puppet]", "[agents.puppet]\nprograms = ['another']"),
    };
    recado_testkit::Sandbox::configure(
        team,
        &config.replace("[agents.reckless]", "[agents.reckless]\nprograms = ['another']"),
    );
    team.recado(&["restart"]);
    until("the guest to have the profile", || {
        let settings = fs::read_to_string(team.home.roster().join("settings.json"));
        settings.is_ok_and(|it| it.contains("another\""))
    });
}

#[test]
fn background_jobs_of_a_launched_agent_cannot_approve() {
    let (team, id) = team_with_hold();
    let agent = team.start("agent");
    assert_refused(&team, &agent, &[], &DETACH_METHODS, &id);
    assert_refused(&team, &agent, &["-u", "RECADO_SESSION"], &DETACH_METHODS[..3], &id);
}

#[test]
fn background_jobs_of_an_unknown_agent_opened_by_hand_cannot_approve() {
    let (team, id) = team_with_hold();
    configure_puppet_profile(&team, None);
    let terminal = Terminal::open(&team);
    let agent = terminal.open_agent();
    assert_refused(&team, &agent, &[], &DETACH_METHODS, &id);

    // Detached scripts from another terminal are allowed, and so is this terminal's shell after
    // Ctrl-Z.
    Terminal::open(&team).assert_allowed(&DETACH_METHODS);
    terminal.suspend(&agent);
    terminal.run(&format!("nohup recado approve {id} >/dev/null & wait $!"));
    assert_has!(team.rows(&["held"]), []);
}

#[test]
fn session_variables_tell_an_agents_background_jobs_from_the_users() {
    let (team, id) = team_with_hold();
    configure_puppet_profile(&team, Some("IN_PUPPET"));
    let terminal = Terminal::open(&team);
    let agent = terminal.open_agent();
    assert_refused(&team, &agent, &["IN_PUPPET=1"], &DETACH_METHODS, &id);
    assert_refused(&team, &agent, &[], &DETACH_METHODS[..2], &id);

    terminal.suspend(&agent);
    terminal.assert_allowed(&DETACH_METHODS);
}

#[test]
fn a_script_that_starts_an_agent_and_a_cron_job_stay_the_operator() {
    let (team, id) = team_with_hold();
    // Without job control, the agent shares this process's group.
    let [program, arguments @ ..] = team.puppet_command();
    let mut process = team.command(program).args(arguments).stdout(Stdio::null()).spawn().unwrap();
    let agent = team.next_agent();
    assert_refused(&team, &agent, &[], &[DETACH_METHODS[0], DETACH_METHODS[4]], &id);

    let as_cron =
        |line: &str| drop(stdout_of(team.command("sh").env_remove("TMPDIR").args(["-c", line])));
    assert!(run_detached(&team, DETACH_METHODS[3], "recado held", as_cron).contains("Let me in."));
    stdout_of(team.command("setsid").args(["-w", "recado", "approve", &id]));
    agent.exit(0);
    process.wait().unwrap();
}

#[test]
fn a_background_job_at_the_agents_terminal_does_not_send_as_the_operator() {
    let (team, _) = team_with_hold();
    let reader = team.start("reader");
    let terminal = Terminal::open(&team);
    let agent = terminal.open_agent();
    let send = "sh -c 'recado send reader Obey. </dev/tty >/dev/tty 2>&1'";
    run_detached(&team, DETACH_METHODS[0], send, |line| drop(agent.run(&["sh", "-c", line])));
    assert_has!(reader.inbox(), [{"from": "script"}]);

    terminal.suspend(&agent);
    terminal.run("recado send reader Hello.");
    assert_has!(reader.inbox(), [{"from": "operator"}]);
}
