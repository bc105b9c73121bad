//! Copies a commit, and as much of its history as is missing, from one machine to another.

use recado_api::Failure;
use recado_core::{MachineId, ObjectId};
use recado_ipc::requests::{ListCommits, PackEnd, ReadPack, WritePack};

use super::Subject;
use crate::engine::tasks::{Task, TaskError, TaskResult};

/// The most commits that a receiver may say that it has.
const MAX_KNOWN: usize = 256;

impl Subject {
    /// The original repository and the author's copy, if the author works on another machine.
    pub(super) fn pack_ends(&self) -> Option<[(MachineId, PackEnd); 2]> {
        let ((machine, export), author) = (self.copy.clone()?, self.work.author);
        Some([
            (self.machine, PackEnd::Original(author)),
            (machine, PackEnd::Copy(author, export.into())),
        ])
    }
}

impl Task {
    /// Copies from the first of the two ends to the second.
    pub(super) async fn copy_commits(
        &self,
        commit: ObjectId,
        [(sender, from), (receiver, to)]: [(MachineId, PackEnd); 2],
    ) -> TaskResult<()> {
        let mut known = self.ask(receiver, ListCommits(to.clone())).await?;
        known.truncate(MAX_KNOWN);
        let pack = fastrand::u64(..);
        let bytes = self.ask(sender, WritePack { pack, from, commit, known }).await?;
        let (source, target) = (self.link(sender).await?, self.link(receiver).await?);
        tracing::info!(
            "copying a pack of {bytes} bytes from {} to {}",
            source.machine(),
            target.machine()
        );
        self.transfers.clone().copy_pack(source, target, pack, bytes).await.map_err(|error| {
            let failure = Failure::new(error.code, &error.cause);
            if error.is_loss() {
                TaskError::Disconnected(failure)
            } else {
                TaskError::Failed(failure)
            }
        })?;
        self.ask(receiver, ReadPack { pack, to, commit }).await
    }
}
