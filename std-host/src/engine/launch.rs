//! The plan for starting a session: which agent, where, and with what prompt.

use std::path::{Path, PathBuf};

use recado_core::{Class, Delegation, Envelope, Notice, SessionId};
use recado_shim::guest::{BRANCH_PREFIX, Place, Plan, Resume};

use super::Engine;
use super::ledger::Ledger;
use crate::store::{Dossier, Result};

/// Writes the dossier of the delegate that a brief goes to.
pub fn plan_delegate(ledger: &Ledger, brief: &Envelope, delegation: &Delegation<'_>) -> Result<()> {
    let (Some(asker), Some(delegate)) = (brief.from.session(), brief.to.session()) else {
        return Ok(());
    };
    let asker = ledger.store.dossier(asker)?;
    let agent = ledger.settings.agent(delegation.agent.unwrap_or(&asker.agent));
    let agent = agent.map(|(name, _)| name.clone()).unwrap_or_default();
    let beside = ledger.store.locate(brief.to)?.1 == brief.origin;
    let dossier = Dossier {
        title: Some(delegation.title.to_owned()),
        place: place(delegation, asker.real_folder().filter(|_| beside), delegate),
        // A mode is a word of one agent's. The guest uses it only if it is within the delegate's class.
        mode: asker.mode.filter(|_| agent == asker.agent),
        agent,
        ..Dossier::default()
    };
    ledger.store.amend_dossier(delegate, |blank| *blank = dossier)
}

/// Where a delegate works. `beside` is its asker's folder, if that is on the same machine.
fn place(delegation: &Delegation<'_>, beside: Option<&str>, delegate: SessionId) -> Place {
    let named = delegation.folder.map(|folder| match beside {
        Some(base) if !folder.starts_with('~') => Path::new(base).join(folder),
        _ => PathBuf::from(folder),
    });
    let worktree = delegation.worktree.unwrap_or(named.is_none());
    match named.or(beside.map(PathBuf::from)) {
        Some(source) if worktree => {
            Place::Worktree { source, branch: branch(delegation.title, delegate) }
        }
        Some(folder) => Place::Folder(folder),
        None => Place::Fresh,
    }
}

/// `recado/`, the title's first words, and the beginning of the delegate's id.
fn branch(title: &str, delegate: SessionId) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let stem: String = words.take(5).map(|word| format!("{word:.16}-").to_lowercase()).collect();
    format!("{BRANCH_PREFIX}{stem}{:.6}", delegate.to_string())
}

impl Engine<'_> {
    /// The plan for a session's current launch, and the notice that its prompt gives.
    pub(super) fn plan(
        &self,
        id: SessionId,
        notice: Option<Notice>,
    ) -> Result<(Plan, Option<Notice>)> {
        let dossier = self.ledger.store.dossier(id)?;
        let folder = dossier.real_folder().filter(|_| dossier.ran).map(PathBuf::from);
        let session = self.broker.session(id);
        let delegate = session.is_some_and(|session| session.parent.is_some());
        let (prompt, notice) = match dossier.prompt.filter(|_| !dossier.ran) {
            Some(operators) => (Some(operators), None),
            None if delegate && !dossier.ran => {
                (notice.map(|_| Notice::BRIEFING.to_owned()), notice)
            }
            None => (notice.map(|_| Notice::TEXT.to_owned()), notice),
        };
        let allowed = self.ledger.settings.agent_class(&dossier.agent).unwrap_or(Class::Prompts);
        let plan = Plan {
            name: session.map(|session| session.label().to_string()).unwrap_or_default(),
            agent: dossier.agent,
            place: folder.map_or(dossier.place, Place::Folder),
            by_operator: !delegate,
            prompt,
            resume: dossier.ran.then_some(Resume { conversation: dossier.conversation }),
            class: session.map_or(Class::Prompts, |session| session.launch_class(allowed)),
            mode: dossier.mode,
            args: dossier.args,
            env: self.environment(id),
        };
        Ok((plan, notice))
    }
}
