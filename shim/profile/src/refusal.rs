//! Advice for when an agent refuses Recado's MCP server, as its managed settings can make it do.

use serde::{Deserialize, Serialize};

use crate::{Pattern, Profile};

/// The cause that is reported for an agent that runs, but has not started the server.
pub const NO_SERVER: &str = "it runs without Recado's MCP server, so it has none of the tools.";

/// One way in which an agent refuses the server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerRefusal {
    /// Matches what the agent prints as it exits. If unset, the agent runs silently without the
    /// server.
    pub output: Option<Pattern>,
    /// The cause and the next step, for both the operator and an asker.
    pub advice: String,
}

impl Profile {
    /// The advice for an agent's last output, or for [`NO_SERVER`].
    pub fn refusal_advice(&self, cause: &str) -> Option<&str> {
        let fits = |refusal: &&ServerRefusal| match &refusal.output {
            Some(pattern) => pattern.matches(cause),
            None => cause == NO_SERVER,
        };
        self.refusals.iter().find(fits).map(|refusal| refusal.advice.as_str())
    }
}
