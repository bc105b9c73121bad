//! What the main page's keys do.

use recado_api::request::{self, Resume};
use recado_api::{Exchange, Session, Shell, Snapshot};
use recado_core::{Need, Verdict};

use super::archive::ConfirmArchive;
use super::bindings::BindingState;
use super::session_view::assignments;
use super::sidebar::label;
use super::transcript::Conversation;
use super::{Focus, Sessions};
use crate::confirm::Confirm;
use crate::forms::{Audience, Composer, NewSessionForm, NicknameForm};
use crate::layer::Context;
use crate::pages::Page;
use crate::proposal::Proposal;

#[derive(Clone, Copy)]
pub enum KeyAction {
    /// Selects the next need.
    NextNeed,
    /// Opens the selected need: the answer field for a question, or else the page that decides it.
    OpenNeed,
    CycleFocus(isize),
    FocusSidebar,
    Search,
    ClearSearch,
    ToggleArchive,
    ToggleDelegations,
    Answer,
    NewSession,
    Review,
    ComposeToGroup,
    CollectGarbage,
    // These act on the permission prompt that is shown.
    Allow,
    Deny,
    DenyWithReason,
    // These act on the selected exchange, or else on the one that the selected session works in.
    Steer,
    Close(Verdict),
    /// Explains that the selection belongs to another host, and cannot be changed here.
    RejectReadOnly,
    // These act on the selected exchange.
    ShowConversation,
    GoToOtherParty,
    Cancel,
    // These act on the selected session.
    Attach,
    Compose,
    SetNickname,
    ShowMessages,
    GoToAsker,
    Resume,
    Restore,
    Archive,
}

impl Sessions {
    pub(super) fn compute_binding_state(&self, snapshot: &Snapshot) -> BindingState {
        let session = self.sidebar.session(snapshot);
        let need = self.needs.selected(snapshot).filter(|_| self.focus == Focus::Needs);
        let exchange = self.exchange(snapshot);
        BindingState {
            need: need.map(|it| it.need),
            in_needs: self.focus == Focus::Needs,
            is_answerable_prompt: need.is_some_and(|it| it.need == Need::Prompt && it.decidable),
            assignment: self.assignment(snapshot).map(|it| it.status),
            exchange: exchange.map(|it| !it.status.is_final()),
            session: session.map(|it| it.state),
            remote: session.is_some_and(|it| it.host.is_some()),
            read_only: exchange.is_some_and(|it| it.read_only),
            has_other_party: exchange
                .is_some_and(|it| self.delegations.other_party(it).id.is_some()),
            any_need: !snapshot.needs.is_empty(),
            any_exchange: self.delegations.exchanges(snapshot).next().is_some(),
            any_question: self.answerable_exchange(snapshot).is_some(),
            has_asker: session.is_some_and(|it| asker(it, snapshot).is_some()),
            has_branch: self.author(snapshot).is_some(),
            on_archive: self.sidebar.is_on_archive(),
            filtered: self.sidebar.is_filtered(),
        }
    }

    fn exchange<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Exchange> {
        self.delegations.selected(snapshot).filter(|_| self.focus == Focus::Delegations)
    }

    /// The open exchange that is selected, or else that the selected session works in, unless another
    /// host has a part in it.
    fn assignment<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Exchange> {
        let of_session = || assignments(self.sidebar.session(snapshot)?, snapshot).first().copied();
        self.exchange(snapshot)
            .or_else(of_session)
            .filter(|it| !it.status.is_final() && it.host.is_none())
    }

    /// The selected exchange's worker, or else the selected session, if it has a branch to review.
    fn author<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a String> {
        let id = match self.exchange(snapshot) {
            Some(exchange) => exchange.worker.id.as_ref().filter(|_| !exchange.request)?,
            None => &self.sidebar.session(snapshot)?.id,
        };
        snapshot.work.iter().any(|it| it.session_id == *id).then_some(id)
    }

