//! Settings files that are huge, deeply nested or absurd, from the operator or from a project.

use recado_core::Call;
use recado_core::limits::PROJECT_FILES;
use recado_core::wire::{Caller, GuestToHost, ProjectFile, Report};

use super::*;

/// Returns TOML under 16 KiB, with dotted keys and inline tables each nested to the parser's limit.
fn deep_toml() -> String {
    let key = ["a"; 78].join(".");
    format!("{}1{}\n", format!("{key}={{").repeat(77) + &key + "=", "}".repeat(77))
}

/// Returns a TOML table with a long name and many keys.
fn wide_toml(bytes: usize) -> String {
    let keys: String = (0..bytes / 20).map(|n| format!("k{n}=1\n")).collect();
    format!("[{}]\n{keys}", "t".repeat(bytes / 2))
}

/// Waits until the agent's `status` lists a problem with these words, and asserts that it is short.
#[track_caller]
fn await_problem(agent: &Agent, words: &str) {
    let problem = eventually(&format!("a problem with `{words}`"), || {
        let status = agent.recado(&["status"]);
        status.list("problems").iter().map(Value::to_string).find(|it| it.contains(words))
    });
    assert!(problem.len() < 2_000, "a problem of {} bytes", problem.len());
}

#[test]
fn a_huge_or_deeply_nested_config_gives_a_short_problem() {
    let team = LimitedTeam::new();
    let agents: String = (0..6_000).map(|n| format!("agents.a{n}.command=[\"a\"]\n")).collect();
    for (text, words) in [
        (deep_toml(), "deep"),
        (wide_toml(200_000), "unknown key `ttt"),
        (format!("keep = \"{}\"", "9".repeat(200_000)), "not a length of time"),
        (format!("keep = {}", "[".repeat(100_000)), "line 1"),
        ("keep\u{a0}= \"1d\"".to_owned(), "a space that is not a plain one"),
        (agents, "too large to send"),
    ] {
        Sandbox::configure(&team, &text);
        await_problem(&team.web, words);
    }
    fs::File::create(team.home.config()).unwrap().set_len(8 << 30).unwrap();
    await_problem(&team.web, "larger than");
    team.assert_unharmed();
}

#[test]
fn a_huge_project_file_gives_a_short_problem_even_from_a_guest_without_limits() {
    let team = LimitedTeam::new();
    let file = team.path("web/.recado.toml");
    for (text, words) in
        [(deep_toml(), "deep"), (wide_toml(16_000), "`ttt"), (wide_toml(99_000), "larger than")]
    {
        fs::write(&file, text).unwrap();
        await_problem(&team.web, words);
    }
    fs::write(&file, "").unwrap();
    until("the file to be read", || team.web.recado(&["status"]).list("problems").is_empty());

    let mut lab = team.machine("lab").fake_guest();
    let session = lab.join("puppet", "/own").unwrap();
    let text = wide_toml(900_000);
    let mut files = [ProjectFile::Absent; PROJECT_FILES];
    files[0] = ProjectFile::Present(text.as_bytes());
    lab.send(&GuestToHost::Report(session, Report::Project(files)));
    let status = lab.call(Caller::Session(session), Call::Status);
    assert!(status["problems"][0].as_str().unwrap().contains("larger than"), "{status}");
    team.assert_unharmed();
}

#[test]
fn maximum_values_in_the_settings_do_not_overflow() {
    let team = LimitedTeam::new();
    let (age, count) = ("\"500000000y\"", u32::MAX);
    team.configure(&format!(
        "keep = {age}\n[messages]\ninbound = \"hold\"\nhold_expiry = {age}\nrenotify_after = {age}\n\
         [limits]\nburst = {count}\nrate_per_minute = 1\nduplicate_window = {age}\nping_pong = {count}\n"
    ));
    let burst = || team.web.recado(&["status"])["settings"]["burst"]["value"].take();
    until("the settings to apply", || burst() == count);
    team.api.idle();
    let held = team.web.call("send_message", json!({"to": "api", "text": "Hi."}));
    assert_eq!(team.rows(&["held"]).len(), 1);
    team.recado(&["approve", held.text("message_id")]);
    team.api.await_notices(1);
    team.web.refused("duplicate", "send_message", json!({"to": "api", "text": "Hi."}));
    team.recado(&["gc"]);
    team.recado(&["set", "api", "inbound", "accept"]);
    team.assert_unharmed();
}
