//! `recado demo`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use recado_testkit::{Console, JsonExt, Sandbox, assert_has, stdout_of, until};

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox) {
    until("the demo's processes to end", || sandbox.processes().is_empty());
    let left = |folder| fs::read_dir(folder).unwrap().flatten().map(|entry| entry.file_name());
    let demo_folders =
        left(sandbox.path("tmp")).filter(|name| name.to_string_lossy().contains("demo"));
    assert_eq!(
        demo_folders.chain(left(sandbox.home.path().to_owned())).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn the_demo_runs_a_whole_delegation_and_cleans_up() {
    let sandbox = Sandbox::new();
    let events = sandbox.rows(&["demo"]);
    let all = |kind: &str| events.iter().filter(|event| event["beat"] == kind).collect::<Vec<_>>();

    let kinds: Vec<_> = all("read").iter().map(|event| event.text("kind")).collect();
    assert_eq!(kinds, ["brief", "ask", "answer", "report", "deliver", "steer", "deliver", "note"]);
    assert_eq!(all("prompted").len(), 3);
    assert_has!(all("withheld"), [{"from": "retries"}]);
    assert_has!(all("closed"), [{"status": "accepted", "worker_state": "archived"}]);
    assert_has!(all("recorded"), [{"decisions": {"relayed": 8, "withheld": 1, "held": 1, "approved": 1, "landed": 1}}]);

    let commits = all("closed")[0].list("commits");
    assert_eq!(commits.len(), 2);
    for (delivery, commit) in all("checkout").iter().zip(commits) {
        assert!(commit.as_str().unwrap().starts_with(&delivery.text("head")[..7]));
    }
    assert_nothing_is_left(&sandbox);
}

#[test]
fn the_demo_prints_plain_text_without_a_terminal() {
    let sandbox = Sandbox::new();
    let narration = stdout_of(sandbox.command("recado").arg("demo"));

    assert!(narration.contains("@retries → @web: ask\n    How many attempts"), "{narration}");
    assert!(
        narration.contains("recado run claude") && !narration.contains('\u{1b}'),
        "{narration}"
    );
}

#[test]
fn the_demo_cleans_up_after_ctrl_c() {
    let sandbox = Sandbox::new();
    let tmux = |arguments: &[&str]| sandbox.user_tmux(arguments);
    let screen = || tmux(&["capture-pane", "-p", "-S", "-"]);

    // With no terminal on standard input, the demo prints text instead of opening the console.
    tmux(&["new-session", "-d", "exec recado demo < /dev/null"]);
    until("the delegate to start", || screen().contains("@retries runs"));
    tmux(&["set-option", "-p", "remain-on-exit", "on"]);
    tmux(&["send-keys", "C-c"]);
    until("the demo to say why it ends", || screen().contains("interrupted"));
    tmux(&["kill-server"]);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn the_demo_cleans_up_when_its_output_is_closed() {
    let sandbox = Sandbox::new();
    let mut demo = sandbox.command("recado").arg("demo").stdout(Stdio::piped()).spawn().unwrap();

    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("@web runs")));
    drop(lines);
    demo.wait().unwrap();
    assert_nothing_is_left(&sandbox);
}

#[test]
fn the_demo_runs_in_the_console_on_a_terminal_and_can_be_quit_midway() {
    let sandbox = Sandbox::new();
    let console = Console::shell(&sandbox, 100, 30);
    console.enter("recado demo");
    console.await_text("1 Sessions");
    // A given caption may be missed under load, so any caption that names the delegate counts.
    until("the delegate to be shown with a caption", || {
        let screen = console.screen();
        let caption = screen.lines().rev().nth(1).unwrap_or_default();
        screen.contains("Retry webhooks") && caption.contains("@retries")
    });
    console.press(&["q"]);
    console.await_text("recado run claude");
    sandbox.user_tmux(&["kill-server"]);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn the_demo_cleans_up_when_its_terminal_is_closed() {
    let sandbox = Sandbox::new();
    sandbox.user_tmux(&["new-session", "-d", "recado", "demo"]);
    until("an agent to be shown", || sandbox.user_tmux(&["capture-pane", "-p"]).contains("@web"));
    sandbox.user_tmux(&["kill-server"]);
    assert_nothing_is_left(&sandbox);
}
