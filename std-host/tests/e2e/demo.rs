//! `recado demo`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::console::Console;
use crate::kit::{Fields, Sandbox, assert_has, stdout_of, until};

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox) {
    until("the demo's processes to end", || sandbox.processes().is_empty());
    let left = |folder| fs::read_dir(folder).unwrap().flatten().map(|entry| entry.file_name());
    let stages = left(sandbox.path("tmp")).filter(|name| name.to_string_lossy().contains("demo"));
    assert_eq!(stages.chain(left(sandbox.home.path().to_owned())).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn it_plays_a_whole_delegation_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let beats = sandbox.rows(&["demo"]);
    let all = |kind: &str| beats.iter().filter(|beat| beat["beat"] == kind).collect::<Vec<_>>();

    let kinds: Vec<_> = all("read").iter().map(|beat| beat.text("kind")).collect();
    assert_eq!(kinds, ["brief", "ask", "answer", "report", "deliver", "steer", "deliver"]);
    assert_eq!(all("prompted").len(), 3);
    assert_has!(all("withheld"), [{"from": "retries"}]);
    assert_has!(all("closed"), [{"status": "accepted", "worker_state": "archived"}]);
    assert_has!(all("recorded"), [{"decisions": {"relayed": 8, "withheld": 1}}]);

    let commits = all("closed")[0].list("commits");
    assert_eq!(commits.len(), 2);
    for (delivery, commit) in all("checkout").iter().zip(commits) {
        assert!(commit.as_str().unwrap().starts_with(&delivery.text("head")[..7]));
    }
    assert_nothing_is_left(&sandbox);
}

#[test]
fn it_narrates_in_plain_text_off_a_terminal() {
    let sandbox = Sandbox::new();
    let narration = stdout_of(sandbox.command("recado").arg("demo"));

    assert!(narration.contains("@retries → @web: ask\n    How many attempts"), "{narration}");
    assert!(
        narration.contains("recado run claude") && !narration.contains('\u{1b}'),
        "{narration}"
    );
}

#[test]
fn it_cleans_up_after_ctrl_c() {
    let sandbox = Sandbox::new();
    let tmux = |arguments: &[&str]| sandbox.own_tmux(arguments);
    let screen = || tmux(&["capture-pane", "-p", "-S", "-"]);

    // Without a keyboard it narrates.
    tmux(&["new-session", "-d", "exec recado demo < /dev/null"]);
    until("the delegate to start", || screen().contains("@retries runs"));
    tmux(&["set-option", "-p", "remain-on-exit", "on"]);
    tmux(&["send-keys", "C-c"]);
    until("the demo to say why it ends", || screen().contains("interrupted"));
    tmux(&["kill-server"]);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn it_cleans_up_when_its_reader_goes_away() {
    let sandbox = Sandbox::new();
    let mut demo = sandbox.command("recado").arg("demo").stdout(Stdio::piped()).spawn().unwrap();

    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("@web runs")));
    drop(lines);
    demo.wait().unwrap();
    assert_nothing_is_left(&sandbox);
}

#[test]
fn on_a_terminal_it_plays_in_the_console_and_can_be_left_midway() {
    let sandbox = Sandbox::new();
    let console = Console::shell(&sandbox, 100, 30);
    console.enter("recado demo");
    console.await_text("1 Sessions");
    // One caption may be missed under load, so any that names the delegate will do.
    until("the delegate to be shown with a caption", || {
        let screen = console.screen();
        let caption = screen.lines().rev().nth(1).unwrap_or_default();
        screen.contains("Retry webhooks") && caption.contains("@retries")
    });
    console.press(&["q"]);
    console.await_text("recado run claude");
    sandbox.own_tmux(&["kill-server"]);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn it_cleans_up_when_its_terminal_is_closed() {
    let sandbox = Sandbox::new();
    sandbox.own_tmux(&["new-session", "-d", "recado", "demo"]);
    until("an agent to be shown", || sandbox.own_tmux(&["capture-pane", "-p"]).contains("@web"));
    sandbox.own_tmux(&["kill-server"]);
    assert_nothing_is_left(&sandbox);
}
