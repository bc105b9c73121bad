//! What a launch in a new worktree needs first: its project's settings and, on another machine than
//! the repository's, a copy of the repository.

use recado_config::ProjectSettings;
use recado_core::launch::gets_operator_variables;
use recado_core::{Code, Input, Life, MachineId, SessionId};
use recado_ipc::requests::{Export, ExportWork, PackEnd, ReadProject};
use recado_profile::{BRANCH_PREFIX, Place, shell_line};
use recado_store::{Result, SessionDetails};
use recado_text::secrets::mask;

use crate::engine::Engine;
use crate::engine::launch::Launch;
use crate::engine::tasks::{Task, TaskError, TaskResult};

/// What was found out for a launch.
struct Prepared {
    settings: ProjectSettings,
    place: Place,
}

impl Engine<'_> {
    /// Prepares a launch whose place is a [`Place::Worktree`], and then orders it.
    pub(in crate::engine) fn prepare_worktree(&mut self, launch: Launch, details: SessionDetails) {
        let has_same_link = self.has_same_link(launch.machine);
        let is_wanted = move |engine: &Engine<'_>| {
            let session = engine.broker.session(launch.session);
            has_same_link(engine)
                && session
                    .is_some_and(|it| (it.life, it.launches) == (Life::Starting, launch.number))
        };
        let asker = self.broker.session(launch.session).and_then(|it| it.parent);
        self.spawn(is_wanted, async move |task: Task| {
            match task.when_connected(|| task.prepare(launch, asker, &details)).await {
                Ok(prepared) => {
                    task.step(move |engine| Ok(engine.order_prepared(launch, prepared)?)).await
                }
                Err(error) => {
                    let cause = task.cleared(error.into_failure().message).await;
                    task.step(move |engine| Ok(engine.fail_launch(launch, &cause)?)).await
                }
            }
        });
    }

    fn order_prepared(
        &mut self,
        launch: Launch,
        Prepared { settings, place }: Prepared,
    ) -> Result<()> {
        // A command may hold a token, which stays on the operator's machine.
        let masked = |word: &String| {
            if gets_operator_variables(launch.machine) { word.clone() } else { mask(word).into() }
        };
        let setup: Vec<_> = settings.checks.setup.iter().map(masked).collect();
        let line = mask(&shell_line(&setup)).into_owned();
        self.world.store.update_session_details(launch.session, |details| {
            details.work.setup = Some(line).filter(|it| !it.is_empty());
            details.work.untrusted = settings.untrusted_setup.clone();
            if settings.untrusted_setup.is_some() {
                details.work.warning = Some(
                    "worktree_setup was skipped, until the operator runs `recado trust`.".into(),
                );
            }
            if let Place::Copy(export) = &place {
                details.work.export = Some(Export::clone(export));
            }
        })?;
        if settings.untrusted_setup.is_some() {
            let advice = "the operator has not trusted the worktree_setup in the project's .recado.toml. Read it, and run it if you need it.";
            self.ask_delegate_to_set_up(launch.session, advice)?;
            self.apply_input(Input::AwaitsTrust(launch.session, true))?;
        }
        self.order_launch(launch, |plan| (plan.place, plan.worktree_setup) = (place, setup))
    }
}

impl Task {
    async fn prepare(
        &self,
        launch: Launch,
        asker: Option<SessionId>,
        details: &SessionDetails,
    ) -> TaskResult<Prepared> {
        let Place::Worktree { source, branch, start, required } = details.place.clone() else {
            return Err(TaskError::Cancelled);
        };
        let origin = details.work.origin.map(MachineId);
        let settings = self
            .project_settings(origin.unwrap_or(launch.machine), ReadProject::Folder(source.clone()))
            .await?;
        let branch = format!(
            "{}{}",
            settings.branch_prefix,
            branch.strip_prefix(BRANCH_PREFIX).unwrap_or(&branch)
        );
        let Some((origin, asker)) = origin.zip(asker) else {
            return Ok(Prepared {
                settings,
                place: Place::Worktree { source, branch, start, required },
            });
        };

        let session = launch.session;
        let mut export =
            Box::new(self.ask(origin, ExportWork { session, asker, source, branch, start }).await?);
        if !self.is_cleared(&export.branch).await {
            return Err(TaskError::new(
                Code::Withheld,
                "screening withheld the name of its branch; use another title",
            ));
        }
        // Two machines may have different repositories at the same path.
        export.key = format!("{}:{}", origin.0, export.key);
        let ends = [
            (origin, PackEnd::Original(session)),
            (launch.machine, PackEnd::Copy(session, export.clone())),
        ];
        self.copy_commits(export.base, ends).await?;
        Ok(Prepared { settings, place: Place::Copy(export) })
    }
}
