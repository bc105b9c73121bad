//! Recado as a black box: a real host, guest, shims, tmux, git and SQLite, with puppets for agents.
//!
//! One binary, so that it links once, and a module for each topic.

#[path = "../kit/mod.rs"]
mod kit;

mod archiving;
mod audit;
mod background;
mod bad_input;
mod console;
mod crashes;
mod crowd;
mod delegations;
mod demo;
mod doctor;
mod environment;
mod example_shim;
mod feed;
mod field_faults;
mod files;
mod gc;
mod git;
mod halts;
mod hostile;
mod hosts;
mod identity;
mod install;
mod leftovers;
mod machines;
mod mcp;
mod messages;
mod needs;
mod notices;
mod operator;
mod outdated;
mod private_folder;
mod pruning;
mod reach;
mod refusing_agents;
mod renaming;
mod requests;
mod resuming;
mod rules;
mod sandboxed;
mod scanner;
mod screening;
mod scripts;
mod sessions;
mod shipping;
mod starting;
mod store;
mod timeline;
mod tunnel;
mod worktrees;
