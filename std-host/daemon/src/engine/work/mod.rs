//! The branches that were made for sessions. Their git work runs on the repository's machine, and each
//! module here is a [task](super::tasks) that asks for it.
//!
//! | module | job |
//! |---|---|
//! | this one | what is known about a branch, and looking at its changes |
//! | `projects` | a project's settings, and trusting its commands |
//! | `prepare` | what a launch in a new worktree needs first |
//! | `packs` | copying commits between two machines |
//! | `delivery` | committing a delivery, and describing it |
//! | `dependencies` | what a delegation that comes after others waits for, and starts from |
//! | `conflicts` | looking for coming conflicts |
//! | `calls` | the tools `review` and `merge`, and `unmerged` in the result of a close |
//! | `commands` | the operator's commands |
//! | `propose` | asking the broker for a landing |
//! | `steps` | carrying out a landing's steps |
//! | `removal` | removing a branch that has landed, or that the operator discards |

mod calls;
mod commands;
mod conflicts;
mod delivery;
mod dependencies;
mod packs;
mod prepare;
mod projects;
mod propose;
mod removal;
mod steps;

use std::collections::HashMap;
use std::sync::Arc;

use recado_api::{Diff, Failure, Review};
use recado_config::ProjectSettings;
use recado_core::{Checked, Code, Exchange, Input, MachineId, ObjectId, Party, SessionId, Work};
use recado_ipc::requests::{Changes, Export, ReadDiff, ReadProject, ReviewWork};
use recado_store::{Result, StoredLanding};
use recado_text::secrets::mask;

pub(super) use self::delivery::DELIVERY_BYTES;
pub(super) use self::dependencies::work_state;
use super::Engine;
use super::commands::CommandResult;
use super::tasks::{Task, TaskResult};

/// What the engine remembers about the tasks in this module.
#[derive(Default)]
pub(super) struct WorkState {
    /// The machines that are looking for conflicts, and whether each has to look once more.
    scans: HashMap<MachineId, bool>,
    /// For each caller, a value that each of its running `review` and `merge` calls holds a clone of.
    calls: HashMap<Party, Arc<()>>,
}

/// A session's branch, as the store knew it when a task began.
#[derive(Clone)]
struct Subject {
    work: Work,
    title: String,
    branch: String,
    /// The repository's machine.
    machine: MachineId,
    /// The author's machine and its copy of the repository, if it works on another machine.
    copy: Option<(MachineId, Export)>,
    scope: Vec<String>,
    /// The unfinished landing.
    landing: Option<StoredLanding>,
    /// The last commit that has landed, and what that landing did.
    landed: Option<(ObjectId, Checked)>,
}

impl Subject {
    /// The machine that has the author's worktree.
    fn author_machine(&self) -> MachineId {
        self.copy.as_ref().map_or(self.machine, |(machine, _)| *machine)
    }

    /// Whether the author never delivers, so that a merge has to commit its files.
    fn has_no_deliveries(&self) -> bool {
        self.work.exchange.is_none()
    }

    /// Whether a review includes the worktree's files. While a landing waits, the operator must see
    /// exactly its commit.
    fn shows_uncommitted(&self) -> bool {
        self.has_no_deliveries() && self.landing.is_none()
    }
}

