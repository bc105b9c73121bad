//! Settings files that are huge, deep or absurd, whoever wrote them.

use recado_core::Call;
use recado_core::limits::PROJECT_FILES;
use recado_core::wire::{Caller, GuestToHost, ProjectFile, Report};

use super::*;

/// As deep as the parser lets keys and tables go each, in under 16 KiB.
fn deep() -> String {
    let key = ["a"; 78].join(".");
    format!("{}1{}\n", format!("{key}={{").repeat(77) + &key + "=", "}".repeat(77))
}

/// A table with a long name and many keys.
fn wide(bytes: usize) -> String {
    let keys: String = (0..bytes / 20).map(|n| format!("k{n}=1\n")).collect();
    format!("[{}]\n{keys}", "t".repeat(bytes / 2))
}

/// Waits until the agent's `status` names a problem with these words, which has to be short.
#[track_caller]
fn await_problem(agent: &Agent, words: &str) {
    let problem = eventually(&format!("a problem with `{words}`"), || {
        let status = agent.recado(&["status"]);
        status.list("problems").iter().map(Value::to_string).find(|it| it.contains(words))
    });
    assert!(problem.len() < 2_000, "a problem of {} bytes", problem.len());
}

#[test]
fn a_monstrous_file_of_the_operators_is_a_short_problem() {
    let team = Capped::new();
    let agents: String = (0..6_000).map(|n| format!("agents.a{n}.command=[\"a\"]\n")).collect();
    for (text, words) in [
        (deep(), "deep"),
        (wide(200_000), "unknown key `ttt"),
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
fn so_is_a_projects_even_from_a_guest_that_keeps_to_no_limit() {
    let team = Capped::new();
    let file = team.path("web/.recado.toml");
    for (text, words) in [(deep(), "deep"), (wide(16_000), "`ttt"), (wide(99_000), "larger than")] {
        fs::write(&file, text).unwrap();
        await_problem(&team.web, words);
    }
    fs::write(&file, "").unwrap();
    until("the file to be read", || team.web.recado(&["status"]).list("problems").is_empty());

    let mut lab = team.machine("lab").play();
    let session = lab.join("puppet", "/own").unwrap();
    let text = wide(900_000);
    let mut files = [ProjectFile::Absent; PROJECT_FILES];
    files[0] = ProjectFile::Present(text.as_bytes());
    lab.send(&GuestToHost::Report(session, Report::Project(files)));
    let status = lab.call(Caller::Session(session), Call::Status);
    assert!(status["problems"][0].as_str().unwrap().contains("larger than"), "{status}");
    team.assert_unharmed();
}

#[test]
fn the_largest_numbers_overflow_nothing() {
    let team = Capped::new();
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
