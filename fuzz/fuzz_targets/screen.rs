//! Classifies any screen by the rules of each built-in agent, and of one whose prompt has no
//! borders.
//!
//! The input has the format of the captures in `shim/profile/src/tests/screens/`, which seed it. A
//! notice is typed only on an `Idle` screen, so most checks are about when a screen may be `Idle`.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use recado_profile::{Profile, Screen, ScreenState};

/// Each profile, and the characters that mark its prompt.
static AGENTS: LazyLock<[(Profile, &[char]); 4]> = LazyLock::new(|| {
    let built_in = recado_profile::built_in();
    let borderless = "screen = { prompt = '^> ', placeholder = '^Type$', parks_cursor = 1 }";
    [
        (built_in["claude"].clone(), &['❯']),
        (built_in["codex"].clone(), &['›', '»']),
        (built_in["gemini"].clone(), &['>', '*']),
        (toml::from_str(borderless).unwrap(), &['>']),
    ]
});

/// Escape codes that change neither a character nor a style that the rules read: bold, underline, a
/// link, and colours whose numbers are also those of dim, reverse and reset.
const NEUTRAL: &str = "\x1b[1;4m\x1b]8;;http://a/\x1b\\\x1b[48;5;2m\x1b[48;2;7;0;2m\x1b[58:5:2m";

fuzz_target!(|bytes: &[u8]| {
    let capture = String::from_utf8_lossy(bytes);
    let Some(screen) = parse(&capture) else { return };
    let rows = Vec::from_iter(screen.text.split('\n'));
    let plain: Option<Vec<String>> = rows.iter().map(|row| unstyled(row)).collect();
    for (profile, markers) in &*AGENTS {
        let state = profile.classify(&screen).unwrap();
        assert!(!screen.typing_area().contains(char::is_whitespace));
        assert!(profile.error_in(&screen).is_none_or(|row| !row.is_empty()));
        if let ScreenState::Draft(draft) = &state {
            assert!(state.is_draft_of(draft) && !state.is_draft_of(&format!("{draft}x")));
            assert!(!draft.contains('\x1b'), "an escape is taken for typing: {draft:?}");
        }
        let Some(plain) = &plain else { continue };
        let classify = |text: &str| profile.classify(&Screen { text, ..screen }).unwrap();
        assert_eq!(classify(&screen.text.replace('\n', &format!("\n{NEUTRAL}"))), state);
        if state != ScreenState::Idle {
            continue;
        }
        // A footer can begin with a marker too, so any of these may be the prompt.
        let parked = plain.get(screen.cursor_y).is_none_or(|row| row.trim().is_empty());
        let first = if parked { 0 } else { screen.cursor_y };
        let has_marker = |&row: &usize| plain[row].trim_start().starts_with(*markers);
        let prompts =
            Vec::from_iter((first..plain.len().min(screen.cursor_y + 1)).filter(has_marker));
        assert!(!prompts.is_empty(), "idle, with no prompt at the cursor");

        let mut typed = Vec::from_iter(rows.iter().map(|row| row.to_string()));
        prompts.iter().for_each(|&row| typed[row] += "\x1b[0m draft");
        assert_ne!(classify(&typed.join("\n")), ScreenState::Idle, "a draft would be typed over");
    }
});

fn parse(capture: &str) -> Option<Screen<'_>> {
    let (pane, text) = capture.split_once('\n')?;
    let mut words = pane.splitn(5, ' ');
    let mut number = || words.next().and_then(|it| it.parse::<u16>().ok()).map_or(0, usize::from);
    let (cursor_x, cursor_y, cursor_visible) = (number(), number(), number() == 1);
    let (command, title) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    Some(Screen { text, title, command, cursor_x, cursor_y, cursor_visible })
}

/// Strips a row's style codes. Returns `None` if it has any other control character.
fn unstyled(row: &str) -> Option<String> {
    let mut parts = row.split("\x1b[");
    let mut text = parts.next()?.to_owned();
    for part in parts {
        text += part.trim_start_matches(|c| matches!(c, '0'..=';')).strip_prefix('m')?;
    }
    (!text.contains(char::is_control)).then_some(text)
}
