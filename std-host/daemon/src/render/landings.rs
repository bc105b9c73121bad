//! Landings: as the operator lists them, as a tool's result, and in the notes about them.

use recado_core::{Landing, LandingId, LandingReason, LandingStatus, Return, Status};
use recado_store::{Finding, LandingDetails, Result, Store, StoredLanding, WITHHELD};
use recado_text::excerpt::clip;
use recado_text::secrets::mask;
use recado_text::{ansi, printable, printable_line};
use rusqlite::OptionalExtension;
use serde_json::{Value, json};

use super::{Renderer, refusals, without_nulls};

/// How many paths a sentence names.
pub const LISTED_PATHS: usize = 10;

/// How much of a failed check's output its author gets.
const OUTPUT_LINES: usize = 60;
const OUTPUT_LINE_CHARS: usize = 200;

/// Names the first few of these paths, for a sentence.
pub fn list_paths(paths: &[String]) -> String {
    let named: Vec<_> =
        paths.iter().take(LISTED_PATHS).map(|it| clip(&printable_line(&mask(it)), 150)).collect();
    match paths.len() - named.len() {
        _ if named.is_empty() => "how folders were renamed".into(),
        0 => named.join(", "),
        more => format!("{}, and {more} more", named.join(", ")),
    }
}

fn describe_reason(reason: LandingReason) -> &'static str {
    match reason {
        LandingReason::Secret => "it adds a secret",
        LandingReason::Protected => "it changes protected paths",
        LandingReason::OutOfScope => "it changes paths outside its scope",
        LandingReason::Ask => "an agent asked for it",
        LandingReason::ReadOnly => "the agent that asked for it may only read",
        LandingReason::OntoLocal => "the agent that asked for it is on another machine",
        LandingReason::PingPong => {
            "much has happened with no person in between, so this may be a loop"
        }
        LandingReason::BranchMoved => "its branch has moved on to another commit",
        LandingReason::Replaced => "a newer landing of its branch has replaced it",
        LandingReason::Withdrawn => "its delegation was rejected or cancelled",
        LandingReason::TargetKeptMoving => "its target moved during every run of the checks",
        LandingReason::MachineRemoved => "its repository's machine was removed from the settings",
    }
}

/// Why a landing has its status, as a clause. An agent is shown only what has passed screening.
pub fn landing_reason(
    landing: &Landing,
    details: &LandingDetails,
    for_agent: bool,
) -> Option<String> {
    let has_finding = matches!(
        landing.status,
        LandingStatus::Blocked | LandingStatus::Conflict | LandingStatus::Failed
    );
    let shown = |it: &Finding| {
        if for_agent && !it.is_cleared {
            WITHHELD.into()
        } else {
            printable_line(&it.cause.replace('\n', "; ")).into()
        }
    };
    landing.reason.map(|it| describe_reason(it).into()).or(details
        .finding
        .as_ref()
        .filter(|_| has_finding)
        .map(shown))
}

/// The note to the session that asked for a landing, or could have.
pub fn outcome_note(store: &Store, landing: &Landing, returned: Option<Return>) -> Result<String> {
    let (details, author) = (store.landing(landing.id)?.details, store.label(landing.work.author)?);
    let (into, why) =
        (&details.into, landing_reason(landing, &details, true).unwrap_or("git failed".into()));
    let outcome = match landing.status {
        LandingStatus::Landed => {
            let delegation = landing.work.exchange.map(|id| store.exchange(id).optional()).transpose()?.flatten();
            let verdict = match delegation.map(|it| it.phase) {
                Some(Status::Accepted) => " The delegation is accepted.",
                Some(phase) if !phase.is_final() => " The delegation stays open, since its worker has more to deliver.",
                _ => "",
            };
            format!("has landed, and {into} is at {:.12}.{verdict}", landing.checked.map_or(landing.head, |it| it.commit))
        }
        LandingStatus::Blocked => format!("is blocked: {why}. It goes on by itself once that is cleared."),
        LandingStatus::Denied => "was denied by the operator. Do not ask for the same commit again, unless your user says so.".into(),
        LandingStatus::Stale => format!("is stale: {why}. Nothing has landed; call merge again if you still want it."),
        _ => format!("did not land: {why}. {into} is untouched."),
    };
    let next = match returned {
        Some(Return::InDelegation) => {
            format!(" {author} is mending that. Call merge again after its next delivery.")
        }
        Some(Return::Alone) => {
            format!(" {author} is mending that, and will ask for the next landing itself.")
        }
        Some(Return::Impossible(refusal)) => format!(
            " {author} could not be brought back: {}.",
            refusals::describe_refusal(store, refusal)?
        ),
        None => String::new(),
    };
    Ok(format!("Landing {} of {author}'s work into {into} {outcome}{next}", landing.id))
}

