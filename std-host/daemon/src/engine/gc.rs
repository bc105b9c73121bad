//! The operator's `gc`: each machine's cleanup a page at a time, and then pruning.

use std::time::Duration;

use recado_api::{
    CleanedFolder, CleanupPage, Failure, GcReport, MachineRow, Pruned, Request, SkippedMachine,
    request,
};
use recado_core::{Code, Connection};
use tokio::time::timeout;

use super::Handle;

/// How long a guest may take over one page.
const PAGE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

impl Handle {
    pub(super) async fn collect_garbage(&self, dry_run: bool) -> Result<GcReport, Failure> {
        let (mut folders, mut skipped) = (Vec::new(), Vec::new());
        for machine in
            self.call(request::ListMachines).await?.iter().filter_map(MachineRow::machine)
        {
            let cleaned = match machine.state {
                Connection::Connected => {
                    self.clean_machine(&machine.name, dry_run, &mut folders).await
                }
                _ => Err(Failure::new(Code::Unavailable, "it is not connected")),
            };
            if let Err(Failure { message, .. }) = cleaned {
                skipped.push(SkippedMachine { machine: machine.name.clone(), reason: message });
            }
        }
        // Pruning comes last, because on a full disk it needs the space that the folders took.
        let pruned = if dry_run { self.count_prunable().await } else { self.prune().await };
        let (removed, kept) = folders.into_iter().partition(|folder| folder.reason.is_none());
        let prune_error = pruned.as_ref().err().map(|failure| failure.message.clone());
        Ok(GcReport { removed, kept, skipped, pruned: pruned.ok(), dry_run, prune_error })
    }

    /// Cleans up a machine's delegates and inbox. After a failure, `folders` has what was done so far.
    async fn clean_machine(
        &self,
        name: &str,
        dry_run: bool,
        folders: &mut Vec<CleanedFolder>,
    ) -> Result<(), Failure> {
        let machine = || name.to_owned();
        self.collect_pages(folders, |before| request::CleanDelegates {
            machine: machine(),
            before,
            dry_run,
        })
        .await?;
        self.collect_pages(folders, |after| request::CleanInbox {
            machine: machine(),
            after,
            dry_run,
        })
        .await
    }

    async fn collect_pages<Id, R: Request<Response = CleanupPage<Id>>>(
        &self,
        folders: &mut Vec<CleanedFolder>,
        request: impl Fn(Option<Id>) -> R,
    ) -> Result<(), Failure> {
        let timed_out = |_| Failure::new(Code::OutcomeUnknown, "its guest did not answer in time");
        let mut cursor = None;
        loop {
            let page =
                timeout(PAGE_TIMEOUT, self.call(request(cursor))).await.map_err(timed_out)??;
            folders.extend(page.folders);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    async fn count_prunable(&self) -> Result<Pruned, Failure> {
        let (mut total, mut after) = (Pruned::default(), None);
        loop {
            let page = self.call(request::CheckPrune { after }).await?;
            total += page.counts;
            after = page.next;
            if after.is_none() {
                return Ok(total);
            }
        }
    }
}
