//! The console's main page: the needs-you list, the sidebar, and a session with its exchanges.

use recado_testkit::{Console, Team, assert_has, until};
use serde_json::json;

#[test]
fn a_draft_answer_and_the_selection_survive_a_host_restart() {
    let team = Team::new();
    let [_, web] = team.start_all(["docs", "web"]);
    let (_, worker) = team.delegate(&web, "the login page");
    let asking = worker.begin("ask", json!({"question": "Which port?", "timeout_seconds": 0}));
    asking.finish();
    let console = Console::open(&team);
    console.select("web");
    console.await_all(&["? Which port?", "1 open · 1 question"]);
    console.type_text("aquite ");
    console.paste("8080");
    console.await_text("Answer: quite 8080");

    team.recado(&["stop"]);
    console.await_text("The host is stopped");
    console.press(&["Enter"]);
    console.await_text("nothing was done");
    console.press(&["Escape", "Escape", "Enter"]);
    console.await_text("attaching needs the host");
    assert!(team.home.stop_marker().exists());
    console.press(&["S"]);
    console.await_gone("The host is");

    let killed = team.host_pid();
    team.kill_host();
    until("a new host", || team.host_pid() != killed);
    team.start("late");
    console.await_all(&["@late", "╭ @web "]);
    console.press(&["a", "Enter"]);
    assert_has!(worker.receive(), {"kind": "answer", "from": "operator", "text": "quite 8080"});
    console.await_gone("1 question");
}

#[test]
fn the_exclamation_key_cycles_through_sessions_that_need_the_operator() {
    let team = Team::new();
    let [_, api, web] = team.start_all(["docs", "api", "web"]);
    let console = Console::open(&team);
    console.await_text("all quiet");
    api.hook("dialog");
    console.await_text("Needs you · 1");
    web.hook("dialog");
    console.await_all(&["Needs you · 2", "╭ @docs "]);
    for name in ["api", "web", "api"] {
        console.press(&["!"]);
        console.await_text(&format!("╭ @{name} "));
    }
    console.press(&["Enter"]);
    let pane = api.pane();
    until("the terminal to attach", || team.attached_panes() == pane);
}

#[test]
fn a_delegate_is_nested_under_its_asker_and_can_be_cancelled_and_restored() {
    let team = Team::new();
    let [web, _] = team.start_all(["web", "api"]);
    let console = Console::open_sized(&team, 120, 30);
    console.select("api");
    let (job, worker) = team.delegate(&web, "the login page");
    let nested = format!("└ ● {}", worker.name);
    console.await_all(&[&nested, "›● @api"]);
    assert_eq!(console.find(&nested).1, console.find("● @web").1 + 1);

    console.press(&["k"]);
    console.click("Delegated by @web · working");
    console.await_text("╭ @web ");
    console.press(&["Tab", "Enter"]);
    console.await_text("▏ Do the login page.");
    console.press(&["Escape", "x"]);
    console.await_text("Cancel \"the login page\"?");
    console.press(&["n"]);
    console.await_gone("Cancel \"");
    assert_eq!(team.exchange(&job)["status"], "working");
    console.press(&["x", "y"]);
    team.await_status(&job, "cancelled");

    console.await_text("▸ Archived (1)");
    console.await_gone("Cancel \"");
    console.press(&["b"]);
    console.await_all(&["▏ Do the login page.", "▾ Archived (1)"]);
    console.press(&["r"]);
    team.await_state(&worker.id, "ended");
}

#[test]
fn search_and_the_mouse_select_a_session() {
    let team = Team::new();
    team.start_all(["web", "api"]);
    team.run(&["puppet", "--name", "pay", "--title", "Refund flow"]);
    let console = Console::open(&team);
    console.type_text("/REFUND\r");
    console.await_text("╭ @pay ");
    console.await_gone("@web");
    console.press(&["Escape"]);
    console.await_all(&["@web", "╭ @pay "]);

    console.click("@web");
    console.await_text("╭ @web ");
    console.type_text("\x1b[<65;5;10M");
    console.await_text("╭ @api ");
}

#[test]
fn untrusted_text_is_escaped_and_does_not_break_the_layout() {
    let team = Team::with("[messages]\nscreening = \"log\"");
    let hostile = "\x1b[2J\x1b[41m\u{9b}H\u{202e}\r\x1b]2;owned\x07";
    let title = format!("🙂a{}", "決済🚀".repeat(20));
    let web = team.run(&["puppet", "--name", "web", "--title", &title]);
    team.run(&["puppet", "--name", "api", "--title", hostile]);
    let (_, worker) = team.delegate(&web, &title);
    worker.call("ask", json!({"question": format!("{hostile} 終"), "timeout_seconds": 0}));

    let console = Console::open(&team);
    for (key, shown) in [("l", r"? \u{1b}[2J"), ("Tab", "終"), ("v", r"▏ \u{1b}[2J")] {
        console.press(&[key]);
        console.await_text(shown);
        // tmux lays out the rows by its own character widths, which the console's must match.
        until("every row to end at the border", || {
            console.screen().lines().skip(1).take(22).all(|row| {
                recado_console::text::width(row) == 80
                    && row.ends_with(['│', '┃', '╮', '┓', '╯', '┛'])
            })
        });
        let coloured = console.styled_screen();
        assert!(coloured.contains("1 Sessions") && !coloured.contains("\x1b[41m"), "{coloured}");
        assert!(!coloured.contains('\u{202e}') && console.expand("#{pane_title}") != "owned");
    }
}

#[test]
fn without_colour_the_selection_is_marked_and_reversed() {
    let team = Team::new();
    team.start("web");
    let colour = regex::Regex::new("\x1b\\[([0-9]+;)*(3[0-8]|4[0-8]|9[0-7])[;m]").unwrap();
    let console = Console::open(&team);
    console.await_text("›● @web");
    assert!(colour.is_match(&console.styled_screen()));

    let console = Console::shell(&team, 80, 24);
    console.enter("NO_COLOR=1 recado");
    console.await_text("›● @web");
    let screen = console.styled_screen();
    let reversed = regex::Regex::new("\x1b\\[([0-9]+;)*7m(\x1b\\[[0-9]+m)*›● @web").unwrap();
    assert!(!colour.is_match(&screen) && reversed.is_match(&screen), "{screen:?}");
}
