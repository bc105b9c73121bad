//! Sessions' branches: the result of `review`, and the console's list of them.

use std::collections::HashSet;

use recado_api::{Diff, Review, WorkRow};
use recado_core::limits::{FRAME_BYTES, MESSAGE_BYTES};
use recado_core::{Exchange, LandingStatus, Session, SessionId};
use recado_store::{FileFindings, Result, SessionDetails, StoredLanding};
use recado_text::excerpt::{bounded, clip};
use recado_text::secrets::mask;
use serde_json::{Value, json};

use super::lists::take_fitting;
use super::{Renderer, ToolResult, caution, json_len, merge};

/// The most bytes of a result that its list of files may take, and that each list of paths may.
const FILES_BYTES: usize = 12_000;
const PATHS_BYTES: usize = 2_000;

/// The result of `review`. A diff that does not fit in it goes to `file`.
pub fn review_result(
    mut review: Review,
    Diff { diff, truncated }: Diff,
    findings: &FileFindings,
    file: String,
) -> ToolResult {
    // The names that were left out are not in the diff, so they have not been screened with it. The
    // asker has them from the delivery.
    review.left_out.clear();
    if let Some(landing) = &mut review.landing {
        landing.left_out.clear();
        landing.message = landing.message.as_deref().map(|it| clip(it, 200));
    }
    let mut result = json!(review);
    merge(&mut result, caution::marks(None, &[findings]));
    let mut is_cut = review.changed.files > review.files.len() as u64;
    for (key, budget) in [
        ("files", FILES_BYTES),
        ("conflicts", PATHS_BYTES),
        ("out_of_scope", PATHS_BYTES),
        ("protected", PATHS_BYTES),
        ("secrets", PATHS_BYTES),
    ] {
        let items = result[key].as_array().cloned().unwrap_or_default();
        let (fitting, more) = take_fitting(items.into_iter().map(Ok), budget).unwrap_or_default();
        (result[key], is_cut) = (fitting.into(), is_cut || more);
    }
    if is_cut {
        result["more"] = true.into();
    }
    if json_len(&result) + json_len(&json!(diff)) <= MESSAGE_BYTES {
        result["diff"] = diff.into();
        return ToolResult { result, ..ToolResult::default() };
    }
    let text = bounded(&diff, FRAME_BYTES / 2);
    result["diff_file"] = file.as_str().into();
    if truncated || text.len() < diff.len() {
        result["truncated"] = true.into();
        result["next"] =
            "diff_file has only the beginning of the diff. Use `paths` to see the rest.".into();
    }
    ToolResult { result, overflow: vec![(file, text.to_owned())], ..ToolResult::default() }
}

/// Adds to the result of a close or a cancel how many of the delegate's commits have not landed.
pub fn add_unmerged(result: &mut Value, unmerged: u64, is_awaited: bool) {
    result["unmerged"] = unmerged.into();
    if unmerged > 0 && result["status"] == "accepted" && result["next"].is_null() {
        let waiting = if is_awaited { " Another delegation waits for that." } else { "" };
        let next =
            "Accepting lands nothing. Call merge to land its commits, unless you have already.";
        result["next"] = format!("{next}{waiting}").into();
    }
}

impl Renderer<'_> {
    /// The latest landing of a session's branch, unless the branch has moved on since that ended.
    pub(super) fn current_landing(
        &self,
        author: SessionId,
        details: &SessionDetails,
    ) -> Result<Option<StoredLanding>> {
        let latest = details
            .branch
            .as_ref()
            .map(|_| self.store.latest_landing(author, false))
            .transpose()?;
        let is_current = |it: &StoredLanding| {
            !it.landing.status.is_final()
                || details.work.head.is_none_or(|head| head == it.landing.head)
        };
        Ok(latest.flatten().filter(is_current))
    }

    /// The branches of the unfinished landings in the order of their queues, and then those of these
    /// delegations and sessions.
    pub(super) fn work_rows(
        &self,
        exchanges: &[&Exchange],
        sessions: &[&Session],
    ) -> Result<Vec<WorkRow>> {
        let mut landings: Vec<_> = self.broker.landings().collect();
        landings.sort_by_key(|it| (it.status == LandingStatus::Held, it.turn, it.id));
        let delegates =
            exchanges.iter().filter(|it| !it.request).map(|it| (it.phase.is_final(), it.worker));
        let own = sessions.iter().filter(|it| it.parent.is_none() && it.remote_id.is_none());
        let mut others: Vec<_> =
            delegates.chain(own.map(|it| (self.broker.session(it.id).is_none(), it.id))).collect();
        others.sort_by_key(|&(is_over, id)| (is_over, std::cmp::Reverse(id)));

        let (mut rows, mut listed) = (Vec::new(), HashSet::new());
        for author in
            landings.iter().map(|it| it.work.author).chain(others.into_iter().map(|(_, id)| id))
        {
            if listed.insert(author) {
                rows.extend(self.work_row(author)?);
            }
        }
        Ok(rows)
    }

    fn work_row(&self, author: SessionId) -> Result<Option<WorkRow>> {
        let details = self.store.session_details(author)?;
        let Some(branch) = details.branch.clone().filter(|_| !details.work.discarded) else {
            return Ok(None);
        };
        let delegation = self.store.delegation_of(author)?;
        Ok(Some(WorkRow {
            session_id: author.to_string(),
            name: self.store.label(author)?.trim_start_matches('@').to_owned(),
            title: mask(details.title.as_deref().unwrap_or(&branch)).into_owned(),
            branch,
            delegation_id: delegation.as_ref().map(|it| it.id.to_string()),
            status: delegation.map(|it| it.status()),
            head: details.work.head,
            changed: details.work.changed,
            landing: self
                .current_landing(author, &details)?
                .map(|it| self.landing(&it))
                .transpose()?,
        }))
    }
}
