//! The pages beside the main screen.
//!
//! | module | job |
//! |---|---|
//! | `approvals` | held and withheld messages, and the operator's word on them |
//! | `timeline`, `record`, `filters` | the timeline's page, its latest rows, and which of them |
//! | `machines` | machines, and what each may reach |
//! | `reader` | one message, whole |

mod approvals;
mod filters;
mod machines;
mod reader;
mod record;
mod timeline;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Text;
use ratatui::widgets::Padding;

pub use self::approvals::Approvals;
pub use self::machines::Machines;
pub use self::timeline::Timeline;
use super::{text, theme};

/// From this width on, a list and its detail stand side by side.
const WIDE: u16 = 150;

/// The places of a list of `rows` and of the detail of one of them.
fn split(area: Rect, rows: usize) -> [Rect; 2] {
    if area.width >= WIDE {
        return area.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
    }
    let height = rows.clamp(1, usize::from(area.height / 4).max(1)) as u16 + 2;
    area.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]))
}

/// Draws a panel, and gives its inside.
fn panel(frame: &mut Frame, area: Rect, title: &str, focused: bool) -> Rect {
    let block = theme::panel(title, focused).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    frame.render_widget(block, area);
    inner
}

/// Says why an area has nothing else in it.
fn explain(frame: &mut Frame, area: Rect, why: &str) {
    let lines = Text::from_iter(text::wrap(why, usize::from(area.width).min(64)));
    let middle = area.centered_vertically(Constraint::Length(lines.height() as u16));
    frame.render_widget(lines.style(theme::DIM).centered(), middle);
}
