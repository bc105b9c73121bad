//! The host daemon and the operator's command line.
//!
//! | module | job |
//! |---|---|
//! | [`cli`] | the `recado` command |
//! | [`console`] | its window on who is doing what |
//! | [`daemon`] | starting, keeping and stopping the host and the local guest |
//! | `serve` | the running host |
//! | `machines` | its links to guests |
//! | [`hosts`] | its links to other hosts, over SSH |
//! | `files` | carrying messages' files between them |
//! | `engine` | the thread that runs core's broker, and commits before it answers |
//! | `store` | SQLite |
//! | `wording` | core's decisions as results, notes and timeline rows |
//! | [`audit`] | forwarding the timeline to a collector |
//! | `http` | the HTTP client for that and for downloads, and its proxy rules |
//! | `backoff` | how long to wait before trying a collector or another host again |
//! | [`operator`] | the socket that the command line talks to it over |
//! | [`screening`] | whether a text is an injection |
//! | [`scanner`] | its second stage: ONNX Runtime, and a model for it |
//! | `verdicts` | screening without holding anyone up |
//! | [`settings`] | the settings files, reloaded live |
//! | `doctor` | what is wrong with an installation, and how to mend it |
//! | `install` | Recado in an agent's own settings |
//! | `editor` | changing one key in a settings file |
//! | [`demo`] | a tour with scripted agents |

pub mod audit;
mod backoff;
pub mod cli;
pub mod console;
pub mod daemon;
pub mod demo;
mod doctor;
mod editor;
mod engine;
mod files;
pub mod hosts;
mod http;
mod install;
mod machines;
pub mod operator;
pub mod scanner;
pub mod screening;
mod serve;
pub mod settings;
mod store;
mod verdicts;
mod wording;
