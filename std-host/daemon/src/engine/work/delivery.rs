//! Commits a delivery from a worktree, and adds what its branch would change, before it is screened.

use recado_api::DeliveredChanges;
use recado_core::limits::SCREENED_FOLDER_BYTES;
use recado_core::{Code, Envelope, Exchange, MessageState, ObjectId, Work};
use recado_ipc::requests::{Changes, CommitWork, Committed};
use recado_store::{Details, FileFindings, Result};
use recado_text::excerpt::{bounded, clip};
use recado_text::printable_line;
use recado_text::secrets::mask;
use recado_transfer::LeftOut;

use super::{Comparison, Subject};
use crate::engine::Engine;
use crate::engine::commands::split_store_error;
use crate::engine::tasks::{Task, TaskError, TaskResult};

/// The most bytes of one list of paths, or of the warning, in a delivery.
const PART_BYTES: usize = 400;

/// The most bytes that this module adds to a message in a result. Escaping may double a part.
pub const DELIVERY_BYTES: u32 = (4 * 2 * PART_BYTES + LeftOut::BYTES + 400) as u32;

/// The most characters of a summary that become a commit's subject.
const SUBJECT_CHARS: usize = 100;

/// A worktree's changes, now on its branch.
pub(super) struct Commit {
    pub head: ObjectId,
    pub left_out: Vec<String>,
    pub dirty: bool,
}

impl Engine<'_> {
    /// Starts on a delivery that the broker wants screened. [`start_screening`](Self::start_screening)
    /// follows.
    pub(in crate::engine) fn start_delivery(
        &mut self,
        envelope: Envelope,
        delegation: &Exchange,
    ) -> Result<()> {
        let Ok(subject) = split_store_error(self.subject(Work::from(delegation)))? else {
            return self.start_screening(&envelope);
        };
        let message = self.world.store.message(envelope.id)?;
        let first_line =
            message.text.trim().lines().next().map(|it| clip(&mask(it), SUBJECT_CHARS));
        let commit = message.details.commit.filter(|it| !it.trim().is_empty());
        let commit_message = commit.or(first_line).unwrap_or(subject.title.clone());

        let asker = delegation.asker;
        let is_wanted = move |engine: &Engine<'_>| {
            engine
                .broker
                .mailbox(asker)
                .any(|it| (it.id, it.state) == (envelope.id, MessageState::Screening))
        };
        self.spawn(is_wanted, async move |task: Task| {
            let (commit, warning) = match task
                .when_connected(|| task.commit(&subject, &commit_message))
                .await
            {
                Ok(commit) => (Some(commit), None),
                // The asker can still see the files, and the worker may have no way to mend the cause.
                Err(TaskError::Failed(it))
                    if subject.copy.is_none() && !it.is(Code::WrongState) =>
                {
                    (None, Some(it.message))
                }
                Err(error) => {
                    let code = if matches!(&error, TaskError::Failed(it) if it.is(Code::WrongState))
                    {
                        Code::WrongState
                    } else {
                        Code::Unavailable
                    };
                    let cause = task.cleared(error.into_failure().message).await;
                    return task
                        .step(move |engine| Ok(engine.fail_message(&envelope, code, &cause)?))
                        .await;
                }
            };
            let inspected =
                task.when_connected(|| task.inspect(&subject, Comparison::default())).await;
            let changes = inspected.ok().map(|(_, changes)| changes);
            let findings = task.screen_changes(&subject, changes.as_ref()).await;
            task.step(move |engine| {
                engine.world.store.update_details(envelope.id, |it| {
                    it.in_diff = findings;
                    describe(it, &subject, commit, changes, warning)
                })?;
                engine.start_screening(&envelope)?;
                Ok(engine.look_for_conflicts(Some(subject.work.author))?)
            })
            .await
        });
        Ok(())
    }
}

impl Task {
    /// Screens the diff of a delivered branch. If that fails, the whole diff is unscreened.
    async fn screen_changes(&self, subject: &Subject, changes: Option<&Changes>) -> FileFindings {
        let screened = async {
            let range = changes?.range;
            let read = || self.read_diff(subject, range, &[], SCREENED_FOLDER_BYTES);
            let diff = self.when_connected(read).await.ok()?;
            self.screen_diff(subject.work.author.into(), diff).await.ok()
        };
        let unscreened = vec!["(the diff)".to_owned()];
        screened.await.unwrap_or(FileFindings { unscreened, ..FileFindings::default() })
    }

    /// Commits the author's uncommitted changes, and brings its branch to the repository's machine.
    /// A failure that is the author's to mend has the code `wrong_state`.
    pub(super) async fn commit(&self, subject: &Subject, message: &str) -> TaskResult<Commit> {
        let request = CommitWork { session: subject.work.author, message: message.to_owned() };
        let commit = match self.ask(subject.author_machine(), request).await? {
            Committed::Done { head, left_out, dirty } => Commit { head, left_out, dirty },
            Committed::Refused(cause) => {
                return Err(TaskError::new(Code::WrongState, clip(&cause, 1000)));
            }
        };
        if let Some([original, copy]) = subject.pack_ends() {
            self.copy_commits(commit.head, [copy, original]).await?;
        }
        let (author, left_out) = (subject.work.author, abridged(commit.left_out.clone()));
        self.step(move |engine| {
            Ok(engine
                .world
                .store
                .update_session_details(author, |it| it.work.left_out = left_out)?)
        })
        .await?;
        Ok(commit)
    }
}

/// Replaces what the worker's guest said of its checkout with what was committed.
fn describe(
    details: &mut Details,
    subject: &Subject,
    commit: Option<Commit>,
    changes: Option<Changes>,
    warning: Option<String>,
) {
    let content = &mut details.content;
    if let Some(Changes { base, changed, conflicts, out_of_scope, protected, .. }) = changes {
        let [conflicts, out_of_scope, protected] =
            [conflicts, out_of_scope, protected].map(abridged);
        content.changes = DeliveredChanges {
            base: Some(base),
            changed: Some(changed),
            conflicts,
            out_of_scope,
            protected,
            warning: None,
        };
    }
    content.changes.warning = warning.map(|cause| {
        let cause = printable_line(&mask(&cause)).into_owned();
        format!("Recado could not commit the worktree's changes: {}", bounded(&cause, PART_BYTES))
    });
    if let Some(Commit { head, left_out, dirty }) = commit {
        (content.branch, content.head, content.dirty) =
            (Some(subject.branch.clone()), Some(head.to_string()), Some(dirty));
        details.not_committed = LeftOut::default();
        left_out.iter().for_each(|path| details.not_committed.add(path.as_bytes()));
        details.set_left_out(&LeftOut::default());
    }
}

/// The first few paths, followed by a count of the others.
fn abridged(paths: Vec<String>) -> Vec<String> {
    let (count, mut bytes) = (paths.len(), 0);
    let shown =
        paths.iter().map(|path| printable_line(&mask(path)).into_owned()).take_while(|path| {
            bytes += path.len() + 3;
            bytes <= PART_BYTES
        });
    let mut shown: Vec<_> = shown.collect();
    if shown.len() < count {
        shown.push(format!("({} more)", count - shown.len()));
    }
    shown
}
