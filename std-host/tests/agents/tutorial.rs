//! Follows `docs/tutorial.md`: runs each of its commands as it is written, and checks that the output has
//! the words that the page shows.

use std::collections::HashMap;

use recado_core::Notice;
use recado_testkit::{JsonExt, poll_for};
use recado_text::ansi;
use regex::{Captures, Regex};
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::fixture::Fixture;

const PAGE: &str = include_str!("../../../docs/tutorial.md");

/// Commands that change nothing, and so are repeated until the agents have caught up with the page.
const LISTS: [&str; 7] =
    ["sessions", "timeline", "needs", "delegations", "show", "landings", "held"];

/// The commands of the page that have yet to be run, each with the output that the page shows.
struct Reader<'a> {
    fixture: &'a Fixture,
    commands: std::vec::IntoIter<(&'static str, String)>,
    /// The id in this run for the first six characters of each id on the page.
    ids: HashMap<String, String>,
}

impl<'a> Reader<'a> {
    fn new(fixture: &'a Fixture) -> Self {
        let mut commands: Vec<(_, String)> = Vec::new();
        for (language, block) in
            PAGE.split("```").skip(1).step_by(2).filter_map(|it| it.split_once('\n'))
        {
            for line in block.lines() {
                match (language, line.strip_prefix("$ "), commands.last_mut()) {
                    ("sh", ..) => commands.push((line, String::new())),
                    ("console", Some(command), _) => commands.push((command, String::new())),
                    ("console", None, Some((_, output))) => output.extend([line, "\n"]),
                    _ => {}
                }
            }
        }
        commands.retain(|(command, _)| command.contains("recado") || command.contains("git "));
        Self { fixture, commands: commands.into_iter(), ids: HashMap::new() }
    }

    /// Runs commands up to and including the next one that begins with `last`.
    #[track_caller]
    fn run_through(&mut self, last: &str) {
        loop {
            let (command, shown) = self.commands.next().expect("the page has that command");
            self.run(command, &shown);
            if command.starts_with(last) {
                return;
            }
        }
    }

    #[track_caller]
    fn run(&mut self, command: &str, shown: &str) {
        let id = Regex::new(r"\b[0-9a-f]{6}(?:[0-9a-f]{6})?\b").unwrap();
        let line = id
            .replace_all(command, |it: &Captures| self.ids[&it[0][..6]][..it[0].len()].to_owned());
        let is_list = LISTS.iter().any(|it| command.split(' ').nth(1) == Some(it));
        // What `doctor` and the first start say depends on how Recado was installed.
        let is_fixed = |line: &&str| !line.starts_with("recado: ");
        let fixed = shown.lines().filter(is_fixed).filter(|_| command != "recado doctor");
        let words = Vec::from_iter(
            fixed.flat_map(str::split_whitespace).filter(|it| it.chars().all(char::is_alphabetic)),
        );
        let (mut printed, mut missing) = (String::new(), Vec::new());
        poll_for(recado_testkit::TIMEOUT, || {
            // At a terminal, the commands are the operator's and not a script's.
            let mut terminal = self.fixture.sandbox.command("script");
            terminal.args(["-qec", &format!("stty cols 160; {line}"), "/dev/null"]);
            let output = terminal.env("GIT_PAGER", "cat").output().unwrap();
            printed = ansi::strip(&String::from_utf8_lossy(&output.stdout));
            assert!(output.status.success(), "`{line}` failed: {printed}");
            missing = words.iter().filter(|it| !printed.contains(*it)).collect();
            (missing.is_empty() || !is_list).then_some(())
        });
        println!("$ {line}\n{printed}");
        assert!(missing.is_empty(), "`{line}` did not print {missing:?}");

        let whole_ids = |text| {
            Vec::from_iter(id.find_iter(text).map(|it| it.as_str()).filter(|it| it.len() == 12))
        };
        for (on_page, here) in whole_ids(shown).into_iter().zip(whole_ids(&printed)) {
            self.ids.entry(on_page[..6].into()).or_insert(here.into());
        }
    }
}

pub fn follow(fixture: &Fixture) {
    let (sandbox, mut page) = (&fixture.sandbox, Reader::new(fixture));
    let mut state = fixture.claude_state();
    for folder in ["home/web", "home/api"] {
        state["projects"][sandbox.path(folder).to_str().unwrap()] =
            json!({"hasTrustDialogAccepted": true});
    }
    sandbox.write("home/.claude.json", &state.to_string());

    page.run_through("recado send");
    let [mut web, mut api] =
        ["web", "api"].map(|name| Agent::new(fixture, sandbox.session(name).text("session_id")));
    api.expect_message("The tests run with make test.");

    web.prompt("Ask @api which port it listens on.");
    web.begin("request", json!({"to": "@api", "text": "Which port do you listen on?"}));
    api.read_after_notice();
    api.call("deliver", json!({"summary": "Port 8080."}));
    api.end_turn("Answered.");
    let request = web.result()["request_id"].take();
    web.call("close_delegation", json!({"delegation_id": request, "verdict": "accepted"}));
    web.end_turn("The API listens on port 8080.");
    page.run_through("recado timeline");

    web.prompt("Delegate writing a changelog.");
    let job = web.call("delegate", json!({"title": "Add a changelog", "brief": "Add a CHANGELOG.md.", "nickname": "changelog"}));
    web.end_turn("Delegated.");
    let mut worker = Agent::new(fixture, job.text("child_session"));
    worker.expect_text(Notice::BRIEFING);
    only_message(&worker.call("read_inbox", json!({})));
    worker.begin("ask", json!({"question": "Which version comes first?"}));
    let question = web.read_after_notice();
    web.call("answer", json!({"ask_id": question["ask_id"], "text": "Start at 1.0."}));
    web.end_turn("Answered.");
    worker.result();
    worker.request_command("echo '# 1.0' >CHANGELOG.md");
    page.run_through("recado approve");
    worker.await_command();
    worker.call("deliver", json!({"summary": "Added CHANGELOG.md, with a section for 1.0.", "commit": "Add a changelog"}));
    worker.end_turn("Delivered.");
    web.read_after_notice();
    for tool in ["review", "merge"] {
        web.call(tool, json!({"delegation_id": job["delegation_id"]}));
    }
    web.end_turn("It waits for you.");
    page.run_through("git -C ~/web log");
    assert!(web.read_after_notice().text("text").contains("has landed"));
    web.end_turn("It is on main.");

    page.run_through("recado set");
    web.prompt("Tell @api to move to port 9090.");
    web.call("send_message", json!({"to": "@api", "text": "Please move to port 9090."}));
    web.end_turn("It is held.");
    page.run_through("recado timeline");
    api.expect_text(Notice::TEXT);
    page.run_through("recado stop");
    assert_eq!(page.commands.len(), 0);
}
