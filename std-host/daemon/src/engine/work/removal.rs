//! Removes a worktree and its branch: after they have landed, or because the operator discards them.

use recado_api::{Discarded, request};
use recado_core::{Call, Input, Landing, MachineId, Refusal};
use recado_ipc::requests::{Cleanup, DiscardWork};
use recado_profile::shell_line;
use recado_store::Result;

use super::Subject;
use crate::engine::Engine;
use crate::engine::commands::CommandResult;
use crate::engine::responder::Responder;
use crate::engine::tasks::{Task, TaskError};

/// The most of an author's own delegates whose worktrees go with its own. `recado gc` takes the rest.
const MAX_DESCENDANTS: usize = 63;

impl Engine<'_> {
    /// Cleans up after the landings on a machine that a crash or a lost link has interrupted.
    pub(in crate::engine) fn clean_up_landings(&mut self, machine: MachineId) -> Result<()> {
        self.world
            .store
            .landings_to_clean_up(machine)?
            .iter()
            .try_for_each(|it| self.clean_up_landing(&it.landing))
    }

    /// Removes a landed branch and its worktree, and those of its author's delegates, if `recado gc`
    /// would.
    pub(super) fn clean_up_landing(&mut self, landing: &Landing) -> Result<()> {
        let (&Landing { id, machine, .. }, author, store) =
            (landing, landing.work.author, &self.world.store);
        let (name, author_machine) = store.locate(author.into())?;
        if self.broker.session(author).is_some() {
            return store.set_cleanup(
                id,
                &format!("Its worktree and branch stay, since {name} is not archived."),
            );
        }
        let mut sessions = store.archived_descendants(author)?;
        sessions.truncate(MAX_DESCENDANTS);
        sessions.push(author);
        let returned = self.returned_commits(&sessions)?;
        let request_for = |machine| {
            let (sessions, returned, in_use) =
                (sessions.clone(), returned.clone(), self.folders_in_use(machine)?);
            Result::<_>::Ok(Cleanup {
                sessions,
                in_use,
                returned,
                wait_for_exit: true,
                ..Cleanup::default()
            })
        };
        let (request, on_copy) = (request_for(machine)?, request_for(author_machine)?);
        if author_machine != machine {
            // If that machine is off, its worktree is left for `recado gc`.
            self.request_guest(author_machine, on_copy, || true, |_, _| Ok(()))?;
        }
        let has_same_link = self.has_same_link(machine);
        self.spawn(has_same_link, async move |task: Task| {
            let kept = match task.ask(machine, request).await {
                Ok(results) => {
                    results.into_iter().find(|it| it.session == author).and_then(|it| it.kept)
                }
                Err(TaskError::Failed(failure)) => Some(failure.message),
                Err(error) => return Err(error),
            };
            let outcome = match kept {
                Some(why) => format!("Its worktree and branch stay: {}.", task.cleared(why).await),
                None => "Its worktree and branch are removed.".to_owned(),
            };
            task.step(move |engine| Ok(engine.world.store.set_cleanup(id, &outcome)?)).await
        });
        Ok(())
    }

    pub(in crate::engine) fn discard_work(
        &mut self,
        request: &request::Discard,
        responder: Responder<Discarded>,
    ) -> CommandResult<()> {
        let subject = self.subject_named(&request.work)?;
        let (author, machine, author_machine) =
            (subject.work.author, subject.machine, subject.author_machine());
        if !self.links.contains_key(&machine) {
            return self.or_refuse(None, Err(Refusal::MachineOff(machine)));
        }
        let dry_run = request.dry_run;
        if !dry_run {
            self.end_work(&subject)?;
        }

        let request_for = |machine| {
            let in_use = self.folders_in_use(machine)?;
            Result::<_>::Ok(DiscardWork { session: author, in_use, dry_run })
        };
        let (request, on_copy) = (request_for(machine)?, request_for(author_machine)?);
        self.spawn_command(responder, async move |task: Task| {
            let mut lost_there = None;
            if author_machine != machine {
                // What that machine has not delivered comes back first, so that it can be restored too.
                // If that fails, its worktree stays there.
                let message = "Keep the uncommitted changes of discarded work";
                if dry_run {
                    lost_there =
                        task.ask(author_machine, on_copy).await.ok().and_then(|it| it.lost);
                } else if task.commit(&subject, message).await.is_ok() {
                    lost_there = task.ask(author_machine, on_copy).await?.lost;
                }
            }
            let discarded = task.ask(machine, request).await?;
            if !dry_run {
                task.step(move |engine| {
                    engine
                        .world
                        .store
                        .update_session_details(author, |it| it.work.discarded = true)?;
                    Ok(engine.apply_input(Input::WorkChanged)?)
                })
                .await?;
            }
            let (commit, branch) = (discarded.commit, subject.branch);
            let restore = shell_line(&[
                "git",
                "--git-dir",
                &discarded.repository.to_string_lossy(),
                "branch",
                &branch,
                &commit.to_string(),
            ]);
            let lost = lost_there.or(discarded.lost);
            Ok(Discarded { session_id: author.to_string(), branch, commit, restore, lost })
        })
    }

    /// Denies a branch's landing, cancels its delegation and archives its author.
    fn end_work(&mut self, subject: &Subject) -> CommandResult<()> {
        if let Some(waiting) = &subject.landing {
            self.try_input(Input::DenyLanding(waiting.landing.id))?;
        }
        if let Some(open) = subject.work.exchange.filter(|&id| self.broker.exchange(id).is_some()) {
            self.call_as_operator(
                Call::Cancel { exchange: &open.to_string(), reason: None },
                Responder::channel().0,
            )?;
        }
        self.try_input(Input::Archive(subject.work.author)).map(drop)
    }
}
