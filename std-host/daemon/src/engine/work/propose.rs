//! Gathers the facts about a branch that the broker needs in order to decide on its landing.

use recado_core::{CallId, Code, Digest, Input, LandingId, ObjectId, Party, Proposal, Work};
use recado_ipc::requests::{Changes, ReadProject};
use recado_store::LandingDetails;
use recado_text::secrets::mask;

use super::{Comparison, Subject};
use crate::engine::tasks::{Task, TaskError, TaskResult};

/// The arguments of a `merge`, from a session or from the operator.
pub(super) struct MergeRequest {
    pub requester: Party,
    pub call: CallId,
    pub into: Option<String>,
    pub squash: bool,
    pub message: Option<String>,
    /// The tree that the requester has reviewed, if nothing else may land.
    pub reviewed: Option<ObjectId>,
    /// The commit of the landing that the requester has named, if any. Nothing else may land.
    pub head: Option<ObjectId>,
}

impl Task {
    /// Asks for a landing, and returns its id.
    pub(super) async fn propose(
        &self,
        subject: Subject,
        request: MergeRequest,
    ) -> TaskResult<LandingId> {
        let MergeRequest { requester, call, into: named, squash, message, reviewed, head } =
            request;
        let named = named.map(|it| it.trim().trim_start_matches("refs/heads/").to_owned());
        let message = message.map(|it| mask(it.trim()).into_owned()).filter(|it| !it.is_empty());
        // The operator's merge of a waiting landing is for that commit, whatever was edited since.
        if subject.has_no_deliveries()
            && head.is_none()
            && (subject.landing.is_none() || requester != Party::Operator)
        {
            self.commit(&subject, message.as_deref().unwrap_or(&subject.title)).await?;
        }
        let (settings, changes) =
            self.inspect(&subject, Comparison { into: named.clone(), since: None }).await?;
        if let Some(problem) = settings.problem {
            return Err(TaskError::new(
                Code::Invalid,
                format!("the project's settings have to be corrected first: {problem}"),
            ));
        }
        if head.is_some_and(|head| head != changes.head) {
            let cause = "the branch has moved on from that landing's commit, so nothing lands; review it again, and merge its delegation or its session";
            return Err(TaskError::new(Code::WrongState, cause));
        }
        let into = check_target(&subject, &changes, named.as_deref(), reviewed)?;
        if !self.is_cleared(&into).await {
            return Err(TaskError::new(
                Code::Withheld,
                "screening withheld the name of the target branch; rename it",
            ));
        }
        let own = self.own_branch(requester, &subject, &into, &changes).await?;
        if let Some(own) = &own {
            // Its uncommitted changes could block the landing, and it may be unable to commit them.
            self.commit(own, &format!("Save the work so far, before merging {}", subject.branch))
                .await?;
        }

        let proposal = Proposal {
            work: subject.work,
            requester,
            call,
            machine: subject.machine,
            target: Digest::of([&*changes.repository.to_string_lossy(), &into]),
            head: changes.head,
            options: Digest::of([
                if squash { "squash" } else { "merge" },
                message.as_deref().unwrap_or_default(),
            ]),
            mode: settings.landing,
            secret: !changes.secrets.is_empty(),
            protected: !changes.protected.is_empty(),
            out_of_scope: !changes.out_of_scope.is_empty(),
            into_own_branch: own.is_some(),
        };
        self.step(move |engine| {
            let left_out = engine.world.store.session_details(subject.work.author)?.work.left_out;
            engine.world.landing_details = LandingDetails {
                branch: subject.branch,
                into,
                squash,
                message,
                left_out,
                finding: None,
            };
            engine.try_input(Input::Merge(proposal))?;
            let latest = engine.world.store.latest_landing(proposal.work.author, false)?;
            Ok(latest.ok_or(recado_store::Error::QueryReturnedNoRows)?.landing.id)
        })
        .await
    }

    /// The requester's own branch, if it is a delegate and that is the target.
    async fn own_branch(
        &self,
        requester: Party,
        subject: &Subject,
        into: &str,
        changes: &Changes,
    ) -> TaskResult<Option<Subject>> {
        let Party::Session(id) = requester else { return Ok(None) };
        let own = self.step(move |engine| {
            let is_delegate = engine.broker.session(id).is_some_and(|it| it.parent.is_some());
            Ok(is_delegate.then(|| engine.subject(Work::alone(id)).ok()).flatten())
        });
        // Only the repository's own guest is believed about whose branch it is.
        let Some(own) =
            own.await?.filter(|it| it.branch == into && it.author_machine() == subject.machine)
        else {
            return Ok(None);
        };
        let project = self.ask(subject.machine, ReadProject::Work(id)).await?;
        Ok((project.folders.last() == Some(&changes.repository)).then_some(own))
    }
}

/// Returns the target, if there is something to land in it.
fn check_target(
    subject: &Subject,
    changes: &Changes,
    named: Option<&str>,
    reviewed: Option<ObjectId>,
) -> TaskResult<String> {
    let refuse = |code, message: String| Err(TaskError::new(code, message));
    match (&changes.into, named) {
        (None, Some(named)) => refuse(Code::NotFound, format!("the repository has no branch called {named:?}; name a local branch")),
        (None, None) => refuse(Code::Invalid, "the work started from no branch, or that branch is gone; name the branch to merge into".into()),
        (Some(into), _) if *into == subject.branch => refuse(Code::Invalid, "a branch cannot be merged into itself".into()),
        _ if reviewed.is_some_and(|tree| tree != changes.tree) => {
            refuse(Code::WrongState, "the work has changed since you looked at it, so nothing lands; review it again".into())
        }
        (Some(into), _) if changes.ahead == 0 => {
            refuse(Code::WrongState, format!("there is nothing to land: {into} has all that {} has committed", subject.branch))
        }
        (Some(into), _) => Ok(into.clone()),
    }
}
