//! How the console treats its terminal, and that it uses no processor time when idle.

use std::{env, fs, mem};

use recado_testkit::{Console, SHELL_PROMPT, Sandbox, Team, eventually, signal, stdout_of, until};
use rustix::process::Signal;

/// Returns the id of the process that the shell has started.
fn pid_of(console: &Console) -> u32 {
    let shell = console.expand("#{pane_pid}");
    let is_child = |&pid: &u32| {
        recado_sys::process::ProcessStatus::of(pid).is_some_and(|it| it.parent.to_string() == shell)
    };
    eventually("the console's process", || console.sandbox.processes().into_iter().find(is_child))
}

/// Waits until the terminal's modes are back to those that a shell needs.
#[track_caller]
fn await_restored(console: &Console) {
    let modes = "#{alternate_on}#{mouse_any_flag}#{cursor_flag}";
    until("the terminal's modes to be restored", || console.expand(modes) == "001");
    until("line editing to be restored", || {
        let mut stty = console.sandbox.command("stty");
        let modes = stdout_of(stty.args(["-a", "-F", &console.expand("#{pane_tty}")]));
        ["icanon", "echo", "isig"].iter().all(|it| modes.split_whitespace().any(|is| is == *it))
    });
}

#[test]
fn without_a_terminal_recado_prints_a_list_instead_of_the_console() {
    let sandbox = Sandbox::new();
    assert!(sandbox.recado_fails(&["ui"]).contains("needs a terminal"));
    assert!(sandbox.processes().is_empty());
    assert!(stdout_of(&mut sandbox.command("recado")).starts_with("No sessions."));

    let console = Console::shell(&sandbox, 100, 24);
    console.enter("recado --json; recado ui --json");
    console.await_all(&["has no JSON", "[]"]);
}

#[test]
fn the_terminal_is_restored_on_quit_suspend_and_signals() {
    let sandbox = Sandbox::new();
    let console = Console::open(&sandbox);
    console.press(&["C-z"]);
    await_restored(&console);
    console.await_text("Stopped");
    console.enter("fg");
    console.await_text("Press n to start an agent");
    assert_eq!(console.expand("#{alternate_on}#{mouse_any_flag}"), "11");
    console.press(&["q"]);
    await_restored(&console);

    for fatal in [Signal::TERM, Signal::HUP] {
        console.enter("recado ui");
        console.await_text("1 Sessions");
        signal(pid_of(&console), fatal);
        await_restored(&console);
    }
}

/// The test runs its own executable in a terminal, and that copy panics in raw mode.
#[test]
fn the_terminal_is_restored_after_a_panic() {
    if env::var_os("CONSOLE_PANICS").is_some() {
        // Release builds abort on a panic, so the cleanup must not rely on `Drop`.
        mem::forget(recado_console::Terminal::open().unwrap());
        panic!("raw mode: {:?}", ratatui::crossterm::terminal::is_raw_mode_enabled());
    }
    let sandbox = Sandbox::new();
    let console = Console::shell(&sandbox, 200, 24);
    let suite = env::current_exe().unwrap();
    console.enter(&format!(
        "CONSOLE_PANICS=1 '{}' --nocapture restored_after_a_panic",
        suite.display()
    ));
    console.await_text("raw mode: Ok(true)");
    await_restored(&console);
    console.await_text("raw mode: Ok(true)");
}

#[test]
fn the_console_follows_a_resize_and_lists_its_keys() {
    let sandbox = Sandbox::new();
    let console = Console::open(&sandbox);
    for (width, height) in [("40", "10"), ("2", "2"), ("40", "10")] {
        console.tmux("resize-window", &["-x", width, "-y", height]);
    }
    console.await_text("too small");
    console.tmux("resize-window", &["-x", "200", "-y", "50"]);
    until("a frame of the new size", || {
        let screen = console.screen();
        let last_rows = screen.lines().nth(48).zip(screen.lines().nth(49));
        last_rows.is_some_and(|(edge, keys)| edge.chars().count() == 200 && keys.contains("? keys"))
    });

    console.press(&["?"]);
    console.await_all(&["search by name or title", "the next that needs you"]);
    console.press(&["?"]);
    console.await_gone("search by name or title");
}

#[test]
fn enter_attaches_from_inside_tmux_and_comes_back() {
    let team = Team::new();
    let [_, api] = team.start_all(["web", "api"]);
    let console = Console::open(&team);
    console.select("api");
    console.await_text("tools/call");
    console.press(&["Enter"]);
    let pane = api.pane();
    until("the terminal to attach", || team.attached_panes() == pane);
    console.await_text("C-q leaves");
    console.enter("quite all of this is for the agent");
    until("the agent to get the keys", || api.typed() == ["quite all of this is for the agent"]);

    console.press(&["C-q"]);
    console.await_all(&["1 Sessions", "›● @api"]);
    // The preview is live again.
    console.await_text("for the agent");
    console.press(&["q"]);
    console.await_text(SHELL_PROMPT);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn an_idle_console_never_wakes_up() {
    let team = Team::new();
    team.start("web");
    let console = Console::open(&team);
    console.await_text("tools/call");
    let tasks = format!("/proc/{}/task", pid_of(&console));
    let context_switches = || -> Vec<String> {
        let statuses = fs::read_dir(&tasks).unwrap().flatten().map(|it| it.path().join("status"));
        let statuses: String = statuses.flat_map(fs::read_to_string).collect();
        statuses.lines().filter(|line| line.contains("ctxt_switches")).map(str::to_owned).collect()
    };
    // A timer with a period of two seconds or less would fail every attempt.
    until("a spell in which no thread runs", || {
        let before = context_switches();
        assert!(!before.is_empty());
        team.rows(&["sessions"]);
        std::thread::sleep(std::time::Duration::from_millis(2100));
        context_switches() == before
    });
}
