//! Styles. They use only the terminal's own palette and set no background, so they suit a light
//! terminal as well as a dark one. Colour never says anything that a word or a mark does not.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};
use recado_core::{State, Status};

use super::text;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = PLAIN.bold();
pub const DIM: Style = PLAIN.dim();
pub const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub const GOOD: Style = PLAIN.fg(Color::Green);
/// Bold, since a light terminal's yellow is pale.
pub const WARN: Style = BOLD.fg(Color::Yellow);
pub const BAD: Style = PLAIN.fg(Color::Red);
/// Laid over a row, it makes one even bar of it.
pub const SELECTED: Style = PLAIN.fg(Color::Reset).not_dim().reversed();

/// A frame with a title. The one that has the keys is heavier.
pub fn panel(title: impl AsRef<str>, focused: bool) -> Block<'static> {
    let (border, style, words) = match focused {
        true => (BorderType::Thick, ACCENT, ACCENT.bold()),
        false => (BorderType::Rounded, DIM, BOLD.not_dim()),
    };
    let title = Span::styled(format!(" {} ", text::line(title.as_ref())), words);
    Block::bordered().border_type(border).border_style(style).title(Line::from(title))
}

/// The mark and the style of a session's state.
pub fn state(state: State) -> (&'static str, Style) {
    match state {
        State::Starting => ("◌", ACCENT),
        State::Idle => ("○", PLAIN),
        State::Busy => ("●", GOOD),
        State::Dialog => ("▲", WARN),
        State::Waiting => ("◐", ACCENT),
        State::Unknown => ("◇", WARN),
        State::Stopped => ("■", WARN),
        State::Unreachable => ("⊘", BAD),
        State::Ended => ("×", DIM),
        State::Archived => ("·", DIM),
    }
}

/// The style of an exchange's state.
pub fn status(status: Status) -> Style {
    match status {
        Status::Held | Status::Asking => WARN,
        Status::Sending | Status::Starting | Status::Delivered => ACCENT,
        Status::Working | Status::Accepted => GOOD,
        Status::Rejected | Status::Failed => BAD,
        Status::Lapsed | Status::Cancelled => DIM,
    }
}

/// Takes all colour out of a frame, for `NO_COLOR`.
pub(super) fn bleach(buffer: &mut Buffer) {
    buffer.set_style(buffer.area, PLAIN.fg(Color::Reset).bg(Color::Reset));
}
