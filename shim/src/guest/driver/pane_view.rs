//! One capture of a session's pane, interpreted by its profile.

use anyhow::{Context, Result};
use recado_core::{Activity, Notice, Obstacle};
use recado_profile::{Mode, Screen, ScreenState};
use recado_roster::SessionRecord;
use recado_sys::process::{Process, ProcessStatus};
use recado_tmux::Pane;

use super::process::is_bare_shell;
use crate::guest::state::session::SessionState;

/// The tmux format to query. The title is last, because it may contain anything. A synchronised
/// pane counts as being in a mode, because keys sent to it would also reach its neighbours.
const FORMAT: &str = "#{||:#{pane_in_mode},#{||:#{pane_synchronized},#{pane_input_off}}}|\
    #{cursor_x}|#{cursor_y}|#{cursor_flag}|#{pane_title}";

/// What a pane showed at one moment.
#[derive(Default)]
pub struct PaneView {
    /// The result of the profile's screen rules, if it has any.
    pub screen: Option<ScreenState>,
    /// What would keep keystrokes from reaching the agent, whatever its screen shows.
    pub barrier: Option<Obstacle>,
    /// The API error that a dialog reports.
    pub error: Option<String>,
    /// The mode that the screen shows.
    pub mode: Option<Mode>,
    /// The [`Screen::typing_area`], which is empty if the screen rules recognised the screen.
    pub typing_area: String,
    /// The text of the notice that was last pasted into the pane.
    pasted: String,
}

impl PaneView {
    pub async fn capture(session: &SessionState, pane: &Pane) -> Result<Self> {
        let (values, text) = pane.capture_with(FORMAT).await?;
        let [mode, x, y, cursor, title] = values.splitn(5, '|').collect::<Vec<_>>()[..] else {
            anyhow::bail!("tmux answered {values:?}");
        };
        let agent = session.record().process.and_then(Process::status);
        let agent = agent.context("the agent has exited")?;
        let foreground = agent.foreground.and_then(ProcessStatus::of);
        // An agent that was opened by hand can be suspended, with any other program in the
        // foreground.
        let is_behind = session.record().by_hand && agent.foreground != Some(agent.group);
        if is_behind || foreground.as_ref().is_some_and(is_bare_shell) {
            let (screen, barrier) = (Some(ScreenState::Shell), Some(Obstacle::Shell));
            return Ok(Self { screen, barrier, ..Self::default() });
        }
        let shown = Screen {
            text: &text,
            title,
            command: foreground.as_ref().map_or("", |status| &status.name),
            cursor_x: x.parse()?,
            cursor_y: y.parse()?,
            cursor_visible: cursor == "1",
        };
        let screen = session.with_profile(|profile| match profile.classify(&shown) {
            Some(ScreenState::Idle | ScreenState::Draft(_))
                if profile.prompts_early && !session.presence().shim =>
            {
                Some(ScreenState::Unrecognised)
            }
            screen => screen,
        });
        let is_known = screen.as_ref().is_some_and(|screen| *screen != ScreenState::Unrecognised);
        let typing_area = if is_known { String::new() } else { shown.typing_area() };
        let error = (screen == Some(ScreenState::Dialog))
            .then(|| session.with_profile(|profile| profile.error_in(&shown)));
        let SessionRecord { prompt, pasted_notice, .. } = *session.record();
        let has_changed = screen.is_none() && prompt.is_some_and(|it| it != checksum(&typing_area));
        let barrier = (mode != "0").then_some(Obstacle::CopyMode);
        Ok(Self {
            screen,
            barrier: barrier.or(has_changed.then_some(Obstacle::Changed)),
            error: error.flatten(),
            mode: session.with_profile(|profile| profile.mode_shown(&shown).cloned()),
            typing_area,
            pasted: pasted_notice.map_or(Notice::TEXT.into(), |notice| notice.to_string()),
        })
    }

    /// What the agent is doing, if the screen shows that.
    pub fn activity(&self) -> Option<Activity> {
        match self.screen.as_ref()? {
            ScreenState::Idle | ScreenState::Draft(_) => Some(Activity::Idle),
            ScreenState::Busy => Some(Activity::Busy),
            ScreenState::Dialog => Some(Activity::Dialog),
            ScreenState::Shell | ScreenState::Unrecognised => None,
        }
    }

    /// Whether the screen shows a turn or a dialog.
    pub fn is_busy_or_asking(&self) -> bool {
        matches!(self.screen, Some(ScreenState::Busy | ScreenState::Dialog))
    }

    /// The number of characters at the prompt, if Recado pasted all of them. A paste that was slow
    /// to appear may have been repeated.
    pub fn own_draft(&self) -> Option<usize> {
        let screen = self.screen.as_ref()?;
        let mut ours = (1..=3).map(|times| self.pasted.repeat(times));
        ours.find(|text| screen.is_draft_of(text)).map(|text| text.chars().count())
    }

    /// What prevents typing at an idle agent.
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.barrier.or(match self.screen {
            Some(ScreenState::Draft(_)) if self.own_draft().is_none() => Some(Obstacle::Draft),
            Some(ScreenState::Shell) => Some(Obstacle::Shell),
            Some(ScreenState::Unrecognised) => Some(Obstacle::Unrecognised),
            _ => None,
        })
    }
}

/// The checksum that stands for a prompt in a session's record, which must not hold the operator's
/// text.
pub fn checksum(typing_area: &str) -> u32 {
    crc32fast::hash(typing_area.as_bytes())
}
