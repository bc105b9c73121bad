//! Text handling that needs neither the operating system nor a runtime.
//!
//! | item | job |
//! |---|---|
//! | [`excerpt`] | shortening text |
//! | [`printable()`], [`printable_line`] | making untrusted text safe for a terminal |
//! | [`reveal()`] | showing a text for approval, with nothing hidden |
//! | [`secrets`] | finding and masking tokens, keys and credential files |
//! | [`ansi`] | reading the styles in a captured terminal screen |
//! | [`diff`] | reading a unified diff |
//! | [`major_and_minor`] | reading the version that a program prints |

pub mod ansi;
pub mod diff;
pub mod excerpt;
mod printable;
mod reveal;
pub mod secrets;
mod version;

pub use printable::{printable, printable_line};
pub use reveal::reveal;
pub use version::major_and_minor;
