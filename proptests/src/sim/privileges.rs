//! Checks that privileges never grow. Over any chain of delegations, hooks and resumes, no session
//! has more access or looser settings than the operator gave, and no delegate starts without
//! approval in a place that needs it.

use std::collections::BTreeMap;

use recado_core::{
    Access, Call, Delegation, Digest, Effect, Hold, Inbound, Input, Kind, Life, Policy, Record,
    Session, SessionId,
};

use crate::{LOCAL, TestHost};

/// What the operator has granted to a session, or to the session that it descends from.
#[derive(Clone, Default)]
struct Granted {
    /// The most access that the session has had at any time.
    access: Access,
    /// The session's own settings, which only the operator changes.
    policy: Policy,
    /// The project settings of each of the session's ancestors, as they were when that ancestor
    /// delegated.
    floors: Vec<Policy>,
}

/// What was requested for a delegate that has not started.
#[derive(Clone, Copy, Default)]
struct Requested {
    limit: Option<Access>,
    /// The access that the operator has granted the delegate in the meantime.
    granted: Option<Access>,
    /// Whether the delegate would lose its asker's restrictions.
    loses_restrictions: bool,
    other_folder: bool,
}

#[derive(Default)]
pub struct PrivilegeChecker {
    given: BTreeMap<SessionId, Granted>,
    planned: BTreeMap<SessionId, Requested>,
}

impl PrivilegeChecker {
    /// Checks the sessions that a step has stored.
    pub fn after(&mut self, host: &TestHost, input: Input<'_>, effects: &[Effect<'_>]) {
        match input {
            Input::SetAccess(id, access) => {
                self.planned.entry(id).and_modify(|it| it.granted = Some(access));
                self.change(id, |it| it.access = it.access.max(access));
            }
            // The same step may go on to archive the session.
            Input::Set(id, policy)
                if host.store.records.sessions.get(&id).is_some_and(|it| it.policy == policy) =>
            {
                self.change(id, |it| it.policy = policy)
            }
            _ => {}
        }
        for effect in effects {
            if let Effect::Store(Record::Session(session)) = effect
                && session.remote_id.is_none()
            {
                if !self.given.contains_key(&session.id) {
                    self.begin(host, input, session);
                }
                if session.life == Life::Starting
                    && let Some(asked) = self.planned.remove(&session.id)
                {
                    self.start(host, session, asked);
                }
                self.check(host, session);
            }
        }
    }

    fn change(&mut self, id: SessionId, change: impl FnOnce(&mut Granted)) {
        self.given.get_mut(&id).map(change);
    }

    fn begin(&mut self, host: &TestHost, input: Input<'_>, session: &Session) {
        let Some(asker) = session.parent.map(|id| &host.store.records.sessions[&id]) else {
            let Input::Run(opening) = input else { panic!("nobody started {session:?}") };
            self.given.insert(session.id, Granted { access: opening.access, ..Granted::default() });
            return;
        };
        let mut given = self.given[&asker.id].clone();
        given.floors.push(asker.project);
        self.given.insert(session.id, given);

        let call = match input {
            Input::Call(incoming) => &incoming.request.call,
            Input::ApproveLate { call, .. } => call,
            _ => panic!("nobody asked for {session:?}"),
        };
        let Call::Delegate(Delegation { agent, folder, access, context, .. }) = call else {
            panic!("{call:?}")
        };
        let same_machine = session.machine == asker.machine;
        let is_operators = |folder: &str| {
            let name = Digest::caseless(folder.rsplit('/').next().unwrap_or_default());
            let mut sessions = host.store.records.sessions.values();
            sessions
                .any(|it| it.parent.is_none() && it.machine == session.machine && it.folder == name)
        };
        let is_own = same_machine && context.folder.is_some_and(|it| it.own);
        let asked = Requested {
            limit: [*access, context.access].into_iter().flatten().min(),
            granted: None,
            loses_restrictions: context.restricted && (agent.is_some() || !same_machine),
            other_folder: folder.is_some_and(|folder| !is_own && !is_operators(folder)),
        };
        self.planned.insert(session.id, asked);
    }

    /// Checks that a delegate which is starting either was approved, or needed no approval.
    fn start(&mut self, host: &TestHost, delegate: &Session, asked: Requested) {
        let records = &host.store.records;
        let mut envelopes = records.envelopes.values().rev();
        let brief = envelopes.find(|it| it.kind == Kind::Brief && it.to == delegate.id.into());
        let brief = brief.expect("a delegate has a brief");
        if brief.approved {
            return self.change(delegate.id, |it| it.access = delegate.access);
        }
        let asker = &records.sessions[&delegate.parent.expect("a delegate has an asker")];
        let has_waited = brief.exchange.is_some_and(|id| !records.exchanges[&id].after.is_empty());
        assert!(
            !has_waited || delegate.access <= asker.access,
            "a delegate that has waited keeps access that its asker has lost: {delegate:?}"
        );
        let allowed = |hold| {
            records
                .allowed
                .iter()
                .any(|it| (it.0, it.1, it.2) == (asker.id, hold, delegate.machine))
        };
        for (hold, applies) in [
            (Hold::OntoLocal, delegate.machine == LOCAL && asker.machine != LOCAL),
            (Hold::OtherFolder, asked.other_folder),
            (Hold::Wider, asked.loses_restrictions),
        ] {
            assert!(!applies || allowed(hold), "{hold} is passed: {delegate:?}");
        }
        let askers = self.given[&asker.id].access;
        let inherited = asked.limit.map_or(askers, |limit| limit.min(askers));
        self.change(delegate.id, |it| {
            it.access = inherited.max(asked.granted.unwrap_or(inherited))
        });
    }

    fn check(&self, host: &TestHost, session: &Session) {
        let given = &self.given[&session.id];
        let within = session.access <= given.access || self.planned.contains_key(&session.id);
        assert!(within, "a session has more access than {}: {session:?}", given.access);
        let Some(now) = host.broker().session(session.id) else { return };
        assert_eq!(
            now.policy, given.policy,
            "a session's own settings are not those that it was given"
        );

        let scopes = host.broker().scopes(session.id);
        for floor in &given.floors {
            let holds = [
                scopes.inbound().value >= floor.inbound.filter(|&it| it != Inbound::Accept),
                !scopes.send().value || floor.send != Some(false),
                !scopes.list().value || floor.list != Some(false),
                scopes.isolate_machines().value || floor.isolate_machines != Some(true),
                Some(scopes.screening().value) >= floor.screening,
            ];
            assert!(
                !holds.contains(&false),
                "a session has shed a setting of {floor:?}: {session:?}"
            );
        }
    }
}