    /// The exchange whose question `a` answers: the selected one, or else the first with a
    /// question.
    fn answerable_exchange<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Exchange> {
        let mut exchanges =
            self.exchange(snapshot).into_iter().chain(self.delegations.exchanges(snapshot));
        exchanges.find(|it| it.answerable().is_some())
    }

    /// Selects the session that the selected need belongs to.
    pub(super) fn follow_need(&mut self, cx: &Context) {
        if let Some(id) = self.needs.selected(cx.snapshot).and_then(|it| it.session.id.as_ref()) {
            self.sidebar.reveal(id, cx.snapshot);
        }
    }

    pub(super) fn act(&mut self, action: KeyAction, cx: &mut Context) {
        let snapshot = cx.snapshot;
        match action {
            KeyAction::NextNeed => {
                if self.focus == Focus::Needs {
                    let is_last = self.needs.cursor.index() == snapshot.needs.len().checked_sub(1);
                    self.needs.cursor.step(if is_last { -isize::MAX } else { 1 });
                }
                self.focus = Focus::Needs;
                self.follow_need(cx);
            }
            KeyAction::OpenNeed => self.open_need(cx),
            KeyAction::CycleFocus(direction) => self.cycle_focus(direction, cx),
            KeyAction::FocusSidebar => self.focus = Focus::Sidebar,
            KeyAction::Search => (self.focus, self.sidebar.searching) = (Focus::Sidebar, true),
            KeyAction::ClearSearch => self.sidebar.clear_search(snapshot),
            KeyAction::ToggleArchive => self.sidebar.toggle_archive(snapshot),
            KeyAction::ToggleDelegations => self.delegations.folded ^= true,
            KeyAction::NewSession => cx.open(NewSessionForm::new(snapshot)),
            KeyAction::Review => {
                self.author(snapshot).into_iter().for_each(|id| cx.reveal(Page::Review, id))
            }
            KeyAction::ComposeToGroup => {
                cx.open(Composer::new(Audience::groups(self.sidebar.session(snapshot))))
            }
            KeyAction::CollectGarbage => cx.open(Proposal::gc()),
            KeyAction::Allow | KeyAction::Deny | KeyAction::DenyWithReason => {
                self.decide_prompt(action, cx)
            }
            KeyAction::Steer | KeyAction::Close(_) => {
                if self.focus == Focus::Needs {
                    self.follow_need(cx);
                }
                match (action, self.assignment(snapshot)) {
                    (KeyAction::Close(verdict), Some(it)) => {
                        cx.open(Proposal::verdict(it, verdict))
                    }
                    (_, Some(it)) => cx.open(Composer::new(Audience::Worker {
                        exchange: it.id.clone(),
                        name: it.worker.name.clone(),
                    })),
                    (_, None) => {}
                }
            }
            KeyAction::RejectReadOnly => {
                if let Some(host) = self.sidebar.session(snapshot).and_then(|it| it.host.as_ref()) {
                    cx.show_error(format!(
                        "that is read-only here; it belongs to {host}, so do it there"
                    ));
                }
            }
            KeyAction::Answer => {
                if let Some(exchange) = self.answerable_exchange(snapshot) {
                    self.focus = Focus::Delegations;
                    self.delegations.begin_answer(&exchange.id, &exchange.questions[0].id);
                }
            }
            _ => {
                if let Some(exchange) = self.exchange(snapshot) {
                    self.act_on_exchange(action, exchange, cx);
                }
                // The list of needs may have changed since the sidebar last followed it.
                if self.focus == Focus::Needs {
                    self.follow_need(cx);
                }
                if let Some(session) = self.sidebar.session(snapshot) {
                    act_on_session(action, session, cx);
                }
            }
        }
    }

