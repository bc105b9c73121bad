//! The plan for starting a session: which agent, where, and with what prompt.

use std::path::PathBuf;

use recado_core::{Delegation, Envelope, MachineId, Notice, SessionId};
use recado_shim::guest::{BRANCH_PREFIX, Inherit, Place, Plan, Resume};
use recado_shim::secrets;

use super::Engine;
use super::ledger::Ledger;
use crate::operator::{Shell, environment};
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
        // A mode is a word of one agent's. The guest uses it only if it is within the delegate's access.
        mode: asker.mode.filter(|_| agent == asker.agent),
        agent,
        ..Dossier::default()
    };
    ledger.store.amend_dossier(delegate, |blank| *blank = dossier)
}

/// Where a delegate works. `beside` is its asker's folder, if that is on the same machine.
fn place(delegation: &Delegation<'_>, beside: Option<&str>, delegate: SessionId) -> Place {
    let named = delegation.named_folder().map(PathBuf::from);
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
    let title = secrets::mask(title);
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
            None => (notice.map(|it| it.to_string()), notice),
        };
        let machine = session.map_or(MachineId::LOCAL, |session| session.machine);
        let asker = session.and_then(|session| session.parent);
        let inherit = match asker {
            Some(asker) if self.ledger.store.locate(asker.into())?.1 == machine => {
                Inherit::Asker(asker)
            }
            None if machine == MachineId::LOCAL => Inherit::Shell,
            _ => Inherit::Machine,
        };
        let shell = self.shell_of(id);
        let profile = self.ledger.settings.agent(&dossier.agent).map(|(_, profile)| profile);
        let machine_name = self.ledger.store.machine_name(machine);
        let plan = Plan {
            name: session.map(|session| session.label().to_string()).unwrap_or_default(),
            agent: dossier.agent,
            place: folder.map_or(dossier.place, Place::Folder),
            prompt,
            resume: dossier.ran.then_some(Resume { conversation: dossier.conversation }),
            delegate,
            attended: shell.is_some(),
            access: session.map(|session| session.access).filter(|_| delegate || dossier.ran),
            mode: dossier.mode,
            args: dossier.args,
            inherit,
            // The operator's variables stay on the operator's machine.
            shell: shell.filter(|_| machine == MachineId::LOCAL).map(|shell| shell.env.clone()),
            host_variables: if machine == MachineId::LOCAL { environment() } else { Vec::new() },
            new_credentials: shell.is_some_and(|shell| shell.new_credentials),
            profile_env: profile.map(|profile| profile.env_on(machine_name)).unwrap_or_default(),
        };
        Ok((plan, notice))
    }

    /// The shell of the `run` or `resume` that waits for a session.
    fn shell_of(&self, id: SessionId) -> Option<&Shell> {
        let run = self.waiting.runs.iter().find(|it| it.session == id).map(|it| &it.shell);
        let mut resumes = self.waiting.resumes.iter();
        run.or_else(|| resumes.rfind(|it| it.sessions.contains(&id)).map(|it| &it.shell))
    }
}
