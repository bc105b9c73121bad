//! The console as a user sees it: the real program, started from a shell in a private tmux server.

mod sessions;
mod terminal;

mod forms;
mod hosts;
mod leading;
mod pages;
mod prompts;
mod review;
