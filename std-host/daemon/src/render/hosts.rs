//! Other hosts, and the read-only exchanges that are mirrored from them.

use recado_api::Failure;
use recado_core::{
    Address, Code, Connection, Machine, MachineRole, Party, Prefix, Refusal, Session,
};
use recado_text::excerpt::clip;
use serde_json::{Value, json};

use super::Renderer;

impl Renderer<'_> {
    /// A session's name, followed by `@HOST` if it is another host's.
    pub(super) fn full_name(&self, session: &Session) -> String {
        match self.store.host_name(session.machine) {
            Some(host) => format!("{}@{host}", session.label()),
            None => session.label().to_string(),
        }
    }

    /// Another host as the operator sees it.
    pub fn host(&self, host: &Machine) -> recado_api::Host {
        recado_api::Host {
            name: host.name.to_string(),
            mirrored: host.role == MachineRole::Far,
            state: self.broker.connection(host.id),
            problem: self.mirrors.problem(host.id).map(str::to_owned),
            version: self.mirrors.release(host.id).map(str::to_owned),
            sessions: self.broker.mirrored().filter(|it| it.machine == host.id).count(),
        }
    }

    /// The other hosts, as this caller's `status` lists them.
    pub(super) fn hosts_of(&self, caller: Party) -> Vec<Value> {
        let row = |host: &Machine| {
            if caller.sees_host() {
                return Some(json!(self.host(host)));
            }
            let is_listed = self.broker.reaches(caller, host.id);
            let (name, state) = (host.name.as_str(), self.broker.connection(host.id).as_str());
            is_listed.then(|| json!({ "name": name, "mirrored": true, "state": state }))
        };
        self.broker.hosts().filter_map(row).collect()
    }

    /// The failure for a refusal that has to do with another host, or `None` for any other refusal.
    pub(super) fn failure_for_other_host(
        &self,
        caller: Party,
        named: Address<'_>,
        refusal: Refusal,
    ) -> Option<Failure> {
        use Refusal::*;
        let is_unknown = matches!(refusal, UnknownSession | UnknownExchange | UnknownQuestion);
        if is_unknown && caller == Party::Operator && named.remote().is_none() {
            return self.read_only(named);
        }
        let host = if refusal == UnknownMachine { named.as_str() } else { named.remote()?.1 };
        let Machine { id, name, role, .. } = self.broker.hosts().find(|it| it.name.is(host))?;
        let message = match refusal {
            OutOfReach if *role == MachineRole::Near => format!(
                "{name} mirrors this host, and that works one way: you can only reply to what comes from there"
            ),
            _ if !self.broker.reaches(caller, *id) => return None,
            UnknownMachine => format!(
                "{name} is another host, and agents are started only on this one's machines; \
                 ask a session that runs there, as @NAME@{name}"
            ),
            UnknownSession if self.broker.connection(*id) != Connection::Connected => format!(
                "no session '{}' is known, and the link to {name} is down; `recado machines` says why",
                clip(named.as_str(), 80)
            ),
            _ => return None,
        };
        Some(Failure::new(refusal.code(), message))
    }

    /// The failure for an operator who named a mirrored exchange, or a question in one.
    fn read_only(&self, id: Address<'_>) -> Option<Failure> {
        let prefix = Prefix::parse(id.as_str())?.to_string();
        let exchange = self.mirrors.exchanges().find(|exchange| {
            let mut ids = exchange.questions.iter().map(|it| &it.id).chain([&exchange.id]);
            ids.any(|id| id.starts_with(&prefix))
        })?;
        let host = exchange.host.as_ref()?;
        let message =
            format!("{prefix} belongs to {host}, and is read-only here; run the command on {host}");
        Some(Failure::new(Code::Refused, message))
    }
}
