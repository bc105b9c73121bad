//! Changes single keys in a JSON or TOML settings file, and preserves its comments and layout.
//!
//! | module | job |
//! |---|---|
//! | `document` | a file's text, edited one key at a time |
//! | `format` | the interface of a file format |
//! | `json`, `toml` | the two formats |
//! | `disk` | reading a file, and replacing it atomically |

pub mod disk;
mod document;
mod format;
mod json;
mod toml;

pub use document::Document;
pub use format::Operation;
