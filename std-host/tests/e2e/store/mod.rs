//! The store when the disk is full, when it is damaged or removed, and when an earlier version
//! wrote it.

mod damaged;
mod full;
mod migrations;
mod removed;

use std::fs;
use std::path::PathBuf;

use recado_testkit::{JsonExt, NO_BRAKES, Team, assert_has, until};
use serde_json::json;

/// Returns the path of `recado.db` with this suffix.
fn store_file(team: &Team, suffix: &str) -> PathBuf {
    team.home.path().join(format!("recado.db{suffix}"))
}
