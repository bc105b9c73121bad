//! The result of `status`: who the caller is, and which settings apply to it.

use indexmap::IndexMap;
use recado_api::AuditStatus;
use recado_config::{KEEP, span_to_text};
use recado_core::{Party, Scope, Setting};
use recado_store::Result;
use serde_json::{Value, json};

use super::Renderer;

impl Renderer<'_> {
    pub(super) fn status(&self, caller: Party) -> Result<Value> {
        let (label, machine) = self.store.locate(caller)?;
        let project = caller.session().map(|id| self.store.session_details(id)).transpose()?;
        let project = project.and_then(|details| details.project_problem);
        let audit = if caller.sees_host() { self.audit()? } else { None };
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

    /// How forwarding is going, or `None` if it is not set up.
    pub fn audit(&self) -> Result<Option<AuditStatus>> {
        self.exporter.map(|exporter| exporter.status(self.store)).transpose()
    }

    /// Each setting that applies to a party, and where it comes from.
    pub fn settings_of(&self, party: Party) -> IndexMap<String, recado_api::Setting> {
        let scopes = self.broker.scopes(party);
        let (brakes, default) = (self.settings.config.brakes, recado_core::Brakes::default());
        let settings = [
            (
                "inbound",
                show(scopes.inbound(), |it| it.map_or("by permission class", |it| it.as_str())),
            ),
            ("send", show(scopes.send(), Value::Bool)),
            ("list", show(scopes.list(), Value::Bool)),
            ("isolate_machines", show(scopes.isolate_machines(), Value::Bool)),
            ("screening", show(scopes.screening(), |it| it.as_str())),
            ("hold_expiry", show(scopes.hold_expiry(), span_to_text)),
            ("renotify_after", show(scopes.renotify_after(), span_to_text)),
            ("burst", unscoped(brakes.burst, default.burst, Value::from)),
            (
                "rate_per_minute",
                unscoped(brakes.rate_per_minute, default.rate_per_minute, Value::from),
            ),
            (
                "duplicate_window",
                unscoped(brakes.duplicate_window, default.duplicate_window, span_to_text),
            ),
            ("ping_pong", unscoped(brakes.ping_pong, default.ping_pong, Value::from)),
            ("max_delegates", unscoped(brakes.max_delegates, default.max_delegates, Value::from)),
        ];
        settings.into_iter().map(|(key, setting)| (key.to_owned(), setting)).collect()
    }

    /// Adds the settings that concern the host rather than a session.
    fn add_host_settings(&self, shown: &mut IndexMap<String, recado_api::Setting>) {
        let command = |words: &[String]| {
            unscoped(words, &[], |words| (!words.is_empty()).then(|| words.to_vec()))
        };
        shown.insert("keep".to_owned(), unscoped(self.settings.keep, KEEP, span_to_text));
        shown.insert("notify_command".to_owned(), command(&self.settings.notify_command));
        shown.insert("worktree_setup".to_owned(), command(&self.settings.worktree_setup));
    }
}

fn show<T, V: Into<Value>>(
    setting: Setting<T>,
    to_json: impl FnOnce(T) -> V,
) -> recado_api::Setting {
    recado_api::Setting { value: to_json(setting.value).into(), source: setting.scope.to_string() }
}

/// A setting that only the operator'"'"'s own file can set.
fn unscoped<T: PartialEq, V: Into<Value>>(
    value: T,
    default: T,
    to_json: impl FnOnce(T) -> V,
) -> recado_api::Setting {
    let scope = if value == default { Scope::Default } else { Scope::User };
    show(Setting { scope, value }, to_json)
}
