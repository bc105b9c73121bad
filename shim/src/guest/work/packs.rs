//! This machine's end of a copy of commits.

use anyhow::{Context, Result};
use recado_core::ObjectId;
use recado_git::{Branch, PackRepository, Source};
use recado_ipc::requests::{Export, ExportWork, ListCommits, PackEnd, ReadPack, WritePack};

use super::{session_variables, variables};
use crate::guest::sessions::access;
use crate::guest::sessions::context::Guest;

/// Records the branch of a delegate that will work on another machine. The branch itself is made by
/// the first delivery, so a failed start leaves none.
pub async fn export(guest: &Guest, request: ExportWork) -> Result<Export> {
    let ExportWork { session, asker, source, branch, start } = request;
    let folder = source
        .canonicalize()
        .with_context(|| format!("cannot use the folder {}", source.display()))?;
    let source = Source::open(&guest.home, &folder, &session_variables(guest, asker, true)).await?;
    let planned =
        source.plan_branch(session, &branch, &start, &access::denied_to(guest, asker)).await?;
    let branch = Branch { exported_by: Some(asker), ..planned };
    branch.save(&guest.home)?;
    Ok(branch.export(source.leaves_behind(&start).await?))
}

async fn open(guest: &Guest, end: &PackEnd) -> Result<PackRepository> {
    let variables = match *end {
        PackEnd::Original(session) => variables(guest, &Branch::require(&guest.home, session)?),
        PackEnd::Copy(session, _) => session_variables(guest, session, true),
    };
    PackRepository::open(&guest.home, end, &variables).await
}

pub async fn list_commits(guest: &Guest, ListCommits(end): ListCommits) -> Result<Vec<ObjectId>> {
    open(guest, &end).await?.known_commits().await
}

pub async fn write(
    guest: &Guest,
    WritePack { pack, from, commit, known }: WritePack,
) -> Result<u64> {
    let file = guest.home.pack(pack);
    let written = open(guest, &from).await?.write_pack(&file, commit, &known).await;
    written.inspect_err(|_| _ = recado_transfer::remove(&file))
}

pub async fn read(guest: &Guest, ReadPack { pack, to, commit }: ReadPack) -> Result<()> {
    let file = guest.home.pack(pack);
    let read = async { open(guest, &to).await?.read_pack(&file, commit).await }.await;
    recado_transfer::remove(&file);
    read
}