    fn decide_prompt(&self, action: KeyAction, cx: &mut Context) {
        let Some(detail) = &self.detail else { return };
        match (detail.to_decide(matches!(action, KeyAction::Allow)), action) {
            (Err(why), _) => cx.show_error(why),
            (Ok(id), KeyAction::Allow) => cx.send(request::Approve { id, always: false }),
            (Ok(id), KeyAction::Deny) => cx.send(request::Deny { id, reason: None }),
            (Ok(id), _) => cx.open(Composer::new(Audience::Prompt(id))),
        }
    }

    fn open_need(&mut self, cx: &mut Context) {
        let Some(needed) = self.needs.selected(cx.snapshot) else { return };
        self.follow_need(cx);
        self.update_panels(cx);
        match (needed.need, &needed.exchange, &needed.message) {
            (Need::Question, Some(exchange), Some(question)) => {
                self.focus = Focus::Delegations;
                self.delegations.begin_answer(exchange, question);
            }
            (Need::Landing, ..) => {
                cx.reveal(Page::Review, needed.author.as_deref().unwrap_or_default())
            }
            (_, _, message) => cx.reveal(Page::Approvals, message.as_deref().unwrap_or_default()),
        }
    }

    fn cycle_focus(&mut self, direction: isize, cx: &Context) {
        let panels = [
            (Focus::Needs, self.binding_state.any_need),
            (Focus::Sidebar, true),
            (Focus::Delegations, self.binding_state.any_exchange),
        ];
        let ahead = (1..=3).map(|steps| (self.focus as isize + steps * direction).rem_euclid(3));
        let next = ahead.map(|index| panels[index as usize]).find(|&(_, is_visible)| is_visible);
        self.focus = next.map_or(Focus::Sidebar, |(panel, _)| panel);
        match self.focus {
            Focus::Needs => self.follow_need(cx),
            Focus::Sidebar => {}
            Focus::Delegations => self.delegations.folded = false,
        }
    }

    fn act_on_exchange(&self, action: KeyAction, exchange: &Exchange, cx: &mut Context) {
        let Exchange { id, title, worker, .. } = exchange;
        match action {
            KeyAction::ShowConversation => cx.open(Conversation::new(id, title.clone())),
            KeyAction::GoToOtherParty => {
                self.delegations.other_party(exchange).id.iter().for_each(|it| cx.select(it))
            }
            KeyAction::Cancel => {
                let consequence = match exchange.request {
                    true => "is told, and goes on",
                    false => "is ended and archived; its branch and files stay",
                };
                let question = format!("Cancel \"{title}\"?\n@{} {consequence}.", worker.name);
                let cancel = request::Cancel { id: id.clone(), reason: None };
                cx.open(Confirm::new("Cancel", question, cancel));
            }
            _ => {}
        }
    }
}

fn asker<'a>(session: &'a Session, snapshot: &'a Snapshot) -> Option<&'a String> {
    assignments(session, snapshot)
        .first()
        .and_then(|exchange| exchange.asker.id.as_ref())
        .or(session.parent.as_ref())
}

fn act_on_session(action: KeyAction, session: &Session, cx: &mut Context) {
    let (id, name) = (session.id.clone(), label(session));
    match action {
        KeyAction::Attach => cx.attach(&id),
        KeyAction::Compose => cx.open(Composer::new(Audience::Session(id))),
        KeyAction::SetNickname => cx.open(NicknameForm::new(id, cx.snapshot)),
        KeyAction::ShowMessages => cx.open(Conversation::new(&id, format!("Messages of {name}"))),
        KeyAction::GoToAsker => {
            asker(session, cx.snapshot).into_iter().for_each(|it| cx.select(it))
        }
        KeyAction::Resume => {
            let resume = Resume { session: Some(id), shell: Shell::current(), ..Resume::default() };
            cx.send(resume)
        }
        KeyAction::Restore => cx.send(request::Restore { session: id }),
        KeyAction::Archive => cx.open(ConfirmArchive::new(id, name)),
        _ => {}
    }
}