impl Engine<'_> {
    fn subject(&self, work: Work) -> CommandResult<Subject> {
        let (store, author) = (&self.world.store, work.author);
        let (details, (name, author_machine)) =
            (store.session_details(author)?, store.locate(author.into())?);
        let Some(branch) = details.branch.filter(|_| !details.work.discarded) else {
            let why = match details.work.discarded {
                true => "the operator has discarded it",
                false => {
                    "only a delegate with a worktree has one, or a session of `recado run --worktree`"
                }
            };
            return Err(Failure::new(Code::NotFound, format!("{name} has no branch; {why}")).into());
        };
        let brief = store.delegation_of(author)?.map(|it| store.details(it.opening)).transpose()?;
        let landed = store.latest_landing(author, true)?.map(|it| it.landing);
        Ok(Subject {
            work,
            title: mask(details.title.as_deref().unwrap_or(&branch)).into_owned(),
            branch,
            machine: details.work.origin.map_or(author_machine, MachineId),
            copy: details.work.export.map(|export| (author_machine, export)),
            scope: brief.and_then(|it| it.content.scope).unwrap_or_default(),
            landing: self.broker.landing_of(author).map(|it| store.landing(it.id)).transpose()?,
            landed: landed.and_then(|it| Some((it.head, it.checked?))),
        })
    }

    /// The open delegation that a session works in, if the session has a branch.
    pub(super) fn open_delegation_with_branch(
        &self,
        worker: Option<SessionId>,
    ) -> Result<Option<&Exchange>> {
        let mut exchanges = worker.into_iter().flat_map(|id| self.broker.exchanges_of(id));
        let Some(delegation) = exchanges.find(|it| Some(it.worker) == worker && !it.request) else {
            return Ok(None);
        };
        Ok(self.world.store.session_details(delegation.worker)?.branch.map(|_| delegation))
    }

    /// A branch's changes in the form that `review` returns.
    fn describe_changes(&self, subject: &Subject, changes: Changes) -> Result<Review> {
        let latest = self.world.store.latest_landing(subject.work.author, false)?;
        Ok(Review {
            branch: subject.branch.clone(),
            into: changes.into,
            base: changes.base,
            head: changes.head,
            ahead: changes.ahead,
            behind: changes.behind,
            uncommitted: changes.uncommitted,
            changed: changes.changed,
            files: changes.files,
            conflicts: changes.conflicts,
            out_of_scope: changes.out_of_scope,
            protected: changes.protected,
            secrets: changes.secrets,
            left_out: match subject.shows_uncommitted() {
                true => changes.left_out,
                false => self.world.store.session_details(subject.work.author)?.work.left_out,
            },
            landing: latest.map(|it| self.renderer().landing(&it)).transpose()?,
        })
    }
}

/// What to compare a branch with.
#[derive(Default)]
struct Comparison {
    /// The target; by default that of the unfinished landing, or else the branch that the work
    /// started from.
    into: Option<String>,
    since: Option<ObjectId>,
}

impl Task {
    /// Looks at a branch's changes, and tells the broker where the branch is.
    async fn inspect(
        &self,
        subject: &Subject,
        Comparison { into, since }: Comparison,
    ) -> TaskResult<(ProjectSettings, Changes)> {
        let (author, landing) = (subject.work.author, subject.landing.as_ref());
        let settings = self.project_settings(subject.machine, ReadProject::Work(author)).await?;
        let request = ReviewWork {
            session: author,
            into: into.or(landing.map(|it| it.details.into.clone())),
            scope: subject.scope.clone(),
            protected: settings.protected.clone(),
            uncommitted: subject.shows_uncommitted(),
            since,
            landed: subject.landed,
        };
        let changes = self.ask(subject.machine, request).await?;

        let (head, changed, known) =
            (changes.head, changes.changed, landing.map(|it| it.landing.id));
        self.step(move |engine| {
            // A newer landing may be of a newer commit than the one that was seen.
            if known.is_some() && engine.broker.landing_of(author).map(|it| it.id) == known {
                engine.apply_input(Input::BranchAt(author, head))?;
            }
            if since.is_none() && !engine.world.store.is_full() {
                engine.world.store.update_session_details(author, |it| {
                    it.work.merged &= it.work.head == Some(head);
                    (it.work.head, it.work.changed) = (Some(head), Some(changed))
                })?;
            }
            Ok(())
        })
        .await?;
        Ok((settings, changes))
    }

    /// Reads a diff, until it is longer than `max_bytes`.
    async fn read_diff(
        &self,
        subject: &Subject,
        range: (ObjectId, ObjectId),
        paths: &[String],
        max_bytes: usize,
    ) -> TaskResult<Diff> {
        let (mut diff, mut next) = (String::new(), Some(0));
        while let Some(offset) = next.filter(|_| diff.len() < max_bytes) {
            let request =
                ReadDiff { session: subject.work.author, range, paths: paths.to_vec(), offset };
            let chunk = self.ask(subject.machine, request).await?;
            next = chunk.next.filter(|_| !chunk.text.is_empty());
            diff += &chunk.text;
        }
        Ok(Diff { diff, truncated: next.is_some() })
    }
}
