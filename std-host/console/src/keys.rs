//! Key names, and the hints that describe keys in the footer and the help dialog.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

/// One or more keys, and a description of what they do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hint {
    pub keys: &'static str,
    pub description: &'static str,
}

pub const fn hint(keys: &'static str, description: &'static str) -> Hint {
    Hint { keys, description }
}

/// The name of a key, such as `a`, `A`, `enter`, `space`, `pgdn`, `ctrl-u` or `alt-enter`.
pub fn name(key: &KeyEvent) -> String {
    let base = match key.code {
        KeyCode::Char(' ') => "space",
        KeyCode::Char(character) => &character.to_string(),
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "backtab",
        KeyCode::Backspace => "backspace",
        KeyCode::Delete => "delete",
        KeyCode::Up => "up",
        KeyCode::Down => "down",
        KeyCode::Left => "left",
        KeyCode::Right => "right",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        _ => "",
    };
    let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
    [held(KeyModifiers::CONTROL, "ctrl-"), held(KeyModifiers::ALT, "alt-"), base].concat()
}

/// The [`name`] of the key that an event presses. Empty for any other event.
pub fn pressed(event: &Event) -> String {
    event.as_key_event().as_ref().map(name).unwrap_or_default()
}

/// The number of rows that a key moves by, in a list or text that is `page` rows high.
pub fn motion(name: &str, page: u16) -> Option<isize> {
    let page = page.max(1) as isize;
    Some(match name {
        "j" | "down" => 1,
        "k" | "up" => -1,
        "pgdn" | "ctrl-d" => page,
        "pgup" | "ctrl-u" => -page,
        "G" | "end" => isize::MAX,
        "g" | "home" => -isize::MAX,
        _ => return None,
    })
}
