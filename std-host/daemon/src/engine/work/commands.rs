//! The operator's commands that review a branch, land it, or send it back.

use recado_api::{
    Diff, Failure, LIST_LIMIT, Landing, LandingProgress, ReviewedWork, Sent, request,
};
use recado_core::limits::{COMMIT_MESSAGE_BYTES, TEXT_BYTES};
use recado_core::{Call, CallId, Code, Files, Input, LandingStep, Party, Prefix, Refusal, Work};
use recado_ipc::requests::ReadCheckOutput;
use recado_store::StoredLanding;
use recado_text::secrets::mask;

use super::propose::MergeRequest;
use super::{Comparison, Subject};
use crate::engine::Engine;
use crate::engine::commands::CommandResult;
use crate::engine::responder::Responder;
use crate::engine::tasks::Task;

/// The most bytes of a diff in one response.
const MAX_DIFF_BYTES: usize = 16 << 20;

impl Engine<'_> {
    /// The latest landing, in any state, whose id begins with this text.
    pub(in crate::engine) fn find_landing(
        &self,
        id: &str,
    ) -> recado_store::Result<Option<StoredLanding>> {
        Prefix::parse(id).map_or(Ok(None), |prefix| self.world.store.find_landing(prefix))
    }

    /// Finds the branch that the operator means by the id of a delegation or a landing, or by a
    /// session's address.
    pub(super) fn subject_named(&mut self, name: &str) -> CommandResult<Subject> {
        let landing = self.find_landing(name)?;
        let work = match (self.broker.find_exchange(Party::Operator, name, self.world), landing) {
            (Ok(it), _) if it.request => {
                return self.or_refuse(None, Err(Refusal::NotDelegation(it.id)));
            }
            (Ok(it), _) => Work::from(&it),
            (Err(_), Some(it)) => it.landing.work,
            (Err(_), None) => {
                let author = self.resolve_or_explain(name, |id| {
                    format!(
                        "'{id}' is no delegation, landing or session; \
                         `recado delegations` and `recado landings` list them"
                    )
                })?;
                self.world
                    .store
                    .delegation_of(author)?
                    .as_ref()
                    .map_or(Work::alone(author), Work::from)
            }
        };
        self.subject(work)
    }

    pub(in crate::engine) fn review(
        &mut self,
        request: &request::Review,
        responder: Responder<ReviewedWork>,
    ) -> CommandResult<()> {
        let (subject, request::Review { looking, only_new, .. }) =
            (self.subject_named(&request.work)?, request.clone());
        let author = subject.work.author;
        let seen = self.world.store.session_details(author)?.work.seen;
        self.spawn_command(responder, async move |task: Task| {
            let (_, mut changes) = task.inspect(&subject, Comparison::default()).await?;
            let head = changes.head;
            let earlier = seen.into_iter().flatten().find(|&it| it != head);
            if only_new && earlier.is_some() {
                let (_, newer) =
                    task.inspect(&subject, Comparison { into: None, since: earlier }).await?;
                // The marks stay those of the whole change, since all of it would land.
                (changes.range, changes.files, changes.changed) =
                    (newer.range, newer.files, newer.changed);
            }
            task.step(move |engine| {
                if looking && !engine.world.store.is_full() {
                    engine.world.store.update_session_details(author, |it| {
                        it.work.seen = [Some(head), earlier]
                    })?;
                }
                let (range, tree) = (changes.range, changes.tree);
                let review = engine.describe_changes(&subject, changes)?;
                Ok(ReviewedWork {
                    review,
                    session_id: author.to_string(),
                    range,
                    tree,
                    has_earlier: earlier.is_some(),
                })
            })
            .await
        })
    }

    pub(in crate::engine) fn read_diff(
        &mut self,
        request: &request::ReadDiff,
        responder: Responder<Diff>,
    ) -> CommandResult<()> {
        let (subject, request::ReadDiff { range, paths, max_bytes, .. }) =
            (self.subject_named(&request.work)?, request.clone());
        self.spawn_command(responder, async move |task: Task| {
            task.read_diff(&subject, range, &paths, max_bytes.min(MAX_DIFF_BYTES)).await
        })
    }

    pub(in crate::engine) fn merge(
        &mut self,
        request: &request::Merge,
        responder: Responder<Landing>,
    ) -> CommandResult<()> {
        let subject = self.subject_named(&request.work)?;
        if request.message.as_ref().is_some_and(|it| it.len() > COMMIT_MESSAGE_BYTES) {
            return self.or_refuse(None, Err(Refusal::TooLong("message", COMMIT_MESSAGE_BYTES)));
        }
        let waiting = subject.landing.as_ref().map(|it| &it.details);
        let named = self.find_landing(&request.work)?.map(|it| it.landing);
        let request = MergeRequest {
            requester: Party::Operator,
            call: CallId { link: CallId::DIRECT, number: 0 },
            into: request.into.clone(),
            squash: request.squash || waiting.is_some_and(|it| it.squash),
            message: request.message.clone().or(waiting.and_then(|it| it.message.clone())),
            reviewed: request.reviewed,
            head: named.filter(|it| it.work == subject.work).map(|it| it.head),
        };
        self.spawn_command(responder, async move |task: Task| {
            let id = task.propose(subject, request).await?;
            task.step(move |engine| {
                Ok(engine.renderer().landing(&engine.world.store.landing(id)?)?)
            })
            .await
        })
    }

    pub(in crate::engine) fn list_landings(
        &mut self,
        _: &request::ListLandings,
    ) -> CommandResult<Vec<Landing>> {
        let stored = self.world.store.landings(LIST_LIMIT)?;
        Ok(stored.iter().map(|it| self.renderer().landing(it)).collect::<Result<_, _>>()?)
    }

    pub(in crate::engine) fn get_landing(
        &mut self,
        request: &request::GetLanding,
        responder: Responder<LandingProgress>,
    ) -> CommandResult<()> {
        let found = self.find_landing(&request.id)?;
        let stored = self.or_refuse(None, found.ok_or(Refusal::UnknownLanding))?;
        let landing = self.renderer().landing(&stored)?;
        self.spawn_command(responder, async move |task: Task| {
            let output = match stored.landing.step() {
                Some(LandingStep::Check) => {
                    task.ask(stored.landing.machine, ReadCheckOutput(stored.landing.id)).await.ok()
                }
                _ => stored.details.finding.map(|it| it.output),
            };
            Ok(LandingProgress { landing, output: mask(&output.unwrap_or_default()).into() })
        })
    }

    pub(in crate::engine) fn send_back(
        &mut self,
        request: &request::SendBack,
        responder: Responder<Sent>,
    ) -> CommandResult<()> {
        let (Subject { work, landing, landed, .. }, text) =
            (self.subject_named(&request.work)?, &*request.text);
        // These are checked first, so that nothing is denied or reopened for a text that cannot go.
        match text.len() {
            _ if text.trim().is_empty() => {
                return self.or_refuse(None, Err(Refusal::Empty("text")));
            }
            length if length > TEXT_BYTES => {
                return self.or_refuse(None, Err(Refusal::TooLong("text", TEXT_BYTES)));
            }
            _ if landed.is_some() && self.broker.session(work.author).is_none() => {
                return Err(Failure::new(
                    Code::WrongState,
                    "that work has landed, and its session is archived; start a new one",
                )
                .into());
            }
            _ => {}
        }
        if let Some(waiting) = landing {
            self.try_input(Input::DenyLanding(waiting.landing.id))?;
        }
        self.try_input(Input::BringBack(work))?;
        let (open, files) =
            (work.exchange.filter(|&id| self.broker.exchange(id).is_some()), Files::new());
        let [exchange, to] =
            [open.map(|id| id.to_string()).unwrap_or_default(), work.author.to_string()];
        let call = match open {
            Some(_) => Call::Steer { exchange: &exchange, text, files },
            None => {
                Call::SendMessage { to: &to, text, files, notify_when_idle: false, urgent: true }
            }
        };
        self.call_as_operator(call, responder.cast())
    }
}
