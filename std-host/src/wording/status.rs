//! A caller's own status: who it is, and the settings in force for it.

use recado_core::{Party, Scope, Setting};
use serde_json::{Value, json};

use super::View;
use crate::settings::{KEEP, span_to_text};
use crate::store::Result;

impl View<'_> {
    pub(super) fn status(&self, caller: Party) -> Result<Value> {
        let (label, machine) = self.store.locate(caller)?;
        let project = caller.session().map(|id| self.store.dossier(id)).transpose()?;
        let project = project.and_then(|dossier| dossier.project_problem);
        let audit = if caller.sees_host() { self.audit()? } else { Value::Null };
        let mut settings = self.settings_of(caller);
        if caller.sees_host() {
            self.add_host_settings(&mut settings);
        }
        Ok(json!({
            "session_id": caller.session().map(|id| id.to_string()),
            "name": label.trim_start_matches('@'),
            "machine": self.store.machine_name(machine),
            "live": true,
            "version": env!("CARGO_PKG_VERSION"),
            "settings": settings,
            "hosts": self.hosts_of(caller),
            "audit": audit,
            "scanner": self.scanner.state().to_string(),
            "problems": self.problems().chain(project).collect::<Vec<_>>(),
        }))
    }

    /// How forwarding goes; null if it is not set up.
    pub fn audit(&self) -> Result<Value> {
        self.forwarder.map_or(Ok(Value::Null), |forwarder| forwarder.state(self.store))
    }

    /// Each setting that is in force for a party, and where it came from.
    pub fn settings_of(&self, party: Party) -> Value {
        let scopes = self.broker.scopes(party);
        let (brakes, usual) = (self.settings.config.brakes, recado_core::Brakes::default());
        json!({
            "inbound": show(scopes.inbound(), |it| it.map_or("by permission class", |it| it.as_str())),
            "send": show(scopes.send(), Value::Bool),
            "list": show(scopes.list(), Value::Bool),
            "isolate_machines": show(scopes.isolate_machines(), Value::Bool),
            "screening": show(scopes.screening(), |it| it.as_str()),
            "hold_expiry": show(scopes.hold_expiry(), span_to_text),
            "renotify_after": show(scopes.renotify_after(), span_to_text),
            "burst": unscoped(brakes.burst, usual.burst, Value::from),
            "rate_per_minute": unscoped(brakes.rate_per_minute, usual.rate_per_minute, Value::from),
            "duplicate_window": unscoped(brakes.duplicate_window, usual.duplicate_window, span_to_text),
            "ping_pong": unscoped(brakes.ping_pong, usual.ping_pong, Value::from),
            "max_delegates": unscoped(brakes.max_delegates, usual.max_delegates, Value::from),
        })
    }

    /// Adds the settings that are the host's own affair.
    fn add_host_settings(&self, shown: &mut Value) {
        let command = |words: &[String]| {
            unscoped(words, &[], |words| (!words.is_empty()).then(|| words.to_vec()))
        };
        shown["keep"] = unscoped(self.settings.keep, KEEP, span_to_text);
        shown["notify_command"] = command(&self.settings.notify_command);
        shown["worktree_setup"] = command(&self.settings.worktree_setup);
    }
}

fn show<T, V: Into<Value>>(setting: Setting<T>, spell: impl FnOnce(T) -> V) -> Value {
    json!({ "value": spell(setting.value).into(), "source": setting.scope.as_str() })
}

/// A setting that only the operator's own file can give.
fn unscoped<T: PartialEq, V: Into<Value>>(
    value: T,
    default: T,
    spell: impl FnOnce(T) -> V,
) -> Value {
    let scope = if value == default { Scope::Default } else { Scope::User };
    show(Setting { scope, value }, spell)
}
