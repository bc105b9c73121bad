//! Classifies what an agent's pane shows.
//!
//! A prompt counts only if the cursor is in it, or parked just under it. History rows and dialog
//! options begin with the same marker, and a transcript can quote anything.

use std::collections::BTreeMap;

use recado_text::ansi::{self, Row};
use serde::{Deserialize, Serialize};

use crate::{Mode, Pattern, Profile};

/// The names of interactive shells.
pub const SHELLS: [&str; 10] =
    ["sh", "ash", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "nu"];

/// How many rows above the prompt may show the mode. Further up is the transcript.
const MODE_ROWS: usize = 3;

/// A pane, as tmux describes it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen<'a> {
    /// What `capture-pane -p -e` printed: the visible rows, not joined.
    pub text: &'a str,
    /// `#{pane_title}`.
    pub title: &'a str,
    /// `#{pane_current_command}`.
    pub command: &'a str,
    /// `#{cursor_x}`.
    pub cursor_x: usize,
    /// `#{cursor_y}`.
    pub cursor_y: usize,
    /// `#{cursor_flag}`.
    pub cursor_visible: bool,
}

impl Screen<'_> {
    /// The text where typing would appear, as far as that can be told without rules: the cursor's
    /// row, or the whole screen if the cursor is hidden. Whitespace is removed, because a resize
    /// changes it.
    pub fn typing_area(&self) -> String {
        let rows = ansi::rows(self.text).into_iter().enumerate();
        let rows = rows.filter(|(number, _)| !self.cursor_visible || *number == self.cursor_y);
        rows.map(|(_, row)| row.text.split_whitespace().collect::<String>()).collect()
    }
}

/// What a pane shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScreenState {
    /// The agent is waiting at an empty prompt.
    Idle,
    /// The agent is waiting, and this text is at its prompt, one line for each row. It may be only
    /// whitespace.
    Draft(String),
    /// The agent is in a turn, with or without a draft.
    Busy,
    /// The agent has asked the operator a question.
    Dialog,
    /// A shell would run whatever is typed.
    Shell,
    /// No rule matches.
    Unrecognised,
}

impl ScreenState {
    /// Whether the draft is `text` and nothing else, however the pane has wrapped it.
    pub fn is_draft_of(&self, text: &str) -> bool {
        let visible = |text: &str| text.split_whitespace().collect::<String>();
        matches!(self, Self::Draft(draft) if visible(draft) == visible(text))
    }
}

/// How to read an agent's pane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScreenRules {
    /// Matches the marker that begins the prompt, up to where typing starts.
    pub prompt: Option<Pattern>,
    /// Matches the rows above and below the prompt. If unset, the prompt is the cursor's row.
    pub border: Option<Pattern>,
    /// How many rows below the prompt's lower border the agent may leave the cursor, on a blank
    /// row.
    pub parks_cursor: Option<usize>,
    /// Matches the placeholder of an empty prompt, if that is not drawn dim.
    pub placeholder: Option<Pattern>,
    /// Any of these means a dialog.
    pub dialog: Vec<ScreenCondition>,
    /// Matches a row of a dialog that reports an API error.
    pub error: Option<Pattern>,
    /// If there is no dialog, any of these means a turn.
    pub busy: Vec<ScreenCondition>,
    /// If there is no turn either, any of these means that the agent's own prompt is in shell mode.
    pub shell: Vec<ScreenCondition>,
    /// If this is not empty, an empty prompt is idle only when one of these holds.
    pub idle: Vec<ScreenCondition>,
    /// For each mode by its name, matches the row just above the prompt that shows it.
    pub modes: BTreeMap<String, Pattern>,
}

/// A condition on a pane. Every field that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScreenCondition {
    /// Matches the pane's title.
    pub title: Option<Pattern>,
    /// Matches some row.
    pub row: Option<Pattern>,
    /// Matches a row below the prompt, or without a prompt the cursor's row or one below it.
    pub footer: Option<Pattern>,
    /// Whether there is a prompt.
    pub prompt: Option<bool>,
    /// Whether the prompt's marker has a colour.
    pub coloured_prompt: Option<bool>,
    /// Whether the cursor is visible.
    pub cursor: Option<bool>,
}

impl Profile {
    /// Classifies a screen. Returns `None` if the profile has no screen rules.
    pub fn classify(&self, screen: &Screen) -> Option<ScreenState> {
        let rules = self.screen.as_ref()?;
        let rows = ansi::rows(screen.text);
        let prompt = Prompt::find(rules, &rows, screen.cursor_y)
            .or_else(|| Prompt::over_parked_cursor(rules, &rows, screen));
        let any = |conditions: &[ScreenCondition]| {
            conditions.iter().any(|it| it.holds(screen, &rows, prompt.as_ref()))
        };
        Some(match &prompt {
            _ if any(&rules.dialog) => ScreenState::Dialog,
            None if SHELLS.contains(&screen.command) => ScreenState::Shell,
            _ if any(&rules.busy) => ScreenState::Busy,
            _ if any(&rules.shell) => ScreenState::Shell,
            Some(prompt) => match prompt.draft(rules, screen) {
                Some(text) => ScreenState::Draft(text),
                None if rules.idle.is_empty() || any(&rules.idle) => ScreenState::Idle,
                None => ScreenState::Unrecognised,
            },
            None => ScreenState::Unrecognised,
        })
    }

