//! What the main page's keys do.

use recado_api::request::{self, Resume};
use recado_api::{Exchange, Session, Shell, Snapshot};
use recado_core::Need;

use super::archive::ConfirmArchive;
use super::bindings::Situation;
use super::session::jobs;
use super::sidebar::label;
use super::transcript::Conversation;
use super::{Focus, Sessions};
use crate::confirm::Confirm;
use crate::forms::{Composer, NewSession, Nickname};
use crate::layer::Context;
use crate::screens::Page;

#[derive(Clone, Copy)]
pub enum Action {
    /// Goes to the next need.
    Next,
    /// Deals with the selected one.
    Meet,
    Cycle(isize),
    Back,
    Search,
    ClearSearch,
    FoldArchive,
    FoldDelegations,
    Answer,
    New,
    /// Says that the selection is another host's to change.
    Decline,
    // On the selected exchange.
    Converse,
    GoToOther,
    Cancel,
    // On the selected session.
    Attach,
    Write,
    Name,
    Read,
    GoToAsker,
    Resume,
    Restore,
    Archive,
}

impl Sessions {
    pub(super) fn assess(&self, snapshot: &Snapshot) -> Situation {
        let session = self.sidebar.session(snapshot);
        let need = self.needs.selected(snapshot).filter(|_| self.focus == Focus::Needs);
        let exchange = self.exchange(snapshot);
        Situation {
            need: need.map(|it| it.need),
            exchange: exchange.map(|it| !it.status.is_final()),
            session: session.map(|it| it.state),
            remote: session.is_some_and(|it| it.host.is_some()),
            read_only: exchange.is_some_and(|it| it.read_only),
            has_other: exchange.is_some_and(|it| self.delegations.other(it).id.is_some()),
            any_need: !snapshot.needs.is_empty(),
            any_exchange: self.delegations.exchanges(snapshot).next().is_some(),
            any_question: self.asking(snapshot).is_some(),
            has_asker: session.is_some_and(|it| asker(it, snapshot).is_some()),
            on_archive: self.sidebar.is_on_archive(),
            filtered: self.sidebar.is_filtered(),
        }
    }

    fn exchange<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Exchange> {
        self.delegations.selected(snapshot).filter(|_| self.focus == Focus::Delegations)
    }

    /// The exchange whose question is to be answered: the selected one, or else the first.
    fn asking<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Exchange> {
        let mut exchanges =
            self.exchange(snapshot).into_iter().chain(self.delegations.exchanges(snapshot));
        exchanges.find(|it| it.answerable().is_some())
    }

    /// Shows the session that the selected need is about.
    pub(super) fn follow_need(&mut self, cx: &Context) {
        if let Some(id) = self.needs.selected(cx.snapshot).and_then(|it| it.session.id.as_ref()) {
            self.sidebar.reveal(id, cx.snapshot);
        }
    }

    pub(super) fn act(&mut self, action: Action, cx: &mut Context) {
        let snapshot = cx.snapshot;
        match action {
            Action::Next => {
                if self.focus == Focus::Needs {
                    let is_last = self.needs.cursor.index() == snapshot.needs.len().checked_sub(1);
                    self.needs.cursor.step(if is_last { -isize::MAX } else { 1 });
                }
                self.focus = Focus::Needs;
                self.follow_need(cx);
            }
            Action::Meet => self.meet(cx),
            Action::Cycle(direction) => self.cycle(direction, cx),
            Action::Back => self.focus = Focus::Sidebar,
            Action::Search => (self.focus, self.sidebar.searching) = (Focus::Sidebar, true),
            Action::ClearSearch => self.sidebar.clear(snapshot),
            Action::FoldArchive => self.sidebar.fold(snapshot),
            Action::FoldDelegations => self.delegations.folded ^= true,
            Action::New => cx.open(NewSession::new(snapshot)),
            Action::Decline => {
                if let Some(host) = self.sidebar.session(snapshot).and_then(|it| it.host.as_ref()) {
                    cx.fail(format!(
                        "that is read-only here; it belongs to {host}, so do it there"
                    ));
                }
            }
            Action::Answer => {
                if let Some(exchange) = self.asking(snapshot) {
                    self.focus = Focus::Delegations;
                    self.delegations.begin_answer(&exchange.id, &exchange.questions[0].id);
                }
            }
            _ => {
                if let Some(exchange) = self.exchange(snapshot) {
                    self.act_on_exchange(action, exchange, cx);
                }
                // The list of needs may have changed under its selection.
                if self.focus == Focus::Needs {
                    self.follow_need(cx);
                }
                if let Some(session) = self.sidebar.session(snapshot) {
                    act_on_session(action, session, cx);
                }
            }
        }
    }

