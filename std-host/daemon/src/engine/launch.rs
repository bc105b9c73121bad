//! Builds the plan for starting a session. The rules for it are in core's [`launch`] module.

use std::path::PathBuf;

use deunicode::deunicode;
use recado_api::{Shell, environment};
use recado_core::launch::{self, Environment, FirstPrompt, PromptFacts, Workplace};
use recado_core::wire::{self, Ending, HostToGuest, Order, Report};
use recado_core::{Delegation, Envelope, MachineId, Notice, Prefix, SessionId};
use recado_ipc::requests::StartPoint;
use recado_profile::{BRANCH_PREFIX, Inherit, Place, Plan, Resume};
use recado_store::{ModelDetails, Result, SessionDetails, WorkDetails};
use recado_text::secrets;

use super::Engine;
use super::world::HostWorld;
use crate::screening::ClearedStrings;

/// Stores the details of the delegate that a brief goes to.
pub fn plan_delegate(
    world: &HostWorld,
    brief: &Envelope,
    delegation: &Delegation<'_>,
) -> Result<()> {
    let (Some(asker_id), Some(delegate)) = (brief.from.session(), brief.to.session()) else {
        return Ok(());
    };
    let asker = world.store.session_details(asker_id)?;
    let agent = world.settings.agent(delegation.agent.unwrap_or(&asker.agent));
    let default_choice = agent.map(|(_, profile)| profile.default_choice()).unwrap_or_default();
    let agent = agent.map(|(name, _)| name.clone()).unwrap_or_default();
    let choice = match agent == asker.agent {
        true => delegation.model_choice().inheriting(asker.model.chosen(), asker.model.reported()),
        false => delegation.model_choice(),
    };
    let base_name = |name| world.settings.agent(name).map_or(name, |(_, it)| it.base_name(name));
    let same_machine = world.store.locate(brief.to)?.1 == brief.origin;
    let worktree = |source: &str| {
        Result::<_>::Ok(Place::Worktree {
            source: source.into(),
            branch: branch_name(delegation.title, delegate),
            start: start_point(world, asker_id, delegation)?,
            required: delegation.requires_worktree(),
        })
    };
    let (place, origin) = match launch::workplace(delegation, asker.real_folder(), same_machine) {
        Workplace::Worktree(source) => (worktree(source)?, None),
        Workplace::CopiedWorktree(source) => (worktree(source)?, Some(brief.origin.0)),
        Workplace::Folder(folder) => (Place::Folder(folder.into()), None),
        Workplace::Fresh => (Place::Fresh, None),
    };
    let details = SessionDetails {
        title: Some(delegation.title.to_owned()),
        place,
        work: WorkDetails { origin, ..WorkDetails::default() },
        // The guest uses the mode only if it is within the delegate's access.
        mode: asker
            .mode
            .clone()
            .filter(|_| launch::inherits_mode(base_name(&agent), base_name(&asker.agent))),
        model: ModelDetails::new(choice.or(default_choice)),
        agent: agent.clone(),
        ..SessionDetails::default()
    };
    world.store.update_session_details(delegate, |blank| *blank = details)
}

/// Where a delegate's branch starts. A `base` that is the id of one of its asker's delegations means
/// that delegation's branch.
fn start_point(
    world: &HostWorld,
    asker: SessionId,
    delegation: &Delegation<'_>,
) -> Result<StartPoint> {
    let Some(base) = delegation.base else {
        return Ok(if delegation.uncommitted { StartPoint::Uncommitted } else { StartPoint::Head });
    };
    let named = Prefix::parse(base).map(|id| world.store.delegation_by(asker, id)).transpose()?;
    Ok(named
        .flatten()
        .map_or(StartPoint::Revision(base.trim().into()), |it| StartPoint::Work(it.worker)))
}

/// A session's branch: the default prefix, the title's first words in ASCII, and the beginning of its
/// id.
pub fn branch_name(title: &str, session: SessionId) -> String {
    let title = deunicode(&secrets::mask(title));
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let stem: String = words.take(5).map(|word| format!("{word:.16}-").to_lowercase()).collect();
    format!("{BRANCH_PREFIX}{stem}{:.6}", session.to_string())
}

/// The fields of an [`Effect::Launch`](recado_core::Effect::Launch).
#[derive(Clone, Copy)]
pub struct Launch {
    pub machine: MachineId,
    pub session: SessionId,
    pub number: u32,
    pub notice: Option<Notice>,
}

impl Engine<'_> {
    /// Starts a session. A new worktree first needs its project's settings.
    pub(super) fn launch(&mut self, launch: Launch) -> Result<()> {
        let mut details = self.world.store.session_details(launch.session)?;
        if matches!(details.place, Place::Worktree { .. }) && !details.ran {
            if let Some(cause) = self.start_from_result(launch.session, &mut details.place)? {
                return self.fail_launch(launch, &cause);
            }
            self.prepare_worktree(launch, details);
            return Ok(());
        }
        self.order_launch(launch, |_| ())
    }

    /// Orders a guest to start a session, with its plan as `complete` leaves it. A plan that is too
    /// large for a frame fails the launch.
    pub(super) fn order_launch(
        &mut self,
        launch: Launch,
        complete: impl FnOnce(&mut Plan),
    ) -> Result<()> {
        let Launch { machine, session, number, notice } = launch;
        let (mut plan, notice) = self.plan(session, notice)?;
        complete(&mut plan);
        self.world.store.update_session_details(session, |it| it.model.forget_reports())?;
        let plan = serde_json::to_string(&plan).unwrap_or_default();
        let order = HostToGuest::Order(session, Order::Launch { number, notice, plan: &plan });
        if wire::size(&order).is_err() {
            return self.fail_launch(launch, "its arguments and environment are too large");
        }
        self.send_to_guest(machine, &order);
        Ok(())
    }

    /// Ends a launch that its guest never heard of. The `cause` must be safe to show to agents.
    pub(super) fn fail_launch(&mut self, launch: Launch, cause: &str) -> Result<()> {
        let ended = Report::Ended { launch: launch.number, ending: Ending::NotStarted(cause) };
        self.handle_report(
            launch.machine,
            launch.session,
            ended,
            &ClearedStrings::of_own_text(cause),
        )
    }

    /// The plan for a session's current launch, and the notice that its prompt gives.
    fn plan(&self, id: SessionId, notice: Option<Notice>) -> Result<(Plan, Option<Notice>)> {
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
            worktree_setup: Vec::new(),
            prompt,
            resume: details.ran.then_some(Resume { conversation: details.conversation }),
            delegate: is_delegate,
            attended: shell.is_some(),
            access: session.map(|session| session.access).filter(|_| is_delegate || details.ran),
            mode: details.mode,
            model: details.model.chosen().model.map(String::from),
            effort: details.model.chosen().effort.map(String::from),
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
