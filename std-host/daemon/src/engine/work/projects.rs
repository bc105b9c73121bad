//! A project's settings, and the operator's trust in the commands of its `.recado.toml` files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use recado_api::{CommandFile, Failure, ProjectCommands, request};
use recado_config::{ProjectSettings, commands_in};
use recado_core::{Code, Input, MachineId};
use recado_ipc::requests::{Project, ReadProject};
use recado_store::Result;

use crate::engine::Engine;
use crate::engine::commands::CommandResult;
use crate::engine::responder::Responder;
use crate::engine::tasks::{Task, TaskResult};

impl Task {
    /// The settings in force for a project on a machine.
    pub(super) async fn project_settings(
        &self,
        machine: MachineId,
        which: ReadProject,
    ) -> TaskResult<ProjectSettings> {
        let project = self.ask(machine, which).await?;
        self.step(move |engine| {
            Ok(engine
                .world
                .settings
                .repositories
                .resolve(&project, &engine.trusted_in(machine, &project)?))
        })
        .await
    }
}

impl Engine<'_> {
    /// The commands that the operator last trusted in each of a project's files.
    fn trusted_in(
        &self,
        machine: MachineId,
        project: &Project,
    ) -> Result<BTreeMap<PathBuf, ProjectCommands>> {
        let mut trusted = BTreeMap::new();
        for file in &project.files {
            trusted.extend(
                self.world
                    .store
                    .trusted_commands(machine, &file.path)?
                    .map(|it| (file.path.clone(), it)),
            );
        }
        Ok(trusted)
    }

    pub(in crate::engine) fn list_project_commands(
        &mut self,
        request: &request::ListProjectCommands,
        responder: Responder<Vec<CommandFile>>,
    ) -> CommandResult<()> {
        let (machine, folder) =
            (self.machine_or_local(request.machine.as_deref())?, request.folder.clone());
        self.spawn_command(responder, async move |task: Task| {
            let project = task.ask(machine, ReadProject::Folder(folder.clone())).await?;
            task.step(move |engine| {
                if project.folders.is_empty() {
                    let message = format!(
                        "{} is in no git repository; name a project's folder",
                        folder.display()
                    );
                    return Err(Failure::new(Code::NotFound, message).into());
                }
                let (mut trusted, mut listed) = (engine.trusted_in(machine, &project)?, Vec::new());
                for file in &project.files {
                    let commands = commands_in(file)
                        .map_err(|problem| Failure::new(Code::Invalid, problem))?;
                    let trusted = commands == trusted.remove(&file.path).unwrap_or_default();
                    if !trusted || commands != ProjectCommands::default() {
                        listed.push(CommandFile { file: file.path.clone(), commands, trusted });
                    }
                }
                Ok(listed)
            })
            .await
        })
    }

    pub(in crate::engine) fn trust(
        &mut self,
        request: &request::Trust,
    ) -> CommandResult<Vec<CommandFile>> {
        let machine = self.machine_or_local(request.machine.as_deref())?;
        for CommandFile { file, commands, .. } in &request.files {
            self.world.store.trust_commands(machine, file, commands)?;
        }
        for id in
            Vec::from_iter(self.broker.sessions().filter(|it| it.awaits_trust).map(|it| it.id))
        {
            let untrusted = self.world.store.session_details(id)?.work.untrusted;
            if request.files.iter().any(|it| Some(&it.file) == untrusted.as_ref()) {
                self.apply_input(Input::AwaitsTrust(id, false))?;
            }
        }
        Ok(request.files.iter().map(|it| CommandFile { trusted: true, ..it.clone() }).collect())
    }
}
