//! What passes between a terminal and an agent, through Recado's tmux server. `scripts/test` runs
//! these with two releases of tmux.

use std::fs;

use recado_testkit::{Team, Terminal, eventually, stdout_of, until};
use serde_json::json;

/// An agent that records every byte that it reads, and prints what is written to a named pipe.
const RECORDER: &str = "stty raw -echo; mkfifo ../print; echo ready; \
                        while cat ../print; do :; done & exec cat >../read";

fn team() -> Team {
    Team::with(&format!("[agents.recorder]\ncommand = {}", json!(["sh", "-c", RECORDER])))
}

fn attach(team: &Team) -> Terminal {
    let folder = team.folder("web");
    team.recado(&["run", "recorder", "--name", "web", "--dir", folder.to_str().unwrap()]);
    let terminal = Terminal::attach(team, "web");
    terminal.await_output("ready");
    terminal
}

fn print(team: &Team, bytes: &str) {
    fs::write(team.path("print"), bytes).unwrap();
}

/// Waits until what the agent has read ends in `end`, and returns all of it.
#[track_caller]
fn read_until(team: &Team, end: &str) -> String {
    eventually(&format!("the agent to read {end:?}"), || {
        fs::read_to_string(team.path("read")).ok().filter(|read| read.ends_with(end))
    })
}

fn is_at_least(team: &Team, version: &str) -> bool {
    *stdout_of(team.command("tmux").arg("-V")) >= *format!("tmux {version}")
}

#[test]
fn keys_and_clicks_reach_the_agent() {
    let team = team();
    let terminal = attach(&team);
    // Terminals encode Shift+Enter in either of two ways.
    terminal.send("\x02d\x1b[27;2;13~\x1b[13;2u\x1b[13;5u\r.");
    assert_eq!(read_until(&team, "."), "\x02d\x1b[13;2u\x1b[13;2u\x1b[13;5u\r.");

    print(&team, "\x1b[?1000h\x1b[?1006hclick");
    terminal.await_output("click");
    terminal.await_output("\x1b[?1006h");
    terminal.send("\x1b[<0;5;3M\x1b[<0;5;3m\x1b[<64;5;3M");
    read_until(&team, "\x1b[<0;5;3M\x1b[<0;5;3m\x1b[<64;5;3M");

    terminal.send("\x11");
    terminal.await_output("[detached");
}

#[test]
fn the_wheel_scrolls_back_for_an_agent_that_takes_no_clicks() {
    let team = team();
    let terminal = attach(&team);
    terminal.send("\x1b[<64;5;3M");
    until("copy mode", || team.tmux(&["list-clients", "-F", "#{pane_in_mode}"]) == "1");
}

#[test]
fn colours_titles_clipboard_notifications_and_links_reach_the_terminal() {
    let team = team();
    let terminal = attach(&team);
    let passes = |written: &str, shown: &str| {
        print(&team, written);
        terminal.await_output(shown);
    };
    passes("\x1b[38;2;11;22;33mcolour", "38;2;11;22;33m");
    passes("\x1b]2;Fixing #{pid} tests\x07", "\x1b]0;Fixing #{pid} tests\x07");
    passes("\x1b]52;c;Y29waWVk\x07", ";Y29waWVk\x07");
    // In tmux, agents wrap a notification like this.
    passes("\x1bPtmux;\x1b\x1b]9;Done\x07\x1b\\", "\x1b]9;Done\x07");
    let bells = || terminal.output().matches('\x07').count();
    let before = bells();
    print(&team, "\x07");
    until("the bell", || bells() > before);

    passes("\x1b]8;;https://example.com/a\x1b\\link\x1b]8;;\x1b\\", "link");
    let has_link = terminal.output().contains(";https://example.com/a\x1b\\");
    assert_eq!(has_link, is_at_least(&team, "3.4"), "tmux knows links from 3.4 on");

    let agent = team.start("api");
    assert_eq!(agent.run(&["printenv", "COLORTERM"]), "truecolor");
}

#[test]
fn an_agent_cannot_read_what_another_copied_or_was_started_with() {
    let team = team();
    let terminal = attach(&team);
    print(&team, "\x1b]52;c;Y29waWVk\x07");
    terminal.await_output(";Y29waWVk\x07");
    until("the copy to be deleted", || team.tmux(&["list-buffers"]).is_empty());

    // An agent may ask for the newest buffer at any moment, so a launch must never make one.
    team.tmux(&["set-hook", "-g", "after-new-session", "set -gF @buffer '#{buffer_name}.'"]);
    team.start("api");
    assert_eq!(team.tmux(&["show-options", "-gv", "@buffer"]), ".");
    assert!(!team.tmux(&["show-options", "-g"]).contains("-1-"), "a launch was left behind");
}

#[test]
fn the_operators_settings_apply_and_are_kept() {
    let team = team();
    let file = team.home.path().join("tmux.local.conf");
    let settings = "\u{feff}set -g prefix C-a\r\nset -g mouse off\r\nset -g destroy-unattached on";
    team.recado(&["sessions"]);
    fs::write(&file, settings).unwrap();
    let first = team.start("first");
    let option = |name| team.tmux(&["show-options", "-gv", name]);
    assert_eq!(["prefix", "mouse", "destroy-unattached"].map(option), ["C-a", "off", "off"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), settings);

    fs::write(&file, "set -g prefix C-s\nsett -g mouse on\n").unwrap();
    attach(&team).await_output("tmux.local.conf: line 2: unknown command: sett");
    first.idle();
    team.recado(&["send", "first", "Still there?"]);
    first.await_notices(1);

    fs::write(&file, "set -g prefix C-s\n").unwrap();
    team.start("third");
    assert_eq!(["prefix", "@mistake"].map(option), ["C-s", ""]);
}
