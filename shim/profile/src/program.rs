//! The agents that Recado has built-in knowledge of.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// An agent that has a built-in profile, and whose settings Recado can read.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Program {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// GitHub Copilot CLI.
    Copilot,
    /// Gemini CLI.
    Gemini,
    /// OpenCode.
    Opencode,
    /// Pi.
    Pi,
}

impl Program {
    /// Every program.
    pub const ALL: [Self; 6] =
        [Self::Claude, Self::Codex, Self::Copilot, Self::Gemini, Self::Opencode, Self::Pi];

    /// The name of the program's built-in profile.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
