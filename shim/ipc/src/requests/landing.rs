//! Requests that carry out the steps of a landing. Each is safe to repeat.

use std::time::Duration;

use recado_core::{Checked, LandingId, ObjectId, SessionId};
use serde::{Deserialize, Serialize};

/// What a landing merges, and into what.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LandingSubject {
    /// The session whose branch lands.
    pub author: SessionId,
    /// The commit that was approved.
    pub head: ObjectId,
    /// The target branch.
    pub into: String,
}

/// Asks for a commit to be merged with its target's tip, and for the result to be checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckLanding {
    /// The landing.
    pub landing: LandingId,
    /// What it merges.
    pub subject: LandingSubject,
    /// How it merges.
    pub style: MergeStyle,
    /// The message of any new commit.
    pub message: String,
    /// The commands that have to pass.
    pub checks: Checks,
}

/// How a branch's commits go into its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeStyle {
    /// By a fast-forward if that is possible, and otherwise by a merge commit.
    FastForward,
    /// By a merge commit.
    Merge,
    /// As one new commit.
    Squash,
}

/// A project's checks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checks {
    /// The project's `worktree_setup`, which runs first.
    pub setup: Vec<String>,
    /// The checks, in order. With none, no checkout is made and `setup` does not run.
    pub commands: Vec<Vec<String>>,
    /// How long all of them may take together.
    pub timeout: Duration,
}

/// The result of a [`CheckLanding`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    /// The merge is clean, and every check has passed.
    Passed(Checked),
    /// The commit conflicts with the target in these files.
    Conflict {
        /// The target's tip.
        target: ObjectId,
        /// The files.
        files: Vec<String>,
    },
    /// The commit has conflict markers in these files.
    Markers(Vec<String>),
    /// A check has failed.
    Failed {
        /// Which one, and how.
        cause: String,
        /// The end of the output.
        output: String,
    },
    /// The author's branch is no longer at the commit.
    BranchMoved,
}

/// Asks for the end of what a landing's checks have printed so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadCheckOutput(pub LandingId);

/// Asks for a landing's checks to be stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StopChecks(pub LandingId);

/// Asks for a target to be moved to the commit that was checked, and for its checkout to follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdvanceTarget {
    /// What the landing merges.
    pub subject: LandingSubject,
    /// Where the target has to be, and where it goes.
    pub checked: Checked,
    /// Whether only to look if anything is in the way.
    pub dry_run: bool,
}

/// The result of an [`AdvanceTarget`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdvanceResult {
    /// The target has the commit.
    Landed {
        /// Whether the author's branch has nothing newer.
        is_latest: bool,
    },
    /// The target is somewhere else now.
    TargetMoved,
    /// This is in the way.
    Blocked(String),
    /// In a dry run: nothing is in the way.
    Clear,
    /// In a dry run: the author's branch is no longer at the landing's commit.
    BranchMoved,
}

/// Asks for a target's commit to be merged into its author's worktree, with the conflicts left in
/// the files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergeTarget {
    /// The author.
    pub session: SessionId,
    /// The target's tip.
    pub target: ObjectId,
}
