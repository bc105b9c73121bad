//! Black-box tests of Recado: a real host, guest, shims, tmux, git and SQLite, with scripted
//! agents.
//!
//! The suite is one binary, so that it is linked only once. It has a module for each topic.

mod archiving;
mod audit;
mod background_jobs;
#[cfg(target_os = "linux")]
mod bad_input;
mod console;
mod console_api;
mod crashes;
mod delegations;
mod demo;
mod digest;
mod doctor;
mod environment;
mod example_shim;
mod files;
mod gc;
mod git;
mod groups;
mod hostile_guest;
mod hosts;
mod identity;
mod install;
mod known_pitfalls;
mod landing;
mod machine_start;
mod machines;
mod many_launches;
mod mcp;
mod messages;
mod models;
mod needs_you;
mod notices;
mod old_protocol;
mod operator;
mod packaging;
mod private_folder;
mod process_cleanup;
mod prompts;
mod pruning;
mod reach;
mod ready_worktrees;
mod renamed_project;
mod requests;
mod resuming;
mod rules;
#[cfg(target_os = "linux")]
mod sandboxed;
mod scanner;
mod screening;
mod script_senders;
mod sessions;
mod small_disk;
mod startup_failures;
mod stopped_workers;
mod store;
mod through_tmux;
mod timeline;
mod tunnel;
mod worktrees;
