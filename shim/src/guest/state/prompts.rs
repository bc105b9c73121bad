//! A session's open permission prompts.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};

use recado_core::OpenPrompt;
use recado_core::limits::{NAME_BYTES, PROMPTS, TEXT_BYTES};
use recado_core::wire::Report;
use recado_profile::ToolUse;
use recado_text::excerpt::bounded;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::session::SessionState;

/// The most bytes of a tool's name: enough for an MCP server's name and its tool's.
const TOOL_BYTES: usize = 8 * NAME_BYTES;

/// The open prompts, oldest first. They are not saved, because their hooks do not outlive the guest.
#[derive(Default)]
pub struct Prompts(RefCell<Vec<Prompt>>);

pub struct Prompt {
    token: u64,
    opened: Instant,
    pub asks_for: ToolUse,
    pub by_subagent: bool,
    /// The channel to the hook, while that waits. Dropping it ends the hook without an answer.
    hook: Option<oneshot::Sender<String>>,
}

impl Prompt {
    pub fn is_answerable(&self) -> bool {
        self.hook.is_some()
    }

    fn report(&self) -> Report<'_> {
        Report::PromptOpened(OpenPrompt {
            token: self.token,
            waited: self.opened.elapsed().into(),
            answerable: self.is_answerable(),
            tool: bounded(&self.asks_for.tool, TOOL_BYTES),
            detail: bounded(&self.asks_for.detail, TEXT_BYTES),
        })
    }
}

impl SessionState {
    /// Lists a prompt and returns its token, unless too many are open. It is answerable only with a
    /// `hook`, and if all of it fits in a report.
    pub fn open_prompt(
        &self,
        asks_for: ToolUse,
        by_subagent: bool,
        hook: Option<oneshot::Sender<String>>,
    ) -> Option<u64> {
        let mut prompts = self.prompts.0.borrow_mut();
        if prompts.len() == PROMPTS {
            return None;
        }
        let fits = asks_for.tool.len() <= TOOL_BYTES && asks_for.detail.len() <= TEXT_BYTES;
        let (token, hook) = (RandomState::new().hash_one(()), hook.filter(|_| fits));
        let prompt = Prompt { token, opened: Instant::now(), asks_for, by_subagent, hook };
        self.report(prompt.report());
        prompts.push(prompt);
        Some(token)
    }

    /// Whether an open prompt meets this condition.
    pub fn has_prompt(&self, condition: impl Fn(&Prompt) -> bool) -> bool {
        self.prompts.0.borrow().iter().any(condition)
    }

    /// Whether the agent waits for a hook, and meanwhile looks busy.
    pub fn is_dialog_hidden(&self) -> bool {
        self.has_prompt(Prompt::is_answerable)
            && self.with_profile(|it| it.prompts.as_ref().is_some_and(|it| it.hides_dialog))
    }

    /// Takes the channel to a prompt's hook, which leaves the prompt open.
    pub fn take_hook(&self, token: u64) -> Option<oneshot::Sender<String>> {
        self.prompts.0.borrow_mut().iter_mut().find(|it| it.token == token)?.hook.take()
    }

    /// Lets a prompt's hook go, so that only the agent's own dialog can answer it.
    pub fn release_prompt(&self, token: u64) {
        if self.take_hook(token).is_some() {
            let prompts = self.prompts.0.borrow();
            prompts.iter().filter(|it| it.token == token).for_each(|it| self.report(it.report()));
            self.mark_changed();
        }
    }

    /// Removes the prompts that are over, and returns their tokens for
    /// [`report_closed`](Self::report_closed).
    pub fn remove_prompts(&self, mut is_over: impl FnMut(u64, &Prompt) -> bool) -> Vec<u64> {
        let mut prompts = self.prompts.0.borrow_mut();
        prompts.extract_if(.., |it| is_over(it.token, it)).map(|it| it.token).collect()
    }

    /// Reports that prompts are over. Call it after reporting the agent's new activity, or the host
    /// would take the moment in between for some other dialog.
    pub fn report_closed(&self, tokens: Vec<u64>) {
        tokens.into_iter().for_each(|token| self.report(Report::PromptClosed(token)));
    }

    pub(super) fn report_prompts(&self) {
        self.prompts.0.borrow().iter().for_each(|prompt| self.report(prompt.report()));
    }
}
