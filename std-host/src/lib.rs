//! The host daemon and the operator's command line.
//!
//! | module | job |
//! |---|---|
//! | [`cli`] | the `recado` command |
//! | [`daemon`] | starting, keeping and stopping the host and the local guest |
//! | [`serve`] | the running host |
//! | [`operator`] | the socket that the command line talks to it over |
//! | [`screening`] | whether a text is an injection |
//! | [`settings`] | the settings files, reloaded live |
//! | [`demo`] | a tour with scripted agents |

pub mod cli;
pub mod daemon;
pub mod demo;
pub mod operator;
pub mod screening;
pub mod serve;
pub mod settings;
