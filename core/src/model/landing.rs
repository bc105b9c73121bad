//! The stored record of a landing, which is one exact commit on its way into one branch.

use serde::{Deserialize, Serialize};

use super::{
    CallId, Digest, ExchangeId, LandingId, MachineId, ObjectId, Party, SessionId, Time, string_enum,
};

string_enum! {
    /// The state of a landing.
    pub enum LandingStatus {
        /// The landing waits for the operator. It does not expire.
        Held = "held",
        /// An earlier landing into the same branch has yet to finish.
        Queued = "queued",
        /// The commit is being merged with the target and checked, or the target is being moved.
        Checking = "checking",
        /// Something that only the operator can clear is in the way.
        Blocked = "blocked",
        /// The target has moved to the commit that was checked.
        Landed = "landed",
        /// The commit conflicts with the target.
        Conflict = "conflict",
        /// A check failed, or git did.
        Failed = "failed",
        /// The operator said no.
        Denied = "denied",
        /// The commit is no longer the one to land.
        Stale = "stale",
    }
}

impl LandingStatus {
    /// Whether the landing is over.
    pub fn is_final(self) -> bool {
        self >= Self::Landed
    }

    /// Whether the landing goes on only after the operator has acted.
    pub fn needs_operator(self) -> bool {
        matches!(self, Self::Held | Self::Blocked)
    }

    /// Whether the landing is the one whose turn it is in its target's queue.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Checking | Self::Blocked)
    }
}

string_enum! {
    /// Why the rules gave a landing its status. What git or a check found is the world's to store.
    pub enum LandingReason {
        /// Held, because the change adds a secret.
        Secret = "secret",
        /// Held, because the change touches a protected path.
        Protected = "protected",
        /// Held, because the change leaves its delegation's scope.
        OutOfScope = "out_of_scope",
        /// Held, because the `landing` setting is `ask`.
        Ask = "ask",
        /// Held, because the session that asked may only read.
        ReadOnly = "read_only",
        /// Held, because the repository is on the host's own machine, and the session is not.
        OntoLocal = "onto_local",
        /// Held, because the session has exceeded its hop limit.
        PingPong = "ping_pong",
        /// Stale, because the branch has another commit now.
        BranchMoved = "branch_moved",
        /// Stale, because a newer landing of the same branch took its place.
        Replaced = "replaced",
        /// Stale, because its delegation was rejected or cancelled.
        Withdrawn = "withdrawn",
        /// Failed, because the target moved during every attempt to check it.
        TargetKeptMoving = "target_kept_moving",
        /// Failed, because the repository's machine was removed from the settings.
        MachineRemoved = "machine_removed",
    }
}

string_enum! {
    /// The `landing` setting: whether an agent's `merge` needs the operator's approval.
    #[derive(Default)]
    pub enum LandingMode {
        /// It always does.
        #[default]
        Ask = "ask",
        /// It does only for a change that is protected or out of scope.
        Auto = "auto",
    }
}

/// Whose branch a call to `review` or `merge` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    /// The session that the branch was made for.
    pub author: SessionId,
    /// The author's delegation, open or finished. A session that the operator started has none.
    pub exchange: Option<ExchangeId>,
    /// The asker of that delegation.
    pub asker: Option<SessionId>,
}

/// A merge result that has passed its checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checked {
    /// The target's tip when it was merged. The target moves only if it is still there.
    pub onto: ObjectId,
    /// The commit that was checked, to which the target moves.
    pub commit: ObjectId,
}

