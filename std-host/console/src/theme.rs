//! Styles. They use only the terminal's own palette and set no background, so they suit light and
//! dark terminals alike. Anything shown by colour is also shown by a word or a mark.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};
use recado_core::{LandingStatus, State, Status};

use super::text;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = PLAIN.bold();
pub const DIM: Style = PLAIN.dim();
pub const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub const GOOD: Style = PLAIN.fg(Color::Green);
/// Bold, because yellow is pale on a light terminal.
pub const WARN: Style = BOLD.fg(Color::Yellow);
pub const BAD: Style = PLAIN.fg(Color::Red);
/// Overrides a row's own styles, so that the row becomes one even bar.
pub const SELECTED: Style = PLAIN.fg(Color::Reset).not_dim().reversed();

/// A border with a title. The focused panel's border is heavier.
pub fn panel(title: impl AsRef<str>, focused: bool) -> Block<'static> {
    let (border, style, title_style) = match focused {
        true => (BorderType::Thick, ACCENT, ACCENT.bold()),
        false => (BorderType::Rounded, DIM, BOLD.not_dim()),
    };
    let title = Span::styled(format!(" {} ", text::line(title.as_ref())), title_style);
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

/// The style of an exchange's status.
pub fn status(status: Status) -> Style {
    match status {
        Status::Held | Status::Asking => WARN,
        Status::Sending | Status::Waiting | Status::Starting | Status::Delivered => ACCENT,
        Status::Working | Status::Accepted => GOOD,
        Status::Rejected | Status::Failed => BAD,
        Status::Lapsed | Status::Cancelled => DIM,
    }
}

/// The style of a landing's status.
pub fn landing(status: LandingStatus) -> Style {
    match status {
        LandingStatus::Held | LandingStatus::Blocked => WARN,
        LandingStatus::Queued | LandingStatus::Checking => ACCENT,
        LandingStatus::Landed => BOLD.fg(Color::Magenta),
        LandingStatus::Conflict | LandingStatus::Failed => BAD,
        LandingStatus::Denied | LandingStatus::Stale => DIM,
    }
}

/// Removes all colour from a frame, for `NO_COLOR`.
pub(super) fn remove_colour(buffer: &mut Buffer) {
    buffer.set_style(buffer.area, PLAIN.fg(Color::Reset).bg(Color::Reset));
}
