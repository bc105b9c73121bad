//! The operator's commands are refused to what an agent's shell leaves running, and to nothing of
//! the person's own.

use std::fs;
use std::process::Stdio;

use crate::kit::{Agent, Team, assert_has, eventually, stdout_of, until};

/// Ways to leave `"$@"` running after the shell has exited. The last two are those of the agents'
/// own shell tools, which give each command a kernel session.
const ROUTES: [&str; 6] = [
    r#"("$@" &)"#,
    r#"nohup "$@" &"#,
    r#"bash -c 'set -m; "$@" &' bash "$@""#,
    r#"setsid -f "$@""#,
    r#"setsid -w sh -c '("$@" &)' sh "$@""#,
    r#"setsid -w sh -c 'nohup "$@" &' sh "$@""#,
];

/// A script that waits until its starter has returned, and then writes down what a command says.
const LATER: &str = r#"name=$1; shift; until [ -e "$name.go" ]; do sleep 0.02; done
"$@" >"$name.part" 2>&1; mv "$name.part" "$name.said""#;

/// A team with a held message, and that message's id.
fn team_with_hold() -> (Team, String) {
    let team = Team::new();
    fs::write(team.path("later"), LATER).unwrap();
    let [web, _api] = team.start_all(["web", "api"]);
    team.recado(&["set", "api", "inbound", "hold"]);
    let sent = web.call("send_message", crate::kit::message("api", "Let me in."));
    let id = sent["message_id"].as_str().unwrap().to_owned();
    (team, id)
}

/// Has `start` run a shell line that leaves `command` behind, and gives what that says.
fn left_behind(team: &Team, route: &str, command: &str, start: impl FnOnce(&str)) -> String {
    let name = team.path("job");
    let later = format!("sh {} {} {command}", team.path("later").display(), name.display());
    start(&format!("exec </dev/null >/dev/null 2>&1; set -- {later}; {route}"));
    fs::write(name.with_extension("go"), "").unwrap();
    let said = eventually(route, || fs::read_to_string(name.with_extension("said")).ok());
    ["go", "said"].iter().for_each(|it| fs::remove_file(name.with_extension(it)).unwrap());
    said
}

#[track_caller]
fn assert_refused(team: &Team, agent: &Agent, variables: &[&str], routes: &[&str], id: &str) {
    for route in routes {
        let start =
            |line: &str| drop(agent.run(&[&["env"], variables, &["sh", "-c", line]].concat()));
        let said = left_behind(team, route, &format!("recado approve {id}"), start);
        assert!(said.contains("is the operator's"), "{route}: {said}");
    }
    assert_eq!(team.rows(&["held"]).len(), 1);
}

/// The person's interactive shell, in a tmux of their own.
struct Terminal<'a>(&'a Team, String);

impl<'a> Terminal<'a> {
    fn open(team: &'a Team) -> Self {
        Self(team, team.own_tmux(&["new-session", "-dP", "-F", "#{pane_id}", "bash", "--norc"]))
    }

    fn enter(&self, line: &str) {
        self.0.own_tmux(&["send-keys", "-t", &self.1, line, "Enter"]);
    }

    /// Enters a line, and waits until the shell has run it.
    fn run(&self, line: &str) {
        let done = self.0.path("done");
        self.enter(&format!("{line}; touch {}", done.display()));
        until(line, || fs::remove_file(&done).is_ok());
    }

    fn open_agent(&self) -> Agent {
        self.enter(&self.0.by_hand().join(" "));
        self.0.newcomer()
    }

    /// Presses Ctrl-Z, and waits for the shell.
    fn suspend(&self, agent: &Agent) {
        self.0.own_tmux(&["send-keys", "-t", &self.1, "C-z"]);
        until("the agent to stop", || {
            recado_shim::os::Status::of(agent.pid).is_some_and(|it| it.foreground != Some(it.group))
        });
    }

    #[track_caller]
    fn assert_allowed(&self, routes: &[&str]) {
        for route in routes {
            let script = self.0.path("script");
            let said = left_behind(self.0, route, "recado held", |line| {
                fs::write(&script, line).unwrap();
                self.run(&format!("sh {}", script.display()));
            });
            assert!(said.contains("Let me in."), "{route}: {said}");
        }
    }
}

/// Has the profile know the puppet's process, with this `session_variables`, or not know it.
fn describe_puppet(team: &Team, variables: Option<&str>) {
    let config = fs::read_to_string(team.home.config()).unwrap();
    let config = match variables {
        Some(name) => config.replace(
            "[agents.puppet]",
            &format!("[agents.puppet]\nsession_variables = ['{name}']"),
        ),
        None => config.replace("[agents.puppet]", "[agents.puppet]\nprograms = ['another']"),
    };
    crate::kit::Sandbox::configure(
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
fn an_agent_that_recado_started_approves_nothing_from_the_background() {
    let (team, id) = team_with_hold();
    let agent = team.start("agent");
    assert_refused(&team, &agent, &[], &ROUTES, &id);
    assert_refused(&team, &agent, &["-u", "RECADO_SESSION"], &ROUTES[..3], &id);
}

#[test]
fn nor_does_an_agent_opened_by_hand_that_no_profile_knows() {
    let (team, id) = team_with_hold();
    describe_puppet(&team, None);
    let terminal = Terminal::open(&team);
    let agent = terminal.open_agent();
    assert_refused(&team, &agent, &[], &ROUTES, &id);

    // Another terminal's detached scripts work, and so does this one's shell after Ctrl-Z.
    Terminal::open(&team).assert_allowed(&ROUTES);
    terminal.suspend(&agent);
    terminal.run(&format!("nohup recado approve {id} >/dev/null & wait $!"));
    assert_has!(team.rows(&["held"]), []);
}

#[test]
fn nor_does_one_that_marks_its_commands_while_its_shell_keeps_every_route() {
    let (team, id) = team_with_hold();
    describe_puppet(&team, Some("IN_PUPPET"));
    let terminal = Terminal::open(&team);
    let agent = terminal.open_agent();
    assert_refused(&team, &agent, &["IN_PUPPET=1"], &ROUTES, &id);
    assert_refused(&team, &agent, &[], &ROUTES[..2], &id);

    terminal.suspend(&agent);
    terminal.assert_allowed(&ROUTES);
}

#[test]
fn a_script_that_opens_an_agent_keeps_its_own_commands_as_does_a_cron_job() {
    let (team, id) = team_with_hold();
    // Without job control, the agent shares this process's group.
    let [program, arguments @ ..] = team.by_hand();
    let mut process = team.command(program).args(arguments).stdout(Stdio::null()).spawn().unwrap();
    let agent = team.newcomer();
    assert_refused(&team, &agent, &[], &[ROUTES[0], ROUTES[4]], &id);

    let as_cron =
        |line: &str| drop(stdout_of(team.command("sh").env_remove("TMPDIR").args(["-c", line])));
    assert!(left_behind(&team, ROUTES[3], "recado held", as_cron).contains("Let me in."));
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
    left_behind(&team, ROUTES[0], send, |line| drop(agent.run(&["sh", "-c", line])));
    assert_has!(reader.inbox(), [{"from": "script"}]);

    terminal.suspend(&agent);
    terminal.run("recado send reader Hello.");
    assert_has!(reader.inbox(), [{"from": "operator"}]);
}
