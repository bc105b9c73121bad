//! How an agent is launched: where it works, what it inherits, and its first prompt.
//!
//! Paths, prompts and variables are too large for the broker's tables, so the host stores them, and
//! calls these rules when it plans an [`Effect::Launch`](crate::Effect::Launch).

use core::fmt;

use crate::model::{Delegation, MachineId, Notice, SessionId};

/// Where a delegate works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workplace<'a> {
    /// In a new git worktree of the repository at this folder.
    Worktree(&'a str),
    /// In a new git worktree, of a copy of the repository at this folder on the asker's machine.
    CopiedWorktree(&'a str),
    /// In this folder itself.
    Folder(&'a str),
    /// In a new, empty folder.
    Fresh,
}

/// Decides where a delegate works.
///
/// By default a delegate gets a worktree of its asker's folder, but works directly in a folder that
/// the delegation names. A repository goes to another machine only if a worktree is asked for.
pub fn workplace<'a>(
    delegation: &Delegation<'a>,
    asker_folder: Option<&'a str>,
    same_machine: bool,
) -> Workplace<'a> {
    match (delegation.named_folder(), asker_folder) {
        (Some(named), _) if delegation.requires_worktree() => Workplace::Worktree(named),
        (Some(named), _) => Workplace::Folder(named),
        (None, Some(own)) if same_machine && delegation.worktree == Some(false) => {
            Workplace::Folder(own)
        }
        (None, Some(own)) if same_machine => Workplace::Worktree(own),
        (None, Some(own)) if delegation.requires_worktree() => Workplace::CopiedWorktree(own),
        (None, _) => Workplace::Fresh,
    }
}

/// Whose environment variables a session starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Environment {
    /// Those of its asker, which is on the same machine.
    Asker(SessionId),
    /// Those of the operator's shell.
    OperatorShell,
    /// Those of the machine's guest.
    Machine,
}

/// Decides whose environment a session on `machine` inherits. A delegate has an `asker`, which is
/// given with its machine.
pub fn environment(machine: MachineId, asker: Option<(SessionId, MachineId)>) -> Environment {
    match asker {
        Some((asker, its_machine)) if its_machine == machine => Environment::Asker(asker),
        None if gets_operator_variables(machine) => Environment::OperatorShell,
        _ => Environment::Machine,
    }
}

/// Whether the variables of the operator's shell and of the host may be sent to a machine. They can
/// hold credentials, so they stay on the operator's own.
pub fn gets_operator_variables(machine: MachineId) -> bool {
    machine == MachineId::LOCAL
}

/// Whether a delegate takes its asker's permission mode, given the names of their two profiles. A
/// variant goes by the name of the profile that it extends.
///
/// A mode's name means something to one agent only. Even then, the guest uses the mode only if it
/// is within the delegate's access.
pub fn inherits_mode(agent: &str, asker_agent: &str) -> bool {
    agent == asker_agent
}

/// The prompt that an agent is launched with. `Display` gives its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirstPrompt<'a> {
    /// The prompt that the operator gave to `recado run`.
    Operator(&'a str),
    /// [`Notice::BRIEFING`], which counts as this notice.
    Briefing(Notice),
    /// An ordinary notice of unread messages.
    Notice(Notice),
}

impl FirstPrompt<'_> {
    /// The notice that the prompt counts as. With the operator's prompt, any notice stays owed.
    pub fn notice(self) -> Option<Notice> {
        match self {
            Self::Operator(_) => None,
            Self::Briefing(notice) | Self::Notice(notice) => Some(notice),
        }
    }
}

impl fmt::Display for FirstPrompt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator(text) => f.write_str(text),
            Self::Briefing(_) => f.write_str(Notice::BRIEFING),
            Self::Notice(notice) => notice.fmt(f),
        }
    }
}

/// What decides the prompt of one launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct PromptFacts<'a> {
    /// The prompt that the operator started the session with.
    pub operator_prompt: Option<&'a str>,
    /// The notice that the session is owed.
    pub notice: Option<Notice>,
    /// Whether the session is a delegate.
    pub is_delegate: bool,
    /// Whether its agent has run before, so that this launch resumes it.
    pub has_run: bool,
}

/// Decides the prompt of a launch. The operator's prompt and the briefing are for the first run only.
pub fn first_prompt(facts: PromptFacts<'_>) -> Option<FirstPrompt<'_>> {
    match facts {
        PromptFacts { has_run: false, operator_prompt: Some(text), .. } => {
            Some(FirstPrompt::Operator(text))
        }
        PromptFacts { has_run: false, is_delegate: true, notice, .. } => {
            notice.map(FirstPrompt::Briefing)
        }
        PromptFacts { notice, .. } => notice.map(FirstPrompt::Notice),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MessageId;

    const LOCAL: MachineId = MachineId::LOCAL;
    const VM: MachineId = MachineId(1);

    #[test]
    fn only_the_askers_own_folder_gets_a_worktree_by_default() {
        for (folder, worktree, same_machine, expected) in [
            (None, None, true, Workplace::Worktree("/asker")),
            (None, Some(false), true, Workplace::Folder("/asker")),
            (Some("/named"), None, true, Workplace::Folder("/named")),
            (Some("/named"), Some(true), false, Workplace::Worktree("/named")),
            (None, None, false, Workplace::Fresh),
            (None, Some(true), false, Workplace::CopiedWorktree("/asker")),
        ] {
            let delegation = Delegation { folder, worktree, ..Delegation::default() };
            assert_eq!(workplace(&delegation, Some("/asker"), same_machine), expected);
        }
    }

    #[test]
    fn an_environment_never_leaves_its_machine() {
        let asker = SessionId(1);
        assert_eq!(environment(VM, Some((asker, VM))), Environment::Asker(asker));
        assert_eq!(environment(LOCAL, Some((asker, VM))), Environment::Machine);
        assert_eq!(environment(LOCAL, None), Environment::OperatorShell);
        assert_eq!(environment(VM, None), Environment::Machine);
        assert_eq!([LOCAL, VM].map(gets_operator_variables), [true, false]);
    }

    #[test]
    fn a_mode_passes_only_to_the_same_agent() {
        assert!(inherits_mode("claude", "claude") && !inherits_mode("codex", "claude"));
    }

    #[test]
    fn a_resumed_agent_gets_only_its_notice() {
        let notice = Notice { number: 1, through: MessageId(1), urgent: false };
        let owed = PromptFacts { notice: Some(notice), ..PromptFacts::default() };
        let prompted = PromptFacts { operator_prompt: Some("go"), ..owed };
        let delegate = PromptFacts { is_delegate: true, ..owed };
        assert_eq!(first_prompt(prompted), Some(FirstPrompt::Operator("go")));
        assert_eq!(first_prompt(prompted).and_then(FirstPrompt::notice), None);
        assert_eq!(first_prompt(delegate), Some(FirstPrompt::Briefing(notice)));
        assert_eq!(first_prompt(PromptFacts { notice: None, ..delegate }), None);
        for facts in [prompted, delegate] {
            assert_eq!(
                first_prompt(PromptFacts { has_run: true, ..facts }),
                Some(FirstPrompt::Notice(notice))
            );
        }
    }
}
