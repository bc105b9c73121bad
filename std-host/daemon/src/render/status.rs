//! The result of `status`: who the caller is, and which settings apply to it.

use indexmap::IndexMap;
use recado_api::AuditStatus;
use recado_config::{DEFAULT_KEEP, span_to_text};
use recado_core::{LandingMode, Party, Scope, Setting};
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
                scoped_setting(scopes.inbound(), |it| {
                    it.map_or("by permission class", |it| it.as_str())
                }),
            ),
            ("send", scoped_setting(scopes.send(), Value::Bool)),
            ("list", scoped_setting(scopes.list(), Value::Bool)),
            ("isolate_machines", scoped_setting(scopes.isolate_machines(), Value::Bool)),
            ("screening", scoped_setting(scopes.screening(), |it| it.as_str())),
            ("hold_expiry", scoped_setting(scopes.hold_expiry(), span_to_text)),
            ("renotify_after", scoped_setting(scopes.renotify_after(), span_to_text)),
            ("burst", user_setting(brakes.burst, default.burst, Value::from)),
            (
                "rate_per_minute",
                user_setting(brakes.rate_per_minute, default.rate_per_minute, Value::from),
            ),
            (
                "duplicate_window",
                user_setting(brakes.duplicate_window, default.duplicate_window, span_to_text),
            ),
            ("ping_pong", user_setting(brakes.ping_pong, default.ping_pong, Value::from)),
            (
                "max_delegates",
                user_setting(brakes.max_delegates, default.max_delegates, Value::from),
            ),
            (
                "max_exchanges",
                user_setting(brakes.max_exchanges, default.max_exchanges, Value::from),
            ),
        ];
        settings.into_iter().map(|(key, setting)| (key.to_owned(), setting)).collect()
    }

    /// Adds the settings that concern the host rather than a session.
    fn add_host_settings(&self, settings: &mut IndexMap<String, recado_api::Setting>) {
        let command = |words: &[String]| {
            user_setting(words, &[], |words| (!words.is_empty()).then(|| words.to_vec()))
        };
        settings.insert(
            "keep".to_owned(),
            user_setting(self.settings.keep, DEFAULT_KEEP, span_to_text),
        );
        settings.insert("notify_command".to_owned(), command(&self.settings.notify_command));
        let (setup, checks, landing) = self.settings.repositories.defaults();
        settings.insert("worktree_setup".to_owned(), command(setup));
        settings.insert(
            "checks".to_owned(),
            user_setting(checks, &[], |all| (!all.is_empty()).then(|| all.to_vec())),
        );
        settings.insert(
            "landing".to_owned(),
            user_setting(landing, LandingMode::default(), LandingMode::as_str),
        );
    }
}

fn scoped_setting<T, V: Into<Value>>(
    setting: Setting<T>,
    to_json: impl FnOnce(T) -> V,
) -> recado_api::Setting {
    recado_api::Setting { value: to_json(setting.value).into(), source: setting.scope.to_string() }
}

/// A setting that only the operator's own file can set.
fn user_setting<T: PartialEq, V: Into<Value>>(
    value: T,
    default: T,
    to_json: impl FnOnce(T) -> V,
) -> recado_api::Setting {
    let scope = if value == default { Scope::Default } else { Scope::User };
    scoped_setting(Setting { scope, value }, to_json)
}
