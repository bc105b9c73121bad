//! An agent's hooks: what they say, and what they can say back.

use std::collections::BTreeMap;

use recado_core::{Activity, Class, Notice};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::template::{Slot, Template};
use super::{Pattern, Profile};

/// The longest conversation id or mode that is believed.
const WORD_BYTES: usize = 200;

/// What one of an agent's events means.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    /// The agent's name for it.
    pub event: String,
    /// Fields of the payload that have to match for this rule to apply.
    #[serde(default)]
    pub when: BTreeMap<String, Pattern>,
    /// What the agent is doing after it.
    pub state: Option<State>,
    /// Whether the agent's turn is over.
    #[serde(default)]
    pub ends_turn: bool,
    /// Whether the operator has interrupted that turn.
    #[serde(default)]
    pub interrupted: bool,
    /// For a turn that an API error has ended: the field of the payload that has the error's text.
    pub error: Option<String>,
    /// Whether the conversation that it names cannot be resumed yet.
    #[serde(default)]
    pub unsaved: bool,
    /// Whether the hook is to hold the agent up until its shim is there.
    #[serde(default)]
    pub awaits_shim: bool,
    /// What the hook prints to make the agent go on, with the notice as `{prompt}`.
    pub reply: Option<Template>,
    /// What it prints to pass on an urgent notice in the middle of a turn.
    pub urgent_reply: Option<Template>,
    /// For an event that asks to read a file: how to allow one that was sent to the session.
    pub read: Option<ReadRule>,
    /// The hook's time limit, in the agent's own unit.
    pub timeout: Option<u32>,
}

/// How a hook lets an agent read a file in its own inbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadRule {
    /// Where the payload has the file's path, as a JSON pointer.
    pub path: String,
    /// What the hook prints to allow it.
    pub allow: String,
}

/// What an agent is doing, in the words of `recado hook`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It waits at its prompt.
    Idle,
    /// It is in a turn.
    Busy,
    /// It has put a question to the operator.
    Dialog,
}

impl From<State> for Activity {
    fn from(state: State) -> Self {
        match state {
            State::Idle => Self::Idle,
            State::Busy => Self::Busy,
            State::Dialog => Self::Dialog,
        }
    }
}

/// The names of the fields in a hook's JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Payload {
    /// Holds the conversation's id.
    pub conversation: String,
    /// Holds the permission mode.
    pub mode: String,
    /// Holds the prompt that was just submitted.
    pub prompt: String,
    /// Is there only when a subagent caused the event.
    pub subagent: Option<String>,
    /// Holds the path of the conversation's file.
    pub transcript: String,
    /// Matches a prompt that the agent has given itself, and no person has typed.
    pub automatic_prompt: Option<Pattern>,
}

impl Default for Payload {
    fn default() -> Self {
        Self {
            conversation: "session_id".into(),
            mode: "permission_mode".into(),
            prompt: "prompt".into(),
            subagent: None,
            transcript: "transcript_path".into(),
            automatic_prompt: None,
        }
    }
}

/// What a hook said. `None` means that it said nothing of that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Heard {
    /// What the agent is doing now.
    pub activity: Option<Activity>,
    /// Whether its turn is over.
    pub turn_ended: bool,
    /// The conversation to resume it in.
    pub conversation: Option<String>,
    /// Its permission mode, in its own words.
    pub mode: Option<String>,
    /// The class of that mode.
    pub class: Option<Class>,
    /// The prompt that it has just taken.
    pub prompt: Option<String>,
    /// Whether the operator has interrupted its turn.
    pub interrupted: bool,
    /// The text of the API error that has ended its turn.
    pub error: Option<String>,
    /// The path of its conversation's file.
    pub transcript: Option<String>,
}

