//! Builds the plan for starting a session. The rules for it are in core's [`launch`] module.

use std::path::PathBuf;

use recado_api::{Shell, environment};
use recado_core::launch::{self, Environment, FirstPrompt, PromptFacts, Workplace};
use recado_core::{Delegation, Envelope, MachineId, Notice, SessionId};
use recado_profile::{BRANCH_PREFIX, Inherit, Place, Plan, Resume};
use recado_store::{Result, SessionDetails};
use recado_text::secrets;

use super::Engine;
use super::world::HostWorld;

/// Stores the details of the delegate that a brief goes to.
pub fn plan_delegate(
    world: &HostWorld,
    brief: &Envelope,
    delegation: &Delegation<'_>,
) -> Result<()> {
    let (Some(asker), Some(delegate)) = (brief.from.session(), brief.to.session()) else {
        return Ok(());
    };
    let asker = world.store.session_details(asker)?;
    let agent = world.settings.agent(delegation.agent.unwrap_or(&asker.agent));
    let agent = agent.map(|(name, _)| name.clone()).unwrap_or_default();
    let same_machine = world.store.locate(brief.to)?.1 == brief.origin;
    let details = SessionDetails {
        title: Some(delegation.title.to_owned()),
        place: place(delegation, asker.real_folder().filter(|_| same_machine), delegate),
        // The guest uses the mode only if it is within the delegate's access.
        mode: asker.mode.filter(|_| launch::inherits_mode(&agent, &asker.agent)),
        agent,
        ..SessionDetails::default()
    };
    world.store.update_session_details(delegate, |blank| *blank = details)
}

fn place(delegation: &Delegation<'_>, asker_folder: Option<&str>, delegate: SessionId) -> Place {
    match launch::workplace(delegation, asker_folder) {
        Workplace::Worktree(source) => {
            Place::Worktree { source: source.into(), branch: branch(delegation.title, delegate) }
        }
        Workplace::Folder(folder) => Place::Folder(folder.into()),
        Workplace::Fresh => Place::Fresh,
    }
}

/// A delegate's branch: `recado/`, the title's first words, and the beginning of its id.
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
        let details = self.world.store.session_details(id)?;
        let folder = details.real_folder().filter(|_| details.ran).map(PathBuf::from);
        let session = self.broker.session(id);
        let is_delegate = session.is_some_and(|session| session.parent.is_some());
        let first = launch::first_prompt(PromptFacts {
            operator_prompt: details.prompt.as_deref(),
            notice,
            is_delegate,
            has_run: details.ran,
        });
        let (prompt, notice) =
            (first.map(|it| it.to_string()), first.and_then(FirstPrompt::notice));
        let machine = session.map_or(MachineId::LOCAL, |session| session.machine);
        let asker = session.and_then(|session| session.parent);
        let asker = asker
            .map(|id| self.world.store.locate(id.into()).map(|(_, on)| (id, on)))
            .transpose()?;
        let inherit = match launch::environment(machine, asker) {
            Environment::Asker(asker) => Inherit::Asker(asker),
            Environment::OperatorShell => Inherit::Shell,
            Environment::Machine => Inherit::Machine,
        };
        let shell = self.shell_of(id);
        let gets_variables = launch::gets_operator_variables(machine);
        let profile = self.world.settings.agent(&details.agent).map(|(_, profile)| profile);
        let machine_name = self.world.store.machine_name(machine);
        let plan = Plan {
            name: session.map(|session| session.label().to_string()).unwrap_or_default(),
            agent: details.agent,
            place: folder.map_or(details.place, Place::Folder),
            prompt,
            resume: details.ran.then_some(Resume { conversation: details.conversation }),
            delegate: is_delegate,
            attended: shell.is_some(),
            access: session.map(|session| session.access).filter(|_| is_delegate || details.ran),
            mode: details.mode,
            args: details.args,
            inherit,
            shell: shell.filter(|_| gets_variables).map(|shell| shell.env.clone()),
            host_variables: if gets_variables { environment() } else { Vec::new() },
            new_credentials: shell.is_some_and(|shell| shell.new_credentials),
            profile_env: profile
                .map(|profile| profile.env_for_machine(machine_name))
                .unwrap_or_default(),
        };
        Ok((plan, notice))
    }

    /// The environment of the `run` or `resume` that is waiting for a session, if one is.
    fn shell_of(&self, id: SessionId) -> Option<&Shell> {
        let run = self.pending.runs.iter().find(|it| it.session == id).map(|it| &it.shell);
        let mut resumes = self.pending.resumes.iter();
        run.or_else(|| resumes.rfind(|it| it.sessions.contains(&id)).map(|it| &it.shell))
    }
}
