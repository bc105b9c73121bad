//! Renders a profile's hooks in the format of the agent's settings, for a launch or for `recado
//! install`.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::template::shell_word;
use crate::{Hook, Profile};

/// Codex's timeout for a hook whose rule sets none.
const TIMEOUT_SECONDS: u32 = 600;

impl Profile {
    /// The value of `{hooks}`: every event, in the format that Claude Code, Codex and Gemini CLI
    /// share.
    pub(crate) fn hook_settings(&self, binary: &str) -> Value {
        self.hook_table(&shell_word(binary))
    }

    /// The hook settings for `program`, which is the start of a shell command.
    pub(crate) fn hook_table(&self, program: &str) -> Value {
        self.per_event(|hook| {
            let mut handler = json!({"type": "command", "command": hook.command(program)});
            if let Some(timeout) = hook.timeout {
                handler["timeout"] = timeout.into();
            }
            let mut group = json!({"hooks": [handler]});
            if let Some(matcher) = &hook.matcher {
                group["matcher"] = matcher.as_str().into();
            }
            (hook.event.clone(), json!([group]))
        })
    }

    /// The value of `{hook_trust}`: the hashes that make Codex trust exactly those hooks for one
    /// launch.
    pub(crate) fn hook_trust(&self, binary: &str) -> Value {
        self.trust_table(&shell_word(binary), "/<session-flags>/config.toml", |_| 0)
    }

    /// The trust hashes for hooks in `file`. `place` gives the index of each among the hooks of its
    /// event.
    pub(crate) fn trust_table(
        &self,
        program: &str,
        file: &str,
        place: impl Fn(&str) -> usize,
    ) -> Value {
        self.per_event(|hook| {
            let event = snake_case(&hook.event);
            // Codex hashes compact JSON with sorted keys.
            let identity = json!({"event_name": event, "hooks": [{
                "async": false,
                "command": hook.command(program),
                "timeout": hook.timeout.unwrap_or(TIMEOUT_SECONDS),
                "type": "command",
            }]});
            let hash = format!("sha256:{:x}", Sha256::digest(identity.to_string()));
            (format!("{file}:{event}:{}:0", place(&hook.event)), json!({"trusted_hash": hash}))
        })
    }

    /// A table with an entry for the first rule of each event.
    fn per_event(&self, entry: impl Fn(&Hook) -> (String, Value)) -> Value {
        let mut table = Map::new();
        for (key, value) in self.hooks.iter().map(entry) {
            table.entry(key).or_insert(value);
        }
        table.into()
    }
}

impl Hook {
    /// The hook's command line. Agents run it through a shell.
    fn command(&self, program: &str) -> String {
        format!("{program} hook {}", shell_word(&self.event))
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
