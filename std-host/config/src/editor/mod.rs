//! Changing one key in someone's settings file, and leaving the rest as they wrote it.
//!
//! | module | job |
//! |---|---|
//! | `document` | a settings file's text, changed in one place at a time |
//! | `json`, `toml` | the same for each format |
//! | `disk` | replacing a file whole |

pub mod disk;
mod document;
mod json;
mod toml;

pub use document::{Document, Operation};