/// One exact commit on its way into one branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Landing {
    /// The landing's id.
    pub id: LandingId,
    /// Whose commit it is.
    pub work: Work,
    /// Who asked for the landing.
    pub requester: Party,
    /// The call that asked for it.
    pub call: CallId,
    /// The repository's machine.
    pub machine: MachineId,
    /// A hash of the repository and the target branch. Each target has one queue.
    pub target: Digest,
    /// The commit to land. An approval covers this commit and no other.
    pub head: ObjectId,
    /// A hash of how the commit is to be merged.
    pub options: Digest,
    /// Whether the project's checks run.
    pub runs_checks: bool,
    /// The landing's state.
    pub status: LandingStatus,
    /// Why it has that state, if the rules decided so.
    pub reason: Option<LandingReason>,
    /// When it entered that state.
    pub since: Time,
    /// Its place in the queue, where the lowest goes first. It is assigned on approval.
    pub turn: u32,
    /// How often the target has moved while the landing was being checked.
    pub retries: u8,
    /// The merge result, once that has passed.
    pub checked: Option<Checked>,
}

impl Landing {
    /// The step that the repository's machine carries out in the landing's current state, if any.
    pub fn step(&self) -> Option<LandingStep> {
        match (self.status, self.checked) {
            (LandingStatus::Checking, None) => Some(LandingStep::Check),
            (LandingStatus::Checking, Some(_)) => Some(LandingStep::Advance),
            (LandingStatus::Blocked, _) => Some(LandingStep::Probe),
            _ => None,
        }
    }

    /// Whether the target may have moved already, so that it is too late to stop the landing.
    pub fn is_advancing(&self) -> bool {
        self.step() == Some(LandingStep::Advance)
    }
}

/// A part of a landing that the repository's machine carries out. Each is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LandingStep {
    /// Merge the commit with the target's tip, and run the checks. The target is not touched.
    Check,
    /// Move the target to the commit that was checked. No other step does.
    Advance,
    /// See whether a blocked landing can go on, and change nothing.
    Probe,
}

/// How a [`LandingStep`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepOutcome {
    /// The merge is clean, and the checks have passed.
    Passed(Checked),
    /// The commit conflicts with the target.
    Conflict,
    /// A check has failed.
    CheckFailed,
    /// The author's branch is no longer at the landing's commit.
    BranchMoved,
    /// The target is no longer where it was when the commit was checked.
    TargetMoved,
    /// Something is in the way.
    Blocked,
    /// Nothing is in the way any more.
    Clear,
    /// The target has the commit that was checked.
    Landed {
        /// Whether the author's branch has nothing newer.
        is_latest: bool,
    },
    /// The step could not be carried out, through no fault of the author's. The target is untouched.
    Error,
}

/// A request for a landing, with what its repository and its project's settings showed.
#[derive(Clone, Copy, Debug)]
pub struct Proposal {
    /// See [`Landing::work`].
    pub work: Work,
    /// See [`Landing::requester`].
    pub requester: Party,
    /// See [`Landing::call`].
    pub call: CallId,
    /// See [`Landing::machine`].
    pub machine: MachineId,
    /// See [`Landing::target`].
    pub target: Digest,
    /// See [`Landing::head`].
    pub head: ObjectId,
    /// See [`Landing::options`].
    pub options: Digest,
    /// The project's `landing` setting.
    pub mode: LandingMode,
    /// Whether the change adds a secret.
    pub secret: bool,
    /// Whether the change touches a protected path.
    pub protected: bool,
    /// Whether the change leaves its delegation's scope.
    pub out_of_scope: bool,
    /// Whether the target is the branch of the requester's own worktree.
    pub into_own_branch: bool,
}

string_enum! {
    /// Why no worktree can be made from a folder.
    #[derive(Deserialize, minicbor::Encode, minicbor::Decode)]
    #[cbor(flat)]
    pub enum NoWorktree {
        /// git is not installed.
        #[n(0)]
        NoGit = "git is not installed",
        /// The folder is in no repository.
        #[n(1)]
        NoRepository = "the folder is in no git repository",
        /// The repository has no commit.
        #[n(2)]
        NoCommit = "its repository has no commit yet",
        /// The folder lies in a repository that has none of its files.
        #[n(3)]
        Untracked = "the repository around the folder ignores it, or has none of its files",
    }
}
