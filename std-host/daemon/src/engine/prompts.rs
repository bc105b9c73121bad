//! Permission prompts: keeping their texts, and passing the operator's answer to their guests.
//!
//! A text can hold a secret or a whole file, so it is kept only in memory, while its prompt is open.

use std::time::Duration;

use recado_api::Decided;
use recado_core::wire::Report;
use recado_core::{
    Broker, Code, Input, MachineId, OpenPrompt, PermissionPrompt, Refusal, SessionId,
};
use recado_ipc::requests::AnswerPrompt;
use recado_store::Result;
use recado_text::excerpt::clip;
use recado_text::printable_line;

use super::Engine;
use super::commands::CommandResult;
use super::responder::Responder;
use super::tasks::{TaskError, within};
use crate::render::{PromptText, PromptTexts};

/// The most bytes that are kept for one machine's prompts. A further one is listed without its text.
const MACHINE_BYTES: usize = 16 << 20;
/// The most characters of a tool's name that are shown.
const TOOL_CHARS: usize = 80;
/// How long a guest may take to pass an answer on.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// Drops the texts of the prompts that are over.
pub fn forget_closed(texts: &mut PromptTexts, broker: &Broker<'_>) {
    texts.retain(|&(id, token), _| broker.prompts(id).iter().any(|it| it.token == token));
}

impl Engine<'_> {
    /// Passes a report of a prompt on to the broker. The first text stands, so that what the operator
    /// has read cannot change.
    pub(super) fn open_prompt(
        &mut self,
        machine: MachineId,
        id: SessionId,
        mut prompt: OpenPrompt<'_>,
    ) -> Result<()> {
        let texts = &mut self.world.prompts;
        forget_closed(texts, &self.broker);
        let own = texts.iter().filter(|((id, _), _)| self.broker.speaks_for(machine, *id));
        let kept: usize = own.map(|(_, text)| text.detail.len()).sum();
        texts.entry((id, prompt.token)).or_insert_with(|| {
            if kept + prompt.detail.len() > MACHINE_BYTES {
                prompt.detail = "(Its machine has too many long prompts open to keep this one.)";
                prompt.answerable = false;
            }
            let tool = clip(&printable_line(prompt.tool), TOOL_CHARS);
            PromptText::new(tool, prompt.detail)
        });
        self.apply_input(Input::Report(machine, id, Report::PromptOpened(prompt)))
    }

    /// Allows a prompt, or gives its agent this `denial`. The response waits until the hook has it.
    pub(super) fn answer_prompt(
        &mut self,
        (session, PermissionPrompt { id, token, .. }): (SessionId, PermissionPrompt),
        denial: Option<String>,
        responder: Responder<Decided>,
    ) -> CommandResult<()> {
        let machine = self.broker.machine_of(session.into()).ok_or(Refusal::NotHeld);
        let (machine, allow) = (self.or_refuse(None, machine)?, denial.is_none());
        self.try_input(Input::AnswerPrompt { prompt: id, allow })?;
        let (name, status) =
            (self.world.store.label(session)?, if allow { "approved" } else { "denied" });
        self.spawn_command(responder, async move |task| {
            match within(ANSWER_TIMEOUT, task.ask(machine, AnswerPrompt { session, token, denial })).await? {
                true => Ok(Decided { session: Some(name), ..Decided::new(id, status) }),
                false => Err(TaskError::new(
                    Code::WrongState,
                    format!("{name} did not get that answer, since its prompt was answered in its terminal or has moved there; see `recado needs`"),
                )),
            }
        })
    }
}
