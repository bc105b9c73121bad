//! The end of what a landing's checks print. It is fetched only while it is on the screen.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Text;
use recado_api::{Landing, LandingProgress, request};
use recado_core::LandingStatus;
use recado_text::ansi;

use crate::layer::Context;
use crate::pages::panel;
use crate::text;

/// The least time between two requests for the output of running checks, in milliseconds.
const POLL_INTERVAL: u64 = 900;

#[derive(Default)]
pub struct CheckOutput {
    /// The landing and its status when the output was last requested, and the time of that.
    requested: Option<(String, LandingStatus, u64)>,
    text: String,
}

impl CheckOutput {
    /// Requests the output if it may have changed. Call this while drawing.
    pub fn follow(&mut self, landing: Option<&Landing>, cx: &mut Context) {
        let has_output =
            |it: &&Landing| matches!(it.status, LandingStatus::Checking | LandingStatus::Failed);
        let Some(Landing { landing_id: id, status, .. }) = landing.filter(has_output) else {
            *self = Self::default();
            return;
        };
        let is_running = *status == LandingStatus::Checking;
        if is_running {
            cx.schedule_redraw();
        }
        match &self.requested {
            Some((known, ..)) if known != id => self.text.clear(),
            Some((_, known, at))
                if known == status && (!is_running || cx.now.abs_diff(*at) < POLL_INTERVAL) =>
            {
                return;
            }
            _ => {}
        }
        self.requested = Some((id.clone(), *status, cx.now));
        cx.send(request::GetLanding { id: id.clone() });
    }

    pub fn set(&mut self, LandingProgress { landing, output }: LandingProgress) {
        if self
            .requested
            .as_ref()
            .is_some_and(|(id, status, _)| (id, *status) == (&landing.landing_id, landing.status))
        {
            self.text = ansi::strip(&output);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect) {
        let inner = panel(frame, area, "Checks", false);
        let newest_first = self
            .text
            .lines()
            .rev()
            .flat_map(|line| text::wrap(line, inner.width.into()).into_iter().rev());
        let rows: Vec<_> = newest_first.take(inner.height.into()).collect();
        frame.render_widget(Text::from_iter(rows.into_iter().rev()), inner);
    }
}
