//! Each file in `screens/` is a pane of the real program: a line from `display-message -p
//! '#{cursor_x} #{cursor_y} #{cursor_flag} #{pane_current_command} #{pane_title}'`, and then what
//! `capture-pane -p -e` printed.

use std::fs;
use std::path::{Path, PathBuf};

use recado_core::Notice;

use super::*;
use crate::{Screen, ScreenState};

fn captures(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/screens").join(name)
}

fn parse_capture(capture: &str) -> Screen<'_> {
    let (pane, text) = capture.split_once('\n').unwrap();
    let [x, y, visible, command, title] = pane.splitn(5, ' ').collect::<Vec<_>>()[..] else {
        panic!("not a pane: {pane}")
    };
    let (cursor_x, cursor_y) = (x.parse().unwrap(), y.parse().unwrap());
    Screen { text, title, command, cursor_x, cursor_y, cursor_visible: visible == "1" }
}

fn look(profile: &Profile, capture: &str) -> ScreenState {
    profile.classify(&parse_capture(capture)).unwrap()
}

/// Claude Code's prompt box around `row`, with the cursor at its start.
fn claude_prompt(row: &str) -> ScreenState {
    look(&agent("claude"), &format!("2 1 0 claude title\n────────\n❯\u{a0}{row}\n────────\n"))
}

#[test]
fn every_capture_is_read_as_what_it_shows() {
    for name in ["claude", "codex", "copilot", "gemini"] {
        for file in fs::read_dir(captures(name)).unwrap() {
            let path = file.unwrap().path();
            let look = look(&agent(name), &fs::read_to_string(&path).unwrap());
            let right = match (name, path.file_stem().unwrap().to_str().unwrap()) {
                // Esc before any output puts the prompt back.
                ("claude", "interrupted") => look.is_draft_of("DO:slow"),
                (_, "fresh" | "interrupted" | "api-error") => look == ScreenState::Idle,
                (_, "starting" | "search" | "suspended") => look == ScreenState::Unrecognised,
                (_, "shell-mode" | "shell-mode-unfocused" | "bare-shell") => {
                    look == ScreenState::Shell
                }
                (_, "draft-blank") => look.is_draft_of(""),
                (_, "notice-wrapped") => look.is_draft_of(Notice::TEXT),
                (_, state) if state.starts_with("idle") => look == ScreenState::Idle,
                (_, state) if state.starts_with("busy") => look == ScreenState::Busy,
                (_, state) if state.starts_with("draft") => look.is_draft_of("fix the test"),
                (_, state) => {
                    (state.ends_with("dialog") || state == "menu") && look == ScreenState::Dialog
                }
            };
            assert!(right, "{} was read as {look:?}", path.display());
        }
    }
}

#[test]
fn geminis_prompt_is_empty_only_with_its_placeholder() {
    let prompt =
        |rows: &str| look(&agent("gemini"), &format!("3 1 0 node ◇  Ready\n▄▄▄▄\n{rows}\n▀▀▀▀\n"));
    assert_eq!(prompt(" >   Type your message or @path/to/file"), ScreenState::Idle);
    assert_eq!(prompt(" > Type your message"), ScreenState::Draft("Type your message".into()));
    assert_eq!(prompt(" >\n\n   after an empty line"), ScreenState::Draft(String::new()));
}

#[test]
fn a_parked_cursor_finds_only_the_prompt_just_above_it() {
    let at = |x, y| {
        look(&agent("gemini"), &format!("{x} {y} 0 node ◇  Ready\n\n > old\n\na\nb\n\n\n\n"))
    };
    assert_eq!(at(0, 6), ScreenState::Draft("old".into()));
    assert_eq!(at(0, 7), ScreenState::Unrecognised);
    assert_eq!(at(3, 3), ScreenState::Unrecognised);
}

