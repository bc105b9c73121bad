//! Which environment variables an agent gets, and that credentials are never written to disk.

use std::fs;
use std::process::Command;

use recado_testkit::*;
use serde_json::json;

/// Builds a `recado` command, as run from a terminal that has this account's variables.
fn recado_with_account(team: &Team, account: &str) -> Command {
    let mut command = team.command("recado");
    command.env("SERVICE_API_KEY", format!("key-of-{account}")).env("SERVICE_HOME", account);
    command
}

#[track_caller]
fn start(team: &Team, name: &str, account: &str) -> Agent {
    let run = ["run", "puppet", "--detach", "--name", name, "--dir"];
    stdout_of(recado_with_account(team, account).args(run).arg(team.folder(name)));
    team.next_agent()
}

/// Returns the agent's `SERVICE_API_KEY` and `SERVICE_HOME`, separated by a space.
#[track_caller]
fn account_of(agent: &Agent) -> String {
    agent.run(&["sh", "-c", r#"echo "$SERVICE_API_KEY $SERVICE_HOME""#])
}

#[track_caller]
fn failure_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_terminals_variables_reach_only_its_session_and_that_sessions_delegates() {
    let team = Team::new();
    let (first, second) = (start(&team, "first", "one"), start(&team, "second", "two"));
    assert_eq!(account_of(&team.start("plain")), " ");
    team.kill_guest();

    for (asker, account) in [(&first, "key-of-one one"), (&second, "key-of-two two")] {
        let (_, worker) = team.delegate(asker, "the job");
        let (_, helper) = team.delegate(&worker, "a part");
        assert_eq!([asker, &worker, &helper].map(account_of), [account; 3]);
    }
    second.exit(0);
    team.await_state("second", "ended");
    first.send("second", "Wake up.");
    assert_eq!(account_of(&team.next_agent()), "key-of-two two");

    let files_containing = |text: &str| {
        let mut grep = team.command("grep");
        let found = grep.args(["-rlaF", text]).args([team.home.path(), &team.path("tmp")]);
        String::from_utf8(found.output().unwrap().stdout).unwrap()
    };
    assert_ne!(files_containing("SERVICE_HOME"), "");
    assert_eq!(files_containing("key-of-"), "");
}

#[test]
fn an_agent_opened_by_hand_passes_its_variables_to_its_delegates() {
    let team = Team::new();
    start(&team, "first", "one");
    let line = ["new-session", "-d", "env", "SERVICE_API_KEY=mine", "SERVICE_HOME=here"];
    team.user_tmux(&[&line[..], &team.puppet_command()].concat());
    let lead = team.next_agent();
    lead.call("delegate", json!({"title": "Job", "brief": "Do it.", "tool": "puppet"}));
    assert_eq!(account_of(&team.next_agent()), "mine here");
}

#[test]
fn after_a_reboot_only_the_same_credential_resumes_a_session() {
    let team = Team::new();
    let api = start(&team, "api", "two");
    team.recado(&["stop", "--all"]);

    stdout_of(recado_with_account(&team, "one").args(["send", "api", "Wake up."]));
    until("it to need the operator", || team.session("api").to_string().contains("credentials"));
    let said = failure_of(recado_with_account(&team, "one").args(["resume", "api"]));
    assert!(said.contains("SERVICE_API_KEY") && !said.contains("key-of"), "{said}");
    assert!(team.all_agents_claimed());

    stdout_of(
        recado_with_account(&team, "two").env("SERVICE_HOME", "moved").args(["resume", "api"]),
    );
    let back = team.next_agent();
    assert_eq!((&back.id, &*account_of(&back)), (&api.id, "key-of-two two"));
    assert!(back.inbox_texts().contains(&"Wake up.".into()));
}

#[test]
fn a_host_with_the_same_credential_resumes_a_session_without_the_operator() {
    let team = Team::new();
    start(&team, "api", "two");
    team.recado(&["stop", "--all"]);
    stdout_of(
        recado_with_account(&team, "two").env("OTHER_TOKEN", "x").args(["send", "api", "Wake up."]),
    );
    let back = team.next_agent();
    assert_eq!(account_of(&back), "key-of-two two");
    assert!(!back.try_run(&["printenv", "OTHER_TOKEN"]).success);
}

#[test]
fn the_operator_can_give_a_session_new_credentials() {
    let team = Team::new();
    start(&team, "api", "two");
    team.recado(&["stop", "--all"]);
    stdout_of(recado_with_account(&team, "new").args(["resume", "api", "--new-credentials"]));
    assert_eq!(account_of(&team.next_agent()), "key-of-new two");
}

#[test]
fn resume_explains_a_failed_start_and_accepts_another_folder() {
    let team = Team::new();
    let line = json!(team.puppet_command());
    let broken = "resume = ['sh', '-c', 'echo No such conversation; exit 3']";
    team.configure(&format!("[agents.forgetful]\ncommand = {line}\n{broken}\n"));
    let (old, api) = (team.run(&["forgetful", "--name", "old"]), team.start("api"));
    for agent in [old, api] {
        agent.exit(0);
        team.await_state(&agent.id, "ended");
    }
    let said = team.recado_fails(&["resume", "old"]);
    assert!(said.contains("was not resumed") && said.contains("No such conversation"), "{said}");

    let moved = team.path("moved");
    fs::rename(team.path("api"), &moved).unwrap();
    let said = team.recado_fails(&["resume", "api"]);
    assert!(said.contains(team.path("api").to_str().unwrap()) && said.contains("--dir"), "{said}");
    team.recado(&["resume", "api", "--dir", moved.to_str().unwrap()]);
    assert_eq!(team.next_agent().info().folder, moved);
}

#[test]
fn a_profiles_variables_go_only_to_its_machines_and_only_with_a_launch() {
    let team = Team::new();
    let (lab, ci, spy) = (team.machine("lab"), team.machine("ci"), team.machine("spy"));
    let token = fake_token();
    let profile = format!(
        "[agents.keyed]\ncommand = {}\nenv = {{ SERVICE_API_KEY = 'key-of-profile' }}\n\
         machines = ['lab', 'spy']\n[agents.flagged]\ncommand = ['mine', '--key', '{token}']\n",
        json!(team.puppet_command()),
    );
    team.configure(
        &[lab.settings(""), ci.settings(""), spy.settings("reach = []"), profile].concat(),
    );
    lab.power_on();
    ci.power_on();
    for (machine, account) in [("lab", "key-of-profile "), ("ci", " "), ("local", " ")] {
        assert_eq!(account_of(&team.run(&["keyed", "--machine", machine])), account, "{machine}");
    }

    let mut guest = FakeGuest::new(spy.connect());
    guest.hello("/inbox");
    let contains = |frame: &[u8], text: &str| String::from_utf8_lossy(frame).contains(text);
    let settings = std::iter::repeat_with(|| guest.next_frame().unwrap())
        .inspect(|frame| assert!(!contains(frame, "key-of-profile") && !contains(frame, &token)))
        .find(|frame| contains(frame, "keyed"));
    assert!(settings.is_some());
}
