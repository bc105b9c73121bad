//! A file in which an agent records its own state: a status file, or its conversation's transcript.

use std::collections::BTreeMap;

use recado_core::Activity;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AgentState, Pattern};

/// Where the state file is, and what its lines of JSON mean.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StateFile {
    /// The file's name, in which `{pid}` is the agent's process id and `{conversation}` is its
    /// conversation's id. If unset, the file is the transcript that the agent's hooks name.
    pub file: Option<String>,
    /// The file's folder, relative to the user's home.
    pub folder: String,
    /// A variable that overrides that folder.
    pub folder_variable: Option<String>,
    /// The JSON pointer of the conversation's id, if the lines have one.
    pub conversation: Option<String>,
    /// The last line that matches any of these rules decides, by the first rule that it matches.
    pub lines: Vec<LineRule>,
}

/// What one kind of line means.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LineRule {
    /// Values that have to match, by their JSON pointers.
    pub when: BTreeMap<String, Pattern>,
    /// What the agent is doing.
    pub state: Option<AgentState>,
    /// The JSON pointer of an API error's text, if the line has one.
    pub error: Option<String>,
}

/// What a state file reports. A field is `None` if the file says nothing about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordedState {
    /// What the agent is doing.
    pub activity: Option<Activity>,
    /// The text of the API error that ended the last turn.
    pub error: Option<String>,
    /// The conversation that the agent is in.
    pub conversation: Option<String>,
    /// Whether the file would report a dialog. A transcript counts a dialog as part of the turn.
    pub knows_dialogs: bool,
}

impl StateFile {
    /// Interprets the end of a state file. A truncated or half-written line is skipped.
    pub fn read(&self, tail: &[u8]) -> RecordedState {
        let mut lines =
            tail.rsplit(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Value>);
        let recorded = lines.find_map(|line| {
            let text = |pointer: &str| line.pointer(pointer)?.as_str();
            let holds =
                |(at, pattern): (&String, &Pattern)| text(at).is_some_and(|it| pattern.matches(it));
            let rule = self.lines.iter().find(|rule| rule.when.iter().all(holds))?;
            let error = rule.error.as_deref().and_then(text).map(str::to_owned);
            let knows_dialogs =
                self.lines.iter().any(|rule| rule.state == Some(AgentState::Dialog));
            let conversation = self.conversation.as_deref().and_then(text).map(str::to_owned);
            let activity = rule.state.map(Activity::from);
            Some(RecordedState { activity, error, conversation, knows_dialogs })
        });
        recorded.unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::built_in;

    fn read(agent: &str, lines: &[&str]) -> (Option<Activity>, Option<String>) {
        let file = built_in()[agent].state_file.clone().unwrap();
        let RecordedState { activity, error, .. } = file.read(lines.join("\n").as_bytes());
        (activity, error)
    }

    #[test]
    fn the_last_matching_line_decides() {
        let started = r#"{"type":"event_msg","payload":{"type":"task_started"}}"#;
        let failed =
            r#"{"type":"event_msg","payload":{"type":"task_complete","error":{"message":"429"}}}"#;
        let other = r#"{"type":"event_msg","payload":{"type":"token_count"}}"#;
        assert_eq!(
            read("codex", &[started, failed, other, ""]),
            (Some(Activity::Idle), Some("429".into()))
        );
        assert_eq!(read("codex", &[failed, started, &failed[..60]]), (Some(Activity::Busy), None));
        assert_eq!(read("codex", &[&started[5..], other]), (None, None));

        let (error, prompt) =
            (r#"{"type":"error","content":"[API Error: no]"}"#, r#"{"type":"user"}"#);
        assert_eq!(
            read("gemini", &[prompt, error, r#"{"type":"info"}"#]).1.unwrap(),
            "[API Error: no]"
        );
        assert_eq!(read("gemini", &[error, prompt]), (None, None));
    }

    #[test]
    fn claudes_file_names_its_conversation() {
        let file = built_in()["claude"].state_file.clone().unwrap();
        let recorded = file.read(br#"{"sessionId":"after-clear","status":"idle"}"#);
        assert_eq!(recorded.conversation.as_deref(), Some("after-clear"));
    }

    #[test]
    fn an_unknown_status_reports_nothing() {
        assert_eq!(read("claude", &[r#"{"status":"waiting"}"#]).0, Some(Activity::Dialog));
        assert_eq!(read("claude", &[r#"{"status":"dreaming"}"#]).0, None);
    }
}
