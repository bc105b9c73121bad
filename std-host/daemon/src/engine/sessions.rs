//! The operator's commands that find or change one session.

use std::collections::BTreeSet;

use recado_api::{Archived, Failure, FreeNickname, Session, SessionSettings, Setting, request};
use recado_core::{Code, ExchangeId, Input, Refusal, Scope, SessionId};

use super::Engine;
use super::commands::CommandResult;

impl Engine<'_> {
    pub(super) fn get_session(&mut self, request: &request::GetSession) -> CommandResult<Session> {
        let id = self.resolve(&request.session)?;
        self.session_row(id)
    }

    pub(super) fn set_nickname(
        &mut self,
        request: &request::SetNickname,
    ) -> CommandResult<Session> {
        let id = self.resolve(&request.session)?;
        self.try_input(Input::Name(id, request.nickname.as_deref()))?;
        self.session_row(id)
    }

    pub(super) fn check_nickname(
        &mut self,
        request: &request::CheckNickname,
    ) -> CommandResult<FreeNickname> {
        let id = self.resolve(&request.session)?;
        let name = self.or_refuse(None, self.broker.check_nickname(id, &request.nickname))?;
        Ok(FreeNickname { nickname: name.to_string() })
    }

    pub(super) fn restore(&mut self, request: &request::Restore) -> CommandResult<Session> {
        let id = self.resolve(&request.session)?;
        self.try_input(Input::Restore(id))?;
        self.session_row(id)
    }

    pub(super) fn archive(&mut self, request: &request::Archive) -> CommandResult<Archived> {
        let id = self.resolve(&request.session)?;
        let exchanges = self.ended_by_archiving(id);
        self.try_input(Input::Archive(id))?;
        self.archived(id, exchanges)
    }

    pub(super) fn check_archive(
        &mut self,
        request: &request::CheckArchive,
    ) -> CommandResult<Archived> {
        let id = self.resolve(&request.session)?;
        self.archived(id, self.ended_by_archiving(id))
    }

    fn ended_by_archiving(&self, session: SessionId) -> BTreeSet<ExchangeId> {
        let mut exchanges = BTreeSet::new();
        self.broker.ended_by_archiving(session, &mut |id| _ = exchanges.insert(id));
        exchanges
    }

    fn archived(
        &self,
        session: SessionId,
        exchanges: BTreeSet<ExchangeId>,
    ) -> CommandResult<Archived> {
        let row = |id| Ok(self.renderer().exchange(&self.world.store.exchange(id)?)?.into());
        let delegations = exchanges.into_iter().map(row).collect::<CommandResult<_>>()?;
        Ok(Archived { session: self.session_row(session)?, delegations })
    }

    pub(super) fn set(&mut self, request: &request::Set) -> CommandResult<SessionSettings> {
        let request::Set { session, key, value } = request;
        let id = self.resolve(session)?;
        let invalid = |cause: String| Failure::new(Code::Invalid, cause);
        if key.trim().eq_ignore_ascii_case("class") {
            let access = value.parse().map_err(|error| invalid(format!("class: {error}")))?;
            self.try_input(Input::SetAccess(id, access))?;
            let class =
                Setting { value: access.as_str().into(), source: Scope::Session.to_string() };
            return Ok(SessionSettings { settings: [("class".to_owned(), class)].into() });
        }
        let mut policy = self.broker.session(id).map(|session| session.policy).unwrap_or_default();
        recado_config::set(&mut policy, key, value).map_err(|error| invalid(error.to_string()))?;
        self.try_input(Input::Set(id, policy))?;
        Ok(SessionSettings { settings: self.renderer().settings_of(id.into()) })
    }

    /// A session, archived or not, as the operator sees it.
    pub(super) fn session_row(&self, id: SessionId) -> CommandResult<Session> {
        // Only a planned delegate that has just been dropped has no record.
        let session = self.world.store.session(id)?.ok_or(Refusal::UnknownSession);
        Ok(self.renderer().session(&self.or_refuse(Some(&id.to_string()), session)?)?)
    }
}
