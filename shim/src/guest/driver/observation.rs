//! What a driver has learnt about an agent, from the agent's own report and from its screen.

use recado_core::{Activity, Obstacle};
use recado_profile::{RecordedState, ScreenState};

use super::pane_view::PaneView;

/// The result of one poll of an agent.
pub struct Observation {
    /// What the agent itself has reported, outside its hooks.
    pub(super) recorded: RecordedState,
    /// The agent's screen, if it was captured.
    pub(super) view: Option<PaneView>,
    /// Whether the poll expected no change.
    pub(super) is_routine: bool,
}

impl Observation {
    /// What the agent is doing, if that can be told. `believed` is what the session has on record.
    pub fn activity(&self, believed: Activity) -> Option<Activity> {
        activity(believed, &self.recorded, self.view.as_ref().and_then(PaneView::activity))
    }

    /// The text of the API error that ended the last turn.
    pub fn turn_error(&self) -> Option<&str> {
        self.recorded.error.as_deref()
    }

    /// The text of the API error that an open dialog reports.
    pub fn dialog_error(&self) -> Option<&str> {
        self.view.as_ref()?.error.as_deref()
    }

    /// Whether the poll looked for an [`obstacle`](Self::obstacle).
    pub fn covers_obstacles(&self) -> bool {
        self.view.is_some()
    }

    /// What would keep any notice from being given. Nothing counts while the agent is known to be
    /// working, or needs the operator anyway.
    pub fn obstacle(&self, activity: Activity) -> Option<Obstacle> {
        use Activity::{Busy, Dialog, Idle};
        match (activity, self.recorded.activity, self.view.as_ref()?.screen.as_ref()?) {
            (Dialog, ..) | (Busy, Some(Busy), _) => None,
            (.., ScreenState::Unrecognised) => Some(Obstacle::Unrecognised),
            // The screen rules see a turn where the agent itself reports none.
            (Idle, Some(Idle), ScreenState::Busy) => Some(Obstacle::Unrecognised),
            (.., ScreenState::Shell) => Some(Obstacle::Shell),
            _ => None,
        }
    }
}

/// What an agent is doing, according to its own report first and its screen second.
fn activity(
    believed: Activity,
    recorded: &RecordedState,
    shown: Option<Activity>,
) -> Option<Activity> {
    use Activity::{Busy, Dialog, Idle};
    match (recorded.activity, shown) {
        (_, Some(Dialog)) => shown,
        (Some(Busy), None) if believed == Dialog && !recorded.knows_dialogs => None,
        // Background work can count as busy while the prompt would accept a notice.
        (Some(Busy), Some(Idle)) => None,
        (recorded, shown) => recorded.or(shown),
    }
}

#[cfg(test)]
mod tests {
    use Activity::{Busy, Dialog, Idle};

    use super::*;

    #[test]
    fn a_state_file_overrides_the_screen_for_the_states_it_reports() {
        let file = |activity, knows_dialogs| RecordedState {
            activity,
            knows_dialogs,
            ..RecordedState::default()
        };
        for (believed, recorded, shown, expected) in [
            (Busy, file(Some(Idle), true), Some(Busy), Some(Idle)),
            (Busy, file(Some(Idle), true), None, Some(Idle)),
            (Busy, file(None, true), Some(Idle), Some(Idle)),
            (Idle, file(Some(Busy), true), Some(Idle), None),
            (Busy, file(Some(Busy), false), Some(Dialog), Some(Dialog)),
            (Dialog, file(Some(Busy), false), None, None),
            (Dialog, file(Some(Busy), true), None, Some(Busy)),
        ] {
            assert_eq!(activity(believed, &recorded, shown), expected, "{recorded:?}, {shown:?}");
        }
    }
}