    fn meet(&mut self, cx: &mut Context) {
        let Some(needed) = self.needs.selected(cx.snapshot) else { return };
        self.follow_need(cx);
        self.settle(cx);
        match (needed.need, &needed.exchange, &needed.message) {
            (Need::Question, Some(exchange), Some(question)) => {
                self.focus = Focus::Delegations;
                self.delegations.begin_answer(exchange, question);
            }
            (_, _, message) => cx.reveal(Page::Approvals, message.as_deref().unwrap_or_default()),
        }
    }

    fn cycle(&mut self, direction: isize, cx: &Context) {
        let panels = [
            (Focus::Needs, self.situation.any_need),
            (Focus::Sidebar, true),
            (Focus::Delegations, self.situation.any_exchange),
        ];
        let ahead = (1..=3).map(|steps| (self.focus as isize + steps * direction).rem_euclid(3));
        let next = ahead.map(|index| panels[index as usize]).find(|&(_, is_there)| is_there);
        self.focus = next.map_or(Focus::Sidebar, |(panel, _)| panel);
        match self.focus {
            Focus::Needs => self.follow_need(cx),
            Focus::Sidebar => {}
            Focus::Delegations => self.delegations.folded = false,
        }
    }

    fn act_on_exchange(&self, action: Action, exchange: &Exchange, cx: &mut Context) {
        let Exchange { id, title, worker, .. } = exchange;
        match action {
            Action::Converse => cx.open(Conversation::new(id, title.clone())),
            Action::GoToOther => {
                self.delegations.other(exchange).id.iter().for_each(|it| cx.select(it))
            }
            Action::Cancel => {
                let fate = match exchange.request {
                    true => "is told, and goes on",
                    false => "is ended and archived; its branch and files stay",
                };
                let question = format!("Cancel \"{title}\"?\n@{} {fate}.", worker.name);
                let cancel = request::Cancel { id: id.clone(), reason: None };
                cx.open(Confirm::new("Cancel", question, cancel));
            }
            _ => {}
        }
    }
}

fn asker<'a>(session: &'a Session, snapshot: &'a Snapshot) -> Option<&'a String> {
    jobs(session, snapshot)
        .first()
        .and_then(|job| job.asker.id.as_ref())
        .or(session.parent.as_ref())
}

fn act_on_session(action: Action, session: &Session, cx: &mut Context) {
    let (id, name) = (session.id.clone(), label(session));
    match action {
        Action::Attach => cx.attach(&id),
        Action::Write => cx.open(Composer::new(id)),
        Action::Name => cx.open(Nickname::new(id, cx.snapshot)),
        Action::Read => cx.open(Conversation::new(&id, format!("Messages of {name}"))),
        Action::GoToAsker => asker(session, cx.snapshot).into_iter().for_each(|it| cx.select(it)),
        Action::Resume => {
            let resume = Resume { session: Some(id), shell: Shell::current(), ..Resume::default() };
            cx.ask(resume)
        }
        Action::Restore => cx.ask(request::Restore { session: id }),
        Action::Archive => cx.open(ConfirmArchive::new(id, name)),
        _ => {}
    }
}