/// The note to the author of a landing that has a conflict or a failed check.
pub fn returned_note(store: &Store, landing: &Landing, returned: Return) -> Result<String> {
    let details = store.landing(landing.id)?.details;
    let (into, why) = (&details.into, landing_reason(landing, &details, true).unwrap_or_default());
    let Finding { output, is_in_worktree, .. } = details.finding.clone().unwrap_or_default();
    let hand_in = if returned == Return::InDelegation { "deliver" } else { "merge" };
    let advice = match landing.status {
        LandingStatus::Conflict if is_in_worktree => format!(
            "Your worktree has both sides: yours above each ======= line, and that of {into} below it. Edit those \
             files so that they keep what both sides meant and have no conflict markers, then call {hand_in}, which \
             commits the merge. You need no git command. A listed file with no markers is binary, or was deleted on \
             one side: keep, replace or delete it."
        ),
        LandingStatus::Conflict => {
            format!("Merge {into} yourself if you can, and call {hand_in} in any case.")
        }
        _ => {
            let lines: Vec<_> = output
                .lines()
                .rev()
                .take(OUTPUT_LINES)
                .map(|it| clip(&printable(&ansi::strip(it)), OUTPUT_LINE_CHARS))
                .collect();
            let quoted: String = lines.iter().rev().map(|line| format!("\n> {line}")).collect();
            format!(
                "It ran on your work merged with {into}, which may have commits that your worktree lacks. Mend the \
                 cause, then call {hand_in}. Its output ended:{quoted}"
            )
        }
    };
    Ok(format!("Your work did not land in {into}: {why}. {advice}"))
}

impl Renderer<'_> {
    /// A landing as the operator sees it.
    pub fn landing(
        &self,
        StoredLanding { landing, details, cleanup }: &StoredLanding,
    ) -> Result<recado_api::Landing> {
        Ok(recado_api::Landing {
            landing_id: landing.id.to_string(),
            delegation_id: landing.work.exchange.map(|id| id.to_string()),
            session_id: landing.work.author.to_string(),
            branch: details.branch.clone(),
            into: details.into.clone(),
            head: landing.head,
            status: landing.status,
            reason: landing_reason(landing, details, false),
            requested_by: self.store.label(landing.requester)?,
            squash: details.squash,
            message: details.message.clone(),
            left_out: details.left_out.clone(),
            commit: landing
                .checked
                .filter(|_| landing.status == LandingStatus::Landed)
                .map(|it| it.commit),
            cleanup: cleanup.clone(),
            since: landing.since.0,
        })
    }

    /// The result of `merge`.
    pub fn merge_result(&self, id: LandingId) -> Result<Value> {
        let StoredLanding { landing, details, .. } = self.store.landing(id)?;
        let next = match landing.status {
            LandingStatus::Held => Some(format!(
                "It waits for the operator, who approves it in the console or with `recado approve {id}`. A note will give the outcome."
            )),
            status => (!status.is_final()).then(|| "A note will give the outcome.".into()),
        };
        Ok(without_nulls(json!({
            "landing_id": id.to_string(),
            "status": landing.status.as_str(),
            "into": details.into,
            "head": landing.head,
            "reason": landing_reason(&landing, &details, true),
            "next": next,
        })))
    }
}
