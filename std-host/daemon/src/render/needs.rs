//! The list of what needs the operator.

use std::collections::HashMap;

use recado_api::{NeedDetails, NeedRow, timestamp};
use recado_core::{
    Envelope, Exchange, Kind, Landing, LandingStatus, MessageId, MessageState, Need,
    PermissionPrompt, PromptState, Session, SessionId, Stall, Time,
};
use recado_store::Result;
use recado_text::reveal;
use recado_text::secrets::{mask, preview};

use super::lists::PREVIEW_CHARS;
use super::snapshot::QUESTION_CHARS;
use super::{Renderer, notes};

/// What a permission prompt asks for.
pub struct PromptText {
    /// The tool's name, which is safe to print.
    pub tool: String,
    pub detail: String,
    /// The beginning of the detail, with padding folded and secrets masked.
    preview: String,
}

impl PromptText {
    pub fn new(tool: String, detail: &str) -> Self {
        Self { tool, preview: preview(&reveal(detail), PREVIEW_CHARS), detail: detail.into() }
    }
}

/// The text of each open prompt, by its session and its token.
pub type PromptTexts = HashMap<(SessionId, u64), PromptText>;

/// A message that causes a need, and when it began to.
type Waiting = (MessageId, Time);

impl Renderer<'_> {
    /// Every need, the most urgent kind first, and within a kind the oldest first.
    pub(super) fn needs(&self, undecided: &[Envelope]) -> Result<Vec<NeedRow>> {
        let mut rows = Vec::new();
        for session in self.broker.sessions().chain(self.broker.proxies()) {
            for need in self.broker.needs(session.id) {
                rows.extend(self.rows_of(session, need, undecided)?);
            }
        }
        // A landing waits even if every session that it concerns is archived.
        for landing in self.broker.landings().filter(|it| it.status.needs_operator()) {
            rows.push(self.landing_need(landing)?);
        }
        rows.sort_by_key(|row| (row.need, row.since));
        Ok(rows)
    }

    /// A row for each cause of one of a session's needs.
    fn rows_of(
        &self,
        session: &Session,
        need: Need,
        undecided: &[Envelope],
    ) -> Result<Vec<NeedRow>> {
        let (id, details) = (session.id, self.store.session_details(session.id)?);
        let untrusted = details.work.untrusted.as_ref().filter(|_| need == Need::Trust);
        let bare = NeedRow {
            id: id.to_string(),
            session: self.party(id)?,
            need,
            reason: notes::why_needed(self.broker, id, need),
            text: untrusted.map(|file| file.display().to_string()).unwrap_or_default(),
            since: self.state_since(session, &details).0,
            decidable: false,
            message: None,
            exchange: None,
            author: None,
        };
        let with_cause = |(message, exchange): (Option<Waiting>, Option<&Exchange>)| {
            let mut row =
                NeedRow { exchange: exchange.map(|it| it.id.to_string()), ..bare.clone() };
            if let Some((message, since)) = message {
                let chars = if need == Need::Question { QUESTION_CHARS } else { PREVIEW_CHARS };
                (row.id, row.text) = (message.to_string(), self.preview(message, chars)?);
                (row.since, row.decidable) = (since.0, need != Need::Question);
                row.message = Some(row.id.clone());
            } else if let Some(exchange) = exchange {
                (row.id, row.text) = (exchange.id.to_string(), self.title(exchange)?);
            }
            Ok(row)
        };
        match (need, self.causes(id, need, undecided)) {
            (Need::Landing, _) => Ok(Vec::new()),
            (Need::Prompt, _) => {
                let open =
                    self.broker.prompts(id).iter().filter(|it| it.state != PromptState::Answered);
                Ok(open.filter_map(|prompt| self.prompt_need(id, prompt, &bare)).collect())
            }
            (_, causes) if causes.is_empty() => Ok(vec![bare]),
            (_, causes) => causes.into_iter().map(with_cause).collect(),
        }
    }

    fn prompt_need(
        &self,
        id: SessionId,
        prompt: &PermissionPrompt,
        bare: &NeedRow,
    ) -> Option<NeedRow> {
        let PromptText { tool, preview, .. } = self.prompts.get(&(id, prompt.token))?;
        Some(NeedRow {
            id: prompt.id.to_string(),
            reason: format!("it asks to use {tool}"),
            text: preview.clone(),
            since: prompt.since.0,
            decidable: prompt.state == PromptState::Answerable,
            ..bare.clone()
        })
    }

    fn landing_need(&self, landing: &Landing) -> Result<NeedRow> {
        let (author, row) = (landing.work.author, self.landing(&self.store.landing(landing.id)?)?);
        let title = self.store.session_details(author)?.title;
        let what = format!("{} → {}", mask(title.as_deref().unwrap_or(&row.branch)), row.into);
        let (reason, text) = match (landing.status, row.reason) {
            (LandingStatus::Blocked, Some(why)) => {
                ("a landing is blocked", format!("{why} ({what})"))
            }
            _ => ("it asks to land", what),
        };
        Ok(NeedRow {
            id: landing.id.to_string(),
            session: self.party(self.broker.waiting_for(landing).unwrap_or(author))?,
            need: Need::Landing,
            reason: reason.to_owned(),
            text,
            since: landing.since.0,
            decidable: landing.status == LandingStatus::Held,
            message: None,
            exchange: row.delegation_id,
            author: Some(row.session_id),
        })
    }

    /// The messages and exchanges that cause a session's need.
    fn causes(
        &self,
        id: SessionId,
        need: Need,
        undecided: &[Envelope],
    ) -> Vec<(Option<Waiting>, Option<&Exchange>)> {
        let work = self.broker.exchanges_of(id).filter(|exchange| exchange.worker == id);
        let in_state = |state| undecided.iter().filter(move |it| it.state == state);
        match need {
            Need::Held => in_state(MessageState::Held)
                .filter(|it| it.held_party() == id.into())
                .map(|it| {
                    (Some((it.id, it.since)), it.exchange.and_then(|id| self.broker.exchange(id)))
                })
                .collect(),
            Need::Question => work
                .flat_map(|it| {
                    it.questions.iter().map(move |ask| (Some((ask.id, ask.asked)), Some(it)))
                })
                .collect(),
            Need::Withheld => work
                .filter(|exchange| exchange.withheld)
                .map(|exchange| {
                    let delivery = in_state(MessageState::Withheld)
                        .find(|it| it.kind == Kind::Deliver && it.exchange == Some(exchange.id));
                    (delivery.map(|it| (it.id, it.since)), Some(exchange))
                })
                .collect(),
            Need::Stalled => {
                work.filter(|it| it.stall == Stall::Reported).map(|it| (None, Some(it))).collect()
            }
            Need::Error | Need::Interrupted => {
                work.filter(|it| it.halt.is_some()).map(|it| (None, Some(it))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Every need with its whole text, or only the one with this id.
    pub fn need_details(&self, only: Option<&str>) -> Result<Vec<NeedDetails>> {
        let rows = self.needs(&self.undecided()?)?.into_iter();
        let details = rows.filter(|row| only.is_none_or(|id| id == row.id)).map(|row| {
            Ok(NeedDetails {
                detail: self.whole_text(&row)?,
                next: next_step(&row),
                session: format!("@{}", row.session.name),
                since: timestamp(Time(row.since)),
                session_id: row.session.id,
                id: row.id,
                kind: row.need,
                reason: row.reason,
                decidable: row.decidable,
            })
        });
        details.collect()
    }

    fn whole_text(&self, row: &NeedRow) -> Result<String> {
        let prompt = || {
            let (session, prompt) =
                self.broker.find_prompt(recado_core::Prefix::parse(&row.id)?)?;
            self.prompts.get(&(session, prompt.token))
        };
        Ok(match row.message.as_ref().and_then(|id| id.parse().ok()) {
            Some(id) => mask(&self.store.message(id)?.text).into_owned(),
            None if let Some(text) = prompt() => text.detail.clone(),
            None if row.text.is_empty() => row.reason.clone(),
            None => row.text.clone(),
        })
    }
}

/// What the operator can do about a need.
fn next_step(NeedRow { id, session, need, decidable, .. }: &NeedRow) -> String {
    let (attach, decide) = (
        format!("`recado attach @{}`", session.name),
        format!("`recado approve {id}` or `recado deny {id}`"),
    );
    match need {
        Need::Landing if *decidable => format!("See it with `recado diff {id}`, then {decide}."),
        Need::Held | Need::Withheld if *decidable => {
            format!("See all of it with `recado show {id}`, then {decide}.")
        }
        _ if *decidable => format!("Decide with {decide}."),
        Need::Prompt => format!("It cannot be answered from outside. Use {attach}."),
        Need::Question => format!("Answer with `recado answer {id} TEXT`."),
        Need::Landing => "It goes on by itself once that is cleared.".into(),
        Need::Trust => "Run `recado trust` in its project.".into(),
        Need::Credentials | Need::Outdated => "See `recado resume --help`.".into(),
        _ => format!("See it with {attach}."),
    }
}