    /// The mode that a screen shows above its prompt.
    pub fn mode_shown(&self, screen: &Screen) -> Option<&Mode> {
        let rules = self.screen.as_ref().filter(|rules| !rules.modes.is_empty())?;
        let rows = ansi::rows(screen.text);
        let prompt = Prompt::find(rules, &rows, screen.cursor_y)
            .or_else(|| Prompt::over_parked_cursor(rules, &rows, screen))?;
        let mut above = rows[..prompt.top].iter().rev().take(MODE_ROWS);
        let (name, _) = above
            .find_map(|row| rules.modes.iter().find(|(_, pattern)| pattern.matches(&row.text)))?;
        self.mode_named(name)
    }

    /// The row of a dialog that reports an API error.
    pub fn error_in(&self, screen: &Screen) -> Option<String> {
        let pattern = self.screen.as_ref()?.error.as_ref()?;
        ansi::rows(screen.text).into_iter().map(|row| row.text).find(|row| pattern.matches(row))
    }
}

impl ScreenCondition {
    fn holds(&self, screen: &Screen, rows: &[Row], prompt: Option<&Prompt>) -> bool {
        let footer = prompt.map_or(screen.cursor_y, |prompt| prompt.top + prompt.rows.len());
        let found = |pattern: &Option<Pattern>, from| {
            (pattern.as_ref())
                .is_none_or(|pattern| rows.iter().skip(from).any(|row| pattern.matches(&row.text)))
        };
        self.title.as_ref().is_none_or(|title| title.matches(screen.title))
            && found(&self.row, 0)
            && found(&self.footer, footer)
            && self.prompt.is_none_or(|it| it == prompt.is_some())
            && self.coloured_prompt.is_none_or(|it| prompt.map(Prompt::is_coloured) == Some(it))
            && self.cursor.is_none_or(|it| it == screen.cursor_visible)
    }
}

/// The rows that the operator types in.
struct Prompt<'a> {
    rows: &'a [Row],
    /// The index of the first row.
    top: usize,
    /// The column at which typing starts.
    left: usize,
    /// Whether the cursor is parked below the prompt, so that its position says nothing about a
    /// draft.
    is_parked: bool,
}

impl<'a> Prompt<'a> {
    fn find(rules: &ScreenRules, rows: &'a [Row], cursor_y: usize) -> Option<Self> {
        let (top, end) = match &rules.border {
            None => (cursor_y, cursor_y + 1),
            Some(border) => {
                let is_border = |row: &Row| border.matches(&row.text);
                let (above, below) = rows.split_at_checked(cursor_y)?;
                let end = cursor_y + below.iter().position(is_border).filter(|&rows| rows > 0)?;
                (above.iter().rposition(is_border)? + 1, end)
            }
        };
        let rows = rows.get(top..end)?;
        // tmux drops the blanks at the end of a row, and so the one after an empty prompt's marker.
        let (marker, text) = (rules.prompt.as_ref()?, &rows[0].text);
        let left = marker.match_end(text).or_else(|| marker.match_end(&format!("{text} ")))?;
        Some(Self { rows, top, left, is_parked: false })
    }

    fn over_parked_cursor(rules: &ScreenRules, rows: &'a [Row], screen: &Screen) -> Option<Self> {
        let is_blank = |row: &Row| row.text.trim().is_empty();
        let max_rows =
            rules.parks_cursor.filter(|_| rows.get(screen.cursor_y).is_none_or(is_blank))?;
        let mut above = (0..screen.cursor_y).rev().take(max_rows.saturating_add(1));
        let prompt = above.find_map(|row| Self::find(rules, rows, row))?;
        Some(Self { is_parked: true, ..prompt })
    }

    fn is_coloured(&self) -> bool {
        let marker = self.rows[0].cells().find(|(character, _)| !character.is_whitespace());
        marker.is_some_and(|(_, style)| style.foreground.is_some())
    }

    /// The text at the prompt, if there is any.
    fn draft(&self, rules: &ScreenRules, screen: &Screen) -> Option<String> {
        let line =
            |row: &Row| row.text.chars().skip(self.left).collect::<String>().trim_end().into();
        let text = self.rows.iter().map(line).collect::<Vec<String>>().join("\n");
        let visible: Vec<_> = (self.rows.iter().flat_map(|row| row.cells().skip(self.left)))
            .filter(|(character, _)| !character.is_whitespace())
            .map(|(_, style)| style)
            .collect();
        let hint = match &visible[..] {
            [] => self.rows.len() == 1,
            [only] => only.dim,
            // An agent that draws its own cursor shows the first letter of a hint in reverse video.
            [first, rest @ ..] => (first.dim || first.reverse) && rest.iter().all(|it| it.dim),
        };
        let placeholder = rules.placeholder.as_ref().is_some_and(|it| it.matches(&text));
        let at_start =
            self.is_parked || screen.cursor_y == self.top && screen.cursor_x <= self.left;
        (!(at_start && (hint || placeholder))).then_some(text)
    }
}
