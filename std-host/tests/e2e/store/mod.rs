//! The store on a disk that fills, when it is damaged or removed, and as earlier versions left it.

mod damaged;
mod earlier;
mod full;
mod removed;

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::kit::{Fields, NO_BRAKES, Team, assert_has, until};

/// The store's file that has this after `recado.db`.
fn file(team: &Team, suffix: &str) -> PathBuf {
    team.home.path().join(format!("recado.db{suffix}"))
}
