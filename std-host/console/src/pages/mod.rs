//! The list of pages, and every page except [`crate::sessions`] and [`crate::review`].
//!
//! | module | job |
//! |---|---|
//! | `approvals` | approving and denying held and withheld messages |
//! | `timeline` | the timeline page |
//! | `timeline_buffer`, `filters` | the timeline's latest rows, and its filters |
//! | `machines` | machines, and what each may reach |
//! | `digest` | what has happened since the operator last looked |
//! | `message_view` | one message in full |

mod approvals;
mod digest;
mod filters;
mod machines;
mod message_view;
mod timeline;
mod timeline_buffer;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Text;
use ratatui::widgets::Padding;

use self::approvals::Approvals;
use self::digest::DigestPage;
use self::machines::Machines;
pub use self::message_view::MessageView;
use self::timeline::Timeline;
use crate::layer::Layer;
use crate::review::ReviewPage;
use crate::{text, theme};

/// A tab of the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Sessions,
    Approvals,
    Timeline,
    Machines,
    Review,
    Digest,
}

impl Page {
    /// The pages in the order of their keys, starting at `1`.
    pub const ALL: [Self; 6] = [
        Self::Sessions,
        Self::Approvals,
        Self::Timeline,
        Self::Machines,
        Self::Review,
        Self::Digest,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Sessions => "Sessions",
            Self::Approvals => "Approvals",
            Self::Timeline => "Timeline",
            Self::Machines => "Machines",
            Self::Review => "Review",
            Self::Digest => "Digest",
        }
    }
}

/// Creates every page after the main one, in the order of [`Page::ALL`].
pub fn secondary_pages() -> Vec<Box<dyn Layer>> {
    vec![
        Box::<Approvals>::default(),
        Box::<Timeline>::default(),
        Box::<Machines>::default(),
        Box::<ReviewPage>::default(),
        Box::<DigestPage>::default(),
    ]
}

/// The width from which a list and its detail panel are placed side by side.
const WIDE: u16 = 150;

/// Splits `area` between a list of `rows` rows and the detail panel for the selected one.
fn split(area: Rect, rows: usize) -> [Rect; 2] {
    if area.width >= WIDE {
        return area.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
    }
    let height = rows.clamp(1, usize::from(area.height / 4).max(1)) as u16 + 2;
    area.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]))
}

/// Draws a panel's border, and returns its inner area.
pub fn panel(frame: &mut Frame, area: Rect, title: &str, focused: bool) -> Rect {
    let block = theme::panel(title, focused).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    frame.render_widget(block, area);
    inner
}

/// Fills an empty area with a centred explanation.
pub fn draw_empty_state(frame: &mut Frame, area: Rect, why: &str) {
    let lines = Text::from_iter(text::wrap(why, usize::from(area.width).min(64)));
    let middle = area.centered_vertically(Constraint::Length(lines.height() as u16));
    frame.render_widget(lines.style(theme::DIM).centered(), middle);
}
