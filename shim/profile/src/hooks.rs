//! Interprets an agent's hooks, and builds their replies.

use std::collections::BTreeMap;

use recado_core::limits::PATH_BYTES;
use recado_core::{Activity, Class, ModelChoice, Notice};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::template::{Placeholder, Template};
use crate::{Pattern, Profile, ToolUse};

/// The longest conversation id or mode name that is accepted.
const WORD_BYTES: usize = 200;

/// The rule for one of an agent's events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    /// The agent's name for the event.
    pub event: String,
    /// The tools that the agent runs the hook for, in its own syntax. Only an event's first rule can
    /// set this.
    pub matcher: Option<String>,
    /// Fields of the payload that have to match for this rule to apply.
    #[serde(default)]
    pub when: BTreeMap<String, Pattern>,
    /// What the agent is doing after the event.
    pub state: Option<AgentState>,
    /// Whether the agent's turn is over.
    #[serde(default)]
    pub ends_turn: bool,
    /// Whether the operator has interrupted that turn.
    #[serde(default)]
    pub interrupted: bool,
    /// For a turn that an API error has ended: the field of the payload that has the error's text.
    pub error: Option<String>,
    /// Whether the conversation that the event names cannot be resumed yet.
    #[serde(default)]
    pub unsaved: bool,
    /// Whether the hook should block the agent until its shim has connected.
    #[serde(default)]
    pub awaits_shim: bool,
    /// What the hook prints to make the agent continue, with the notice as `{prompt}`.
    pub reply: Option<Template>,
    /// What the hook prints to show an urgent notice in the middle of a turn.
    pub urgent_reply: Option<Template>,
    /// What the hook prints in any other case.
    pub prints: Option<String>,
    /// Whether the hook waits until a notice is due, and prints it for the agent's plugin.
    #[serde(default)]
    pub listens: bool,
    /// Whether the event is a permission prompt, which the profile's `prompts` describes.
    #[serde(default)]
    pub asks: bool,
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
    /// What the hook prints to allow the read.
    pub allow: String,
}

/// What an agent is doing, by the names that `recado hook` uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    /// The agent is waiting at its prompt.
    Idle,
    /// The agent is in a turn.
    Busy,
    /// The agent has asked the operator a question.
    Dialog,
}

impl From<AgentState> for Activity {
    fn from(state: AgentState) -> Self {
        match state {
            AgentState::Idle => Self::Idle,
            AgentState::Busy => Self::Busy,
            AgentState::Dialog => Self::Dialog,
        }
    }
}

/// The names of the fields in a hook's JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PayloadFields {
    /// The field with the conversation's id.
    pub conversation: String,
    /// The field with the permission mode.
    pub mode: String,
    /// Where the model's name is, as a JSON pointer.
    pub model: Option<String>,
    /// Where the reasoning effort is, as a JSON pointer.
    pub effort: Option<String>,
    /// Where the conversation's total of tokens is, as a JSON pointer, if there is no transcript.
    pub tokens: Option<String>,
    /// The field with the prompt that was just submitted.
    pub prompt: String,
    /// A field that is present only when a subagent caused the event.
    pub subagent: Option<String>,
    /// The field with the path of the conversation's transcript.
    pub transcript: String,
    /// The field with the agent's last reply, in an event that ends a turn.
    pub last_words: String,
    /// Matches a prompt that the agent generated itself, and that no person typed.
    pub automatic_prompt: Option<Pattern>,
}

impl Default for PayloadFields {
    fn default() -> Self {
        Self {
            conversation: "session_id".into(),
            mode: "permission_mode".into(),
            model: None,
            effort: None,
            tokens: None,
            prompt: "prompt".into(),
            subagent: None,
            transcript: "transcript_path".into(),
            last_words: "last_assistant_message".into(),
            automatic_prompt: None,
        }
    }
}

/// What a hook reported. A field is `None` if the hook said nothing about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HookReport {
    /// What the agent is doing now.
    pub activity: Option<Activity>,
    /// Whether the agent's turn is over.
    pub turn_ended: bool,
    /// The conversation to resume the agent in.
    pub conversation: Option<String>,
    /// The agent's name for its permission mode.
    pub mode: Option<String>,
    /// The class of that mode.
    pub class: Option<Class>,
    /// The model that the agent runs with.
    pub model: Option<String>,
    /// Its reasoning effort.
    pub effort: Option<String>,
    /// The tokens that the conversation has used.
    pub tokens: Option<u64>,
    /// The prompt that was just submitted.
    pub prompt: Option<String>,
    /// Whether the operator interrupted the turn.
    pub interrupted: bool,
    /// The text of the API error that ended the turn.
    pub error: Option<String>,
    /// The path of the conversation's transcript.
    pub transcript: Option<String>,
    /// The last reply of the turn that has ended.
    pub last_words: Option<String>,
    /// What the agent asks for permission to do.
    pub asks_for: Option<ToolUse>,
    /// What the agent has just done with a tool.
    pub has_done: Option<ToolUse>,
    /// Whether a subagent caused the event.
    pub by_subagent: bool,
}

