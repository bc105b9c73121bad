//! The limit that Recado's own plugin sets on OpenCode and Pi, which have no permission modes.

use recado_core::Access;

use super::invocation::Invocation;
use super::model::Permissions;
use crate::AgentArguments;

/// The modes of those two profiles, from the most restrictive to the most permissive.
pub const MODES: &[&str] = &["read-only", "ask", "allow"];
/// The flag of those modes. A running agent has it as [`VARIABLE`].
pub const FLAG: &str = "--recado-access";
const VARIABLE: &str = "RECADO_ACCESS";

/// The access and the mode of an agent whose own flags and settings give it `own`.
pub fn apply(own: Access, given: &AgentArguments<'_>, invocation: Invocation<'_>) -> Permissions {
    let limit = given.values(&[FLAG]).last().or(invocation.variables.get(VARIABLE).map(|it| &**it));
    let access = match limit {
        None | Some("") => own,
        Some("prompts") => own.min(Access::Prompts),
        Some(_) => Access::ReadOnly,
    };
    let mode = match access {
        Access::ReadOnly => MODES[0],
        Access::Prompts => MODES[1],
        Access::Bypass => MODES[2],
    };
    Permissions { access, mode: Some(mode.into()), ..Permissions::default() }
}
