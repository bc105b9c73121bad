//! The tool calls whose results need git: `review`, `merge`, and the ending of a delegation.

use std::sync::Arc;
use std::time::Duration;

use recado_api::Failure;
use recado_core::limits::{SEND_TIMEOUT, TEXT_BYTES};
use recado_core::wire::Caller;
use recado_core::{Call, CallId, Code, ExchangeId, Incoming, MachineId, Party, Work};
use recado_ipc::requests::CountUnmerged;
use recado_store::{Result, WITHHELD};
use recado_text::secrets::mask;

use super::propose::MergeRequest;
use super::{Comparison, Subject};
use crate::engine::Engine;
use crate::engine::commands::split_store_error;
use crate::engine::tasks::{Task, TaskResult, within};
use crate::render::{self, ToolResult};

/// How many calls of one session may have git at work at once.
const CALLS_PER_SESSION: usize = 8;

/// How long git may take over a call. The shim gives up a little later.
const CALL_TIMEOUT: Duration = Duration::from_millis(SEND_TIMEOUT.as_millis() * 3 / 2);

/// How long the result of a close or a cancel waits for its count of commits.
const COUNT_TIMEOUT: Duration = Duration::from_secs(5);

/// The machine that a call came from, its caller, and its id.
type Origin = (MachineId, Caller, CallId);

impl Engine<'_> {
    /// Starts on a `review` or a `merge` that the broker has allowed.
    pub(in crate::engine) fn start_work_call(
        &mut self,
        incoming: Incoming<'_>,
        work: Work,
    ) -> Result<()> {
        let Incoming { machine, caller, link, request, .. } = incoming;
        let (from, id) = (caller.on(machine), CallId { link, number: request.number });
        self.work.calls.retain(|_, running| Arc::strong_count(running) > 1);
        let running = self.work.calls.entry(from).or_default().clone();
        let too_many = format!(
            "{CALLS_PER_SESSION} of your reviews and merges are running; wait for one to return"
        );
        let subject = match split_store_error(self.subject(work))? {
            Ok(_) if Arc::strong_count(&running) > CALLS_PER_SESSION + 1 => {
                Err(Failure::new(Code::Limit, too_many))
            }
            subject => subject,
        };
        let subject = match subject {
            Ok(subject) => subject,
            Err(failure) => {
                self.answer_call(machine, caller, id, ToolResult::refusal(&failure));
                return Ok(());
            }
        };

        let (mut merge, mut paths) = (None, Vec::new());
        match request.call {
            Call::Merge { into, squash, message, .. } => {
                let [into, message] = [into, message].map(|it| it.map(String::from));
                merge = Some(MergeRequest {
                    requester: from,
                    call: id,
                    into,
                    squash,
                    message,
                    reviewed: None,
                    head: None,
                });
            }
            Call::Review { paths: ref given, .. } => {
                paths.extend(given.iter().copied().map(String::from))
            }
            _ => {}
        }
        let has_same_link = self.has_same_link(machine);
        self.spawn(has_same_link, async move |task: Task| {
            let result = async {
                match merge {
                    Some(merge) => task.merge_for_agent(subject, merge).await,
                    None => task.review_for_agent(subject, paths, machine, from).await,
                }
            };
            let tool_result = match within(CALL_TIMEOUT, result).await {
                Ok(tool_result) => tool_result,
                Err(error) => {
                    let failure = error.into_failure();
                    ToolResult::refusal(&Failure {
                        message: task.cleared(mask(&failure.message).into()).await,
                        ..failure
                    })
                }
            };
            drop(running);
            task.answer((machine, caller, id), tool_result).await
        });
        Ok(())
    }

    /// Answers a close or a cancel. For a delegation with a branch, the result first gets `unmerged`.
    pub(in crate::engine) fn answer_with_unmerged(
        &mut self,
        origin: Origin,
        exchange: ExchangeId,
        mut tool_result: ToolResult,
    ) -> Result<()> {
        let exchange = Some(self.world.store.exchange(exchange)?).filter(|it| !it.request);
        let is_awaited = exchange.iter().any(|it| self.broker.waiting_after(it).next().is_some());
        let subject =
            exchange.map(|it| split_store_error(self.subject(Work::from(&it)))).transpose()?;
        let Some(Ok(subject)) = subject else {
            self.answer_call(origin.0, origin.1, origin.2, tool_result);
            return Ok(());
        };
        self.spawn(
            |_| true,
            async move |task: Task| {
                let count =
                    task.ask(subject.machine, CountUnmerged { session: subject.work.author });
                if let Ok(unmerged) = within(COUNT_TIMEOUT, count).await {
                    render::add_unmerged(&mut tool_result.result, unmerged, is_awaited);
                }
                task.answer(origin, tool_result).await
            },
        );
        Ok(())
    }
}

impl Task {
    async fn answer(
        &self,
        (machine, caller, id): Origin,
        tool_result: ToolResult,
    ) -> TaskResult<()> {
        self.step(move |engine| {
            engine.answer_call(machine, caller, id, tool_result);
            Ok(())
        })
        .await
    }

    async fn merge_for_agent(
        &self,
        subject: Subject,
        request: MergeRequest,
    ) -> TaskResult<ToolResult> {
        let landing = self.propose(subject, request).await?;
        let result = self.step(move |engine| Ok(engine.renderer().merge_result(landing)?)).await?;
        Ok(ToolResult { result, ..ToolResult::default() })
    }

    async fn review_for_agent(
        &self,
        subject: Subject,
        paths: Vec<String>,
        machine: MachineId,
        caller: Party,
    ) -> TaskResult<ToolResult> {
        let (_, changes) = self.inspect(&subject, Comparison::default()).await?;
        let range = changes.range;
        let mut diff = self.read_diff(&subject, range, &paths, TEXT_BYTES).await?;
        diff.diff = mask(&diff.diff).into_owned();
        let findings = self.screen_diff(caller, diff.clone()).await?;
        self.step(move |engine| {
            let mut review = engine.describe_changes(&subject, changes)?;
            let latest = engine.world.store.latest_landing(subject.work.author, false)?;
            if let Some(landing) = review.landing.as_mut().filter(|_| {
                latest.and_then(|it| it.details.finding).is_some_and(|it| !it.is_cleared)
            }) {
                landing.reason = Some(WITHHELD.into());
            }
            let inbox = engine.links.get(&machine).map_or("", |link| link.inbox());
            let own = caller.session().map(|id| id.to_string()).unwrap_or_default();
            let file = format!("{inbox}/{own}/{}.diff", subject.work.author);
            Ok(render::review_result(review, diff, &findings, file))
        })
        .await
    }
}
