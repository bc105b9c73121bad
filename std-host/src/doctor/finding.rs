//! The result of a check.

use serde::Serialize;

/// The severity of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// The check passed.
    Ok,
    /// Recado works, and could work better.
    Advice,
    /// Something does not work, or is not safe.
    Wrong,
}

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// The name of the check.
    pub check: &'static str,
    /// How much it matters.
    pub level: Level,
    /// What the check found.
    pub finding: String,
    /// How to fix it. `None` if the check passed.
    pub fix: Option<String>,
}

impl Finding {
    pub(super) fn ok(check: &'static str, finding: impl Into<String>) -> Self {
        Self { check, level: Level::Ok, finding: finding.into(), fix: None }
    }

    pub(super) fn advice(
        check: &'static str,
        finding: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { level: Level::Advice, fix: Some(fix.into()), ..Self::ok(check, finding) }
    }

    pub(super) fn wrong(
        check: &'static str,
        finding: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { level: Level::Wrong, ..Self::advice(check, finding, fix) }
    }
}
