//! Unit tests of profiles. The suite in `std-host/tests/agents` runs the real programs.
//!
//! - `format`: reading, merging and checking tables
//! - `access`: modes, and what may be sent to which machine
//! - `launch`: command lines
//! - `install`: agents that are opened by hand
//! - `hooks`: what events mean, and which process is which agent
//! - `screen`: the captures in `screens/`

mod access;
mod format;
mod hooks;
mod install;
mod launch;
mod screen;

use crate::{Profile, ProfileError, built_in};

fn agent(name: &str) -> Profile {
    built_in().remove(name).unwrap()
}

fn define(name: &str, table: &str) -> Result<Profile, ProfileError> {
    Profile::define(name, toml::from_str(table).unwrap())
}

fn custom_agent() -> Profile {
    let table = r#"
        command = ["my-agent", "{prompt}"]
        resume = ["my-agent", "--resume", "{conversation}", "{prompt}"]
        class = "prompts"
    "#;
    define("mine", table).unwrap()
}