impl Profile {
    /// What `recado hook EVENT` means, given the agent's JSON. `idle`, `busy` and `dialog` work
    /// for every profile. An unknown event says nothing, and a broken payload counts as none.
    pub fn hear(&self, event: &str, payload: &str) -> Heard {
        let payload = serde_json::from_str(payload).unwrap_or_default();
        let rule = self.rule(event, &payload);
        let (state, turn_ended, unsaved) = match (rule, event) {
            (Some(rule), _) => (rule.state, rule.ends_turn, rule.unsaved),
            (None, "idle") => (Some(State::Idle), true, false),
            (None, "busy") => (Some(State::Busy), false, false),
            (None, "dialog") => (Some(State::Dialog), false, false),
            (None, _) => return Heard::default(),
        };
        let activity = state.map(Activity::from);
        if self.is_subagent(&payload) {
            // A subagent has turns and modes of its own, but its dialogs are on the same screen.
            return Heard {
                activity: activity.filter(|&it| it == Activity::Dialog),
                ..Heard::default()
            };
        }
        let field = |name: &str| payload[name].as_str().map(str::to_owned);
        let mode = field(&self.payload.mode).filter(|mode| is_word(mode));
        let class = |name| self.mode_named(name).map_or(Class::Prompts, |mode| mode.class.class());
        Heard {
            activity,
            turn_ended,
            conversation: field(&self.payload.conversation).filter(|id| !unsaved && is_word(id)),
            class: mode.as_deref().filter(|_| !self.modes.is_empty()).map(class),
            mode,
            prompt: field(&self.payload.prompt),
            interrupted: rule.is_some_and(|rule| rule.interrupted),
            error: rule.and_then(|rule| Some(field(rule.error.as_ref()?).unwrap_or_default())),
            transcript: field(&self.payload.transcript),
        }
    }

    /// Whether a person has typed this prompt. A notice is Recado's.
    pub fn is_typed(&self, prompt: &str) -> bool {
        let is_automatic =
            self.payload.automatic_prompt.as_ref().is_some_and(|it| it.matches(prompt));
        !is_automatic && !prompt.contains(Notice::TEXT) && !prompt.contains(Notice::BRIEFING)
    }

    /// Whether a turn that ends with no hook can only have been interrupted.
    pub fn is_silent_on_interrupt(&self) -> bool {
        self.hooks.iter().any(|it| it.ends_turn) && !self.hooks.iter().any(|it| it.interrupted)
    }

    /// What this hook prints so that the agent goes on with `notice`, if it has such a way in.
    /// The agent is then busy again, and no hook says so.
    pub fn continue_turn(&self, event: &str, payload: &str, notice: &str) -> Option<String> {
        self.reply(event, payload, notice, |rule| rule.reply.as_ref())
    }

    /// What this hook prints to show an urgent `notice` to an agent that is in a turn.
    pub fn urgent_reply(&self, event: &str, payload: &str, notice: &str) -> Option<String> {
        self.reply(event, payload, notice, |rule| rule.urgent_reply.as_ref())
    }

    fn reply(
        &self,
        event: &str,
        payload: &str,
        notice: &str,
        template: fn(&Hook) -> Option<&Template>,
    ) -> Option<String> {
        let payload = serde_json::from_str(payload).unwrap_or_default();
        let rule = self.rule(event, &payload).filter(|_| !self.is_subagent(&payload))?;
        Some(template(rule)?.fill(|slot| if slot == Slot::Prompt { notice } else { "" }.into()))
    }

    /// The file that this hook asks to read, and what it prints to allow that.
    pub fn asks_to_read(&self, event: &str, payload: &str) -> Option<(String, String)> {
        let payload = serde_json::from_str(payload).unwrap_or_default();
        let ReadRule { path, allow } = self.rule(event, &payload)?.read.as_ref()?;
        Some((payload.pointer(path)?.as_str()?.to_owned(), allow.clone()))
    }

    /// Whether the agent would go on from this hook to a turn without Recado's tools.
    pub fn awaits_shim(&self, event: &str, payload: &str) -> bool {
        let payload = serde_json::from_str(payload).unwrap_or_default();
        self.rule(event, &payload).is_some_and(|rule| rule.awaits_shim)
    }

    fn rule(&self, event: &str, payload: &Value) -> Option<&Hook> {
        let holds = |(field, pattern): (&String, &Pattern)| {
            payload[field].as_str().is_some_and(|text| pattern.matches(text))
        };
        self.hooks.iter().find(|hook| hook.event == event && hook.when.iter().all(holds))
    }

    fn is_subagent(&self, payload: &Value) -> bool {
        self.payload.subagent.as_ref().is_some_and(|field| !payload[field].is_null())
    }
}

/// Any process under a session can run a hook, and a conversation id comes back as an argument.
/// It must not be able to pass for a flag there.
fn is_word(text: &str) -> bool {
    (1..=WORD_BYTES).contains(&text.len())
        && !text.starts_with('-')
        && !text.contains(char::is_control)
}