#[test]
fn a_dim_suggestion_is_an_empty_prompt() {
    assert_eq!(claude_prompt("\x1b[7mr\x1b[0;2mun the tests\x1b[0m"), ScreenState::Idle);
    assert_eq!(claude_prompt("\x1b[2mrun the tests\x1b[0m"), ScreenState::Idle);
}

#[test]
fn what_only_resembles_a_suggestion_is_a_draft() {
    for (row, draft) in [
        ("\x1b[7my\x1b[0m", "y"),
        ("\x1b[38;5;2mgreen\x1b[0m", "green"),
        ("\x1b[48;2;2;2;2mdark\x1b[0m", "dark"),
        ("\x1b[38:2::2:2:2mdark\x1b[0m", "dark"),
        ("\x1b[2m\x1b[22mplain", "plain"),
        ("/c\x1b[2mlear\x1b[0m", "/clear"),
        ("\n", "\n"),
    ] {
        assert_eq!(claude_prompt(row), ScreenState::Draft(draft.into()), "{row:?}");
    }
}

#[test]
fn a_notice_with_the_operators_words_in_it_is_not_ours() {
    assert!(!claude_prompt(&format!("{} and", Notice::TEXT)).is_draft_of(Notice::TEXT));
    assert!(!ScreenState::Idle.is_draft_of(""));
}

#[test]
fn a_prompt_counts_only_with_the_cursor_in_it() {
    let idle = fs::read_to_string(captures("claude").join("idle.txt")).unwrap();
    let (_, text) = idle.split_once('\n').unwrap();
    for row in [0, 23, 9999] {
        let moved = format!("2 {row} 0 claude title\n{text}");
        assert_eq!(look(&agent("claude"), &moved), ScreenState::Unrecognised, "row {row}");
    }
    assert_eq!(look(&agent("codex"), "0 0 1 node title\n"), ScreenState::Unrecognised);
}

#[test]
fn a_few_rules_describe_an_agent_with_no_borders() {
    let table = r#"
        command = ["x"]
        screen = { prompt = '^ > ', placeholder = '^Type here$', busy = [{ title = 'Working' }] }
    "#;
    let profile = define("mine", table).unwrap();
    assert_eq!(look(&profile, "3 1 0 x Ready\n > old\n > Type here\n"), ScreenState::Idle);
    assert_eq!(look(&profile, "3 1 0 x Working\n > old\n > Type here\n"), ScreenState::Busy);
    assert_eq!(look(&profile, "6 0 0 x Ready\n > new\n"), ScreenState::Draft("new".into()));
    assert_eq!(custom_agent().classify(&Screen::default()), None);
}

#[test]
fn only_geminis_limit_dialog_reports_an_error() {
    let error_in = |name: &str| {
        let text = fs::read_to_string(captures("gemini").join(name)).unwrap();
        agent("gemini").error_in(&Screen { text: &text, ..Screen::default() })
    };
    assert!(error_in("usage-limit-dialog.txt").unwrap().contains("Usage limit reached"));
    assert_eq!(error_in("permission-dialog.txt"), None);
}

#[test]
fn geminis_mode_is_read_only_from_the_rows_above_its_prompt() {
    let gemini = agent("gemini");
    let mode = |capture: &str| gemini.mode_shown(&parse_capture(capture)).map(|it| it.name.clone());
    for (file, expected) in [
        ("idle", Some("default")),
        ("idle-unfocused", Some("default")),
        ("draft", Some("default")),
        ("busy", Some("default")),
        ("idle-accepting-edits", Some("auto_edit")),
        ("idle-planning", Some("plan")),
        ("idle-yolo", Some("yolo")),
        ("permission-dialog", None),
        ("shell-mode", None),
    ] {
        let capture = fs::read_to_string(captures("gemini").join(format!("{file}.txt"))).unwrap();
        assert_eq!(mode(&capture).as_deref(), expected, "{file}");
    }
    let quoted = "3 4 0 node ◇  Ready\n YOLO Ctrl+Y\n\n────\n\n > YOLO Ctrl+Y\n\n";
    assert_eq!(mode(quoted), None);
}
