//! One look at a session's pane.

use anyhow::{Context, Result};
use recado_core::{Activity, Notice, Obstacle};

use super::Guest;
use super::plain_prompt::checksum;
use super::roster::Record;
use super::session::Session;
use super::tmux::Pane;
use crate::os::{self, Status};
use crate::profile::{Look, SHELLS, Screen};

/// The title is last, because it may hold anything. Keys sent to a synchronised pane would reach
/// its neighbours too, so that counts as a mode.
const FORMAT: &str = "#{||:#{pane_in_mode},#{||:#{pane_synchronized},#{pane_input_off}}}|\
    #{cursor_x}|#{cursor_y}|#{cursor_flag}|#{pane_title}";

/// What a pane showed.
#[derive(Default)]
pub struct Sight {
    /// What the profile makes of it, if it has screen rules.
    pub look: Option<Look>,
    /// What would keep keys from the agent, whatever its screen shows.
    pub barrier: Option<Obstacle>,
    /// The API error that a dialog reports.
    pub error: Option<String>,
    /// Its [`Screen::typing_area`], unless the screen rules have recognised it.
    pub typing_area: String,
    /// The text of the notice that was last pasted there.
    pasted: String,
}

impl Sight {
    pub async fn take(guest: &Guest, session: &Session, pane: &Pane) -> Result<Self> {
        let (values, text) = pane.look(FORMAT).await?;
        let [mode, x, y, cursor, title] = values.splitn(5, '|').collect::<Vec<_>>()[..] else {
            anyhow::bail!("tmux answered {values:?}");
        };
        let agent = session.record().process.and_then(os::Process::status);
        let agent = agent.context("the agent has exited")?;
        let foreground = agent.foreground.and_then(Status::of);
        // An agent that was opened by hand can be suspended, with anything at all in its place.
        let is_behind = session.record().by_hand && agent.foreground != Some(agent.group);
        if is_behind || foreground.as_ref().is_some_and(is_bare_shell) {
            let (look, barrier) = (Some(Look::Shell), Some(Obstacle::Shell));
            return Ok(Self { look, barrier, ..Self::default() });
        }
        let screen = Screen {
            text: &text,
            title,
            command: foreground.as_ref().map_or("", |status| &status.name),
            cursor_x: x.parse()?,
            cursor_y: y.parse()?,
            cursor_visible: cursor == "1",
        };
        let look = guest.with_profile(session, |profile| match profile.look(&screen) {
            Some(Look::Idle | Look::Draft(_))
                if profile.prompts_early && !session.presence().shim =>
            {
                Some(Look::Unrecognised)
            }
            look => look,
        });
        let is_known = look.as_ref().is_some_and(|look| *look != Look::Unrecognised);
        let typing_area = if is_known { String::new() } else { screen.typing_area() };
        let error = (look == Some(Look::Dialog))
            .then(|| guest.with_profile(session, |profile| profile.error_in(&screen)));
        let Record { prompt, pasted_notice, .. } = *session.record();
        let has_changed = look.is_none() && prompt.is_some_and(|it| it != checksum(&typing_area));
        let barrier = (mode != "0").then_some(Obstacle::CopyMode);
        Ok(Self {
            look,
            barrier: barrier.or(has_changed.then_some(Obstacle::Changed)),
            error: error.flatten(),
            typing_area,
            pasted: pasted_notice.map_or(Notice::TEXT.into(), |notice| notice.to_string()),
        })
    }

    /// What the agent is doing, if the screen tells.
    pub fn activity(&self) -> Option<Activity> {
        match self.look.as_ref()? {
            Look::Idle | Look::Draft(_) => Some(Activity::Idle),
            Look::Busy => Some(Activity::Busy),
            Look::Dialog => Some(Activity::Dialog),
            Look::Shell | Look::Unrecognised => None,
        }
    }

    /// Whether the screen shows a turn or a dialog.
    pub fn is_engaged(&self) -> bool {
        matches!(self.look, Some(Look::Busy | Look::Dialog))
    }

    /// How many characters are at the prompt, if they are all ours. A paste that was slow to show
    /// may have been repeated.
    pub fn own_draft(&self) -> Option<usize> {
        let look = self.look.as_ref()?;
        let mut ours = (1..=3).map(|times| self.pasted.repeat(times));
        ours.find(|text| look.is_draft_of(text)).map(|text| text.chars().count())
    }

    /// What stands in the way of typing at an idle agent.
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.barrier.or(match self.look {
            Some(Look::Draft(_)) if self.own_draft().is_none() => Some(Obstacle::Draft),
            Some(Look::Shell) => Some(Obstacle::Shell),
            Some(Look::Unrecognised) => Some(Obstacle::Unrecognised),
            _ => None,
        })
    }
}

/// Whether this is a shell that runs what is typed, and not one that runs a script.
pub fn is_bare_shell(status: &Status) -> bool {
    let line = os::arguments(status.process.pid);
    SHELLS.contains(&status.name.as_str()) && line.iter().skip(1).all(|it| it.starts_with('-'))
}