impl Profile {
    /// Interprets `recado hook EVENT` with the agent's JSON. `idle`, `busy` and `dialog` work for
    /// every profile. An unknown event reports nothing, and a malformed payload counts as empty.
    pub fn read_hook(&self, event: &str, payload: &str) -> HookReport {
        let payload = serde_json::from_str(payload).unwrap_or_default();
        let rule = self.rule(event, &payload);
        let (state, turn_ended, unsaved) = match (rule, event) {
            (Some(rule), _) => (rule.state, rule.ends_turn, rule.unsaved),
            (None, "idle") => (Some(AgentState::Idle), true, false),
            (None, "busy") => (Some(AgentState::Busy), false, false),
            (None, "dialog") => (Some(AgentState::Dialog), false, false),
            (None, _) => return HookReport::default(),
        };
        let activity = state.map(Activity::from);
        let tool_use = |applies: bool| applies.then(|| self.tool_use(&payload)).flatten();
        let of_tool = HookReport {
            asks_for: tool_use(rule.is_some_and(|rule| rule.asks)),
            has_done: tool_use(state == Some(AgentState::Busy)),
            ..HookReport::default()
        };
        if self.is_subagent(&payload) {
            // A subagent has its own turns and modes, but its dialogs appear on the same screen.
            return HookReport {
                activity: activity.filter(|&it| it == Activity::Dialog),
                by_subagent: true,
                ..of_tool
            };
        }
        let field = |name: &str| payload[name].as_str().map(str::to_owned);
        let mode = field(&self.payload.mode).filter(|mode| is_safe_argument(mode));
        let choice = |pointer: &Option<String>| {
            let value = payload.pointer(pointer.as_ref()?)?.as_str()?;
            ModelChoice::is_valid(value).then(|| value.to_owned())
        };
        let class = |name| self.mode_named(name).map_or(Class::Prompts, |mode| mode.class.class());
        HookReport {
            activity,
            turn_ended,
            conversation: field(&self.payload.conversation)
                .filter(|id| !unsaved && is_safe_argument(id)),
            class: mode.as_deref().filter(|_| !self.modes.is_empty()).map(class),
            mode,
            model: choice(&self.payload.model),
            effort: choice(&self.payload.effort),
            tokens: self.payload.tokens.as_ref().and_then(|it| payload.pointer(it)?.as_u64()),
            prompt: field(&self.payload.prompt),
            interrupted: rule.is_some_and(|rule| rule.interrupted),
            error: rule.and_then(|rule| Some(field(rule.error.as_ref()?).unwrap_or_default())),
            transcript: field(&self.payload.transcript).filter(|path| path.len() <= PATH_BYTES),
            last_words: field(&self.payload.last_words).filter(|_| turn_ended),
            ..of_tool
        }
    }

    /// Whether a person typed this prompt, as opposed to the agent or Recado.
    pub fn is_typed_by_person(&self, prompt: &str) -> bool {
        let is_automatic =
            self.payload.automatic_prompt.as_ref().is_some_and(|it| it.matches(prompt));
        !is_automatic && !prompt.contains(Notice::TEXT) && !prompt.contains(Notice::BRIEFING)
    }

    /// Whether the agent runs no hook on an interruption, so that a turn which ends without one
    /// must have been interrupted.
    pub fn is_silent_on_interrupt(&self) -> bool {
        self.hooks.iter().any(|it| it.ends_turn) && !self.hooks.iter().any(|it| it.interrupted)
    }

    /// What this hook prints to make the agent continue with `notice`, if the hook can do that. The
    /// agent is then busy again, although no hook reports it.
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
        Some(template(rule)?.fill(|placeholder| {
            if placeholder == Placeholder::Prompt { notice } else { "" }.into()
        }))
    }

    /// What this hook prints if it has no notice to give.
    pub fn fixed_reply(&self, event: &str, payload: &str) -> Option<String> {
        // Every hook comes here, and few have such a rule, so most payloads need no parsing.
        self.hooks.iter().find(|hook| hook.event == event && hook.prints.is_some())?;
        let payload = serde_json::from_str(payload).unwrap_or_default();
        self.rule(event, &payload)?.prints.clone()
    }

    /// The event with which the agent's plugin waits for a notice, if it has such a plugin.
    pub fn listening_event(&self) -> Option<&str> {
        self.hooks.iter().find(|hook| hook.listens).map(|hook| &*hook.event)
    }

    /// The file that this hook asks to read, and what the hook prints to allow that.
    pub fn asks_to_read(&self, event: &str, payload: &str) -> Option<(String, String)> {
        let payload = serde_json::from_str(payload).unwrap_or_default();
        let ReadRule { path, allow } = self.rule(event, &payload)?.read.as_ref()?;
        Some((payload.pointer(path)?.as_str()?.to_owned(), allow.clone()))
    }

    /// Whether this hook must wait for the shim, because the agent would otherwise start a turn
    /// without Recado's tools.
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

/// Whether a conversation id or mode name is safe to use. Any process under a session can run a
/// hook, and the id is later passed as an argument, where it must not look like a flag.
fn is_safe_argument(text: &str) -> bool {
    (1..=WORD_BYTES).contains(&text.len())
        && !text.starts_with('-')
        && !text.contains(char::is_control)
}
