//! The fifth promise. Over any chain of delegations, hooks and resumes, no session has more access
//! or looser settings than the operator gave, and no delegate starts in a place that needs approval.

use std::collections::BTreeMap;

use recado_core::{
    Access, Call, Delegation, Digest, Effect, Hold, Inbound, Input, Kind, Life, Policy, Record,
    Session, SessionId,
};

use crate::{LOCAL, Scene};

/// What the operator has given one session, or the session that it comes from.
#[derive(Clone, Default)]
struct Given {
    /// The most that it has had at any time.
    access: Access,
    /// Its own settings, which only the operator changes.
    policy: Policy,
    /// The project settings of each session that it comes from, as they were when that delegated.
    floors: Vec<Policy>,
}

/// What was asked for a delegate that has not started.
#[derive(Clone, Copy, Default)]
struct Asked {
    limit: Option<Access>,
    /// What the operator has given it meanwhile.
    granted: Option<Access>,
    /// Whether it would lose its asker's restrictions, and whether it is to work in a strange folder.
    loses_restrictions: bool,
    strange_folder: bool,
}

#[derive(Default)]
pub struct Limits {
    given: BTreeMap<SessionId, Given>,
    planned: BTreeMap<SessionId, Asked>,
}

impl Limits {
    /// Judges the sessions that a step has stored.
    pub fn after(&mut self, scene: &Scene, input: Input<'_>, effects: &[Effect<'_>]) {
        match input {
            Input::SetAccess(id, access) => {
                self.planned.entry(id).and_modify(|it| it.granted = Some(access));
                self.change(id, |it| it.access = it.access.max(access));
            }
            Input::Set(id, policy) if scene.broker().session(id).is_some() => {
                self.change(id, |it| it.policy = policy)
            }
            _ => {}
        }
        for effect in effects {
            if let Effect::Store(Record::Session(session)) = effect
                && session.original.is_none()
            {
                if !self.given.contains_key(&session.id) {
                    self.begin(scene, input, session);
                }
                if session.life == Life::Starting
                    && let Some(asked) = self.planned.remove(&session.id)
                {
                    self.start(scene, session, asked);
                }
                self.check(scene, session);
            }
        }
    }

    fn change(&mut self, id: SessionId, change: impl FnOnce(&mut Given)) {
        self.given.get_mut(&id).map(change);
    }

    fn begin(&mut self, scene: &Scene, input: Input<'_>, session: &Session) {
        let Some(asker) = session.parent.map(|id| &scene.store.records.sessions[&id]) else {
            let Input::Run(opening) = input else { panic!("nobody started {session:?}") };
            self.given.insert(session.id, Given { access: opening.access, ..Given::default() });
            return;
        };
        let mut given = self.given[&asker.id].clone();
        given.floors.push(asker.project);
        self.given.insert(session.id, given);

        let call = match input {
            Input::Call(incoming) => &incoming.request.call,
            Input::Overrule { call, .. } => call,
            _ => panic!("nobody asked for {session:?}"),
        };
        let Call::Delegate(Delegation { agent, folder, access, context, .. }) = call else {
            panic!("{call:?}")
        };
        let beside = session.machine == asker.machine;
        let is_operators = |folder: &str| {
            let name = Digest::caseless(folder.rsplit('/').next().unwrap_or_default());
            let mut sessions = scene.store.records.sessions.values();
            sessions
                .any(|it| it.parent.is_none() && it.machine == session.machine && it.folder == name)
        };
        let is_own = beside && context.folder.is_some_and(|it| it.own);
        let asked = Asked {
            limit: [*access, context.access].into_iter().flatten().min(),
            granted: None,
            loses_restrictions: context.restricted && (agent.is_some() || !beside),
            strange_folder: folder.is_some_and(|folder| !is_own && !is_operators(folder)),
        };
        self.planned.insert(session.id, asked);
    }

    /// A delegate is started. Unless the operator has approved that, it needed no approval.
    fn start(&mut self, scene: &Scene, delegate: &Session, asked: Asked) {
        let records = &scene.store.records;
        let mut envelopes = records.envelopes.values().rev();
        let brief = envelopes.find(|it| it.kind == Kind::Brief && it.to == delegate.id.into());
        if brief.expect("a delegate has a brief").approved {
            return self.change(delegate.id, |it| it.access = delegate.access);
        }
        let asker = &records.sessions[&delegate.parent.expect("a delegate has an asker")];
        let allowed = |hold| {
            records
                .allowed
                .iter()
                .any(|it| (it.0, it.1, it.2) == (asker.id, hold, delegate.machine))
        };
        for (hold, applies) in [
            (Hold::OntoLocal, delegate.machine == LOCAL && asker.machine != LOCAL),
            (Hold::OtherFolder, asked.strange_folder),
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

    fn check(&self, scene: &Scene, session: &Session) {
        let given = &self.given[&session.id];
        let within = session.access <= given.access || self.planned.contains_key(&session.id);
        assert!(within, "it has more access than {}: {session:?}", given.access);
        let Some(now) = scene.broker().session(session.id) else { return };
        assert_eq!(now.policy, given.policy, "its own settings are not those that it was given");

        let scopes = scene.broker().scopes(session.id);
        for floor in &given.floors {
            let holds = [
                scopes.inbound().value >= floor.inbound.filter(|&it| it != Inbound::Accept),
                !scopes.send().value || floor.send != Some(false),
                !scopes.list().value || floor.list != Some(false),
                scopes.isolate_machines().value || floor.isolate_machines != Some(true),
                Some(scopes.screening().value) >= floor.screening,
            ];
            assert!(!holds.contains(&false), "it has shed a setting of {floor:?}: {session:?}");
        }
    }
}
