//! The host daemon and the operator's command line.

pub mod operator;
