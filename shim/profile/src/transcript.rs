//! Reads the tokens, and a few other facts, from the lines of an agent's transcript.

use std::collections::BTreeMap;

use recado_core::{Digest, ModelChoice};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Where the lines of JSON in a transcript have each fact, as JSON pointers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TranscriptRules {
    /// The counts of tokens in a line, which are added up.
    pub tokens: Vec<String>,
    /// The id of the reply that those counts are for. If unset, they are a running total.
    pub id: Option<String>,
    /// The model's name.
    pub model: Option<String>,
    /// Who decides on the agent's permission prompts. Only the value `user` means a person.
    pub reviewer: Option<String>,
    /// The folder of the subagents' transcripts, within a folder that is named like the transcript.
    pub subagents: Option<String>,
}

/// What the lines of one transcript have said so far.
#[derive(Debug, Default)]
pub struct TranscriptFacts {
    /// The tokens of each reply. A reply can be written several times, and its last count stands.
    replies: BTreeMap<Digest, u64>,
    /// The model of the last reply.
    pub model: Option<String>,
    /// Whether a model decides on permission prompts in place of a person.
    pub has_automatic_reviewer: bool,
}

impl TranscriptFacts {
    /// The tokens of all replies, if any has a count.
    pub fn tokens(&self) -> Option<u64> {
        self.replies.values().copied().reduce(u64::saturating_add)
    }

    /// Takes the next line. One that is not JSON is skipped.
    pub fn add_line(&mut self, rules: &TranscriptRules, line: &[u8]) {
        let Ok(line) = serde_json::from_slice::<Value>(line) else { return };
        let text = |pointer: &Option<String>| line.pointer(pointer.as_ref()?)?.as_str();
        let counts = rules.tokens.iter().filter_map(|pointer| line.pointer(pointer)?.as_u64());
        if let Some(tokens) = counts.reduce(u64::saturating_add) {
            self.replies.insert(Digest::of(text(&rules.id)), tokens);
        }
        if let Some(model) = text(&rules.model).filter(|it| ModelChoice::is_valid(it)) {
            self.model = Some(model.into());
        }
        if let Some(reviewer) = text(&rules.reviewer) {
            self.has_automatic_reviewer = reviewer != "user";
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::built_in;

    fn read(agent: &str, lines: &[Value]) -> TranscriptFacts {
        let (rules, mut facts) = (built_in()[agent].transcript.clone(), TranscriptFacts::default());
        for line in lines {
            facts.add_line(rules.as_ref().unwrap(), line.to_string().as_bytes());
        }
        facts
    }

    #[test]
    fn a_reply_that_is_written_twice_counts_once() {
        let reply = |id, model, output| {
            let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 100, "output_tokens": output});
            json!({"message": {"id": id, "model": model, "usage": usage}})
        };
        let lines =
            [reply("a", "sonnet", 1), reply("a", "sonnet", 5), reply("b", "<synthetic>", 0)];
        let facts = read("claude", &lines);
        assert_eq!((facts.tokens(), facts.model.as_deref()), (Some(225), Some("sonnet")));
    }

    #[test]
    fn the_last_running_total_stands() {
        let total = |it| json!({"payload": {"info": {"total_token_usage": {"total_tokens": it}}}});
        assert_eq!(read("codex", &[total(30), total(70)]).tokens(), Some(70));
        assert_eq!(read("codex", &[json!({"payload": {"info": null}})]).tokens(), None);
    }
}
