//! Other hosts, and the exchanges of theirs that are only seen from here.

use recado_core::{Address, Code, Connection, Machine, Party, Prefix, Refusal, Role, Session};
use recado_shim::excerpt::clip;
use serde_json::{Value, json};

use super::listings::ASK_CHARS;
use super::{View, merge, sparse};
use crate::operator::{Failure, view};

impl View<'_> {
    /// A session's name, with its host if that is another.
    pub(super) fn full_name(&self, session: &Session) -> String {
        match self.store.host_name(session.machine) {
            Some(host) => format!("{}@{host}", session.label()),
            None => session.label().to_string(),
        }
    }

    pub(super) fn host(&self, host: &Machine) -> view::Host {
        view::Host {
            name: host.name.to_string(),
            mirrored: host.role == Role::Far,
            state: self.broker.connection(host.id),
            problem: self.mirrors.problem(host.id).map(str::to_owned),
            version: self.mirrors.release(host.id).map(str::to_owned),
            sessions: self.broker.mirrored().filter(|it| it.machine == host.id).count(),
        }
    }

    /// A host among the rows of `recado machines`.
    pub(super) fn host_row(&self, host: &Machine) -> Value {
        let mut row = json!(self.host(host));
        merge(&mut row, json!({ "host": true }));
        row
    }

    /// The hosts in a caller's `status`.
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

    /// A mirrored host's own exchange, as a row of `recado delegations`.
    pub fn mirrored_delegation(&self, exchange: &view::Exchange) -> Value {
        let question = exchange.questions.first();
        sparse(json!({
            "delegation_id": exchange.id,
            "title": exchange.title,
            "request": exchange.request,
            "status": exchange.status.as_str(),
            "last": exchange.last,
            "pending_ask": question.map(|it| json!({ "ask_id": it.id, "question": clip(&it.text, ASK_CHARS) })),
            "branch": exchange.branch,
            "machine": exchange.worker.machine,
            "asker": format!("@{}", exchange.asker.name),
            "worker": format!("@{}", exchange.worker.name),
            "host": exchange.host,
            "read_only": true,
        }))
    }

    /// The failure for a refusal that another host explains, if this is one.
    pub(super) fn failure_abroad(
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
            OutOfReach if *role == Role::Near => format!(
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

    /// What to tell an operator who gave the id of a mirrored exchange, or of a question in one.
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
