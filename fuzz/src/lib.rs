//! What the targets in `fuzz_targets/` share. `scripts/fuzz` runs them.
//!
//! | module | its part |
//! |---|---|
//! | `byte_source` | turns any bytes into a value of any wire type, with ids that mostly exist |
//! | `steps` | what guests, a peer host and the operator do to a broker |
//!
//! A target for code in `shim/` or `std-host/` includes the source files that it needs, by path.
//! Depending on those packages would instrument tokio, SQLite and the rest, which takes minutes.

mod byte_source;
mod steps;

pub use byte_source::ByteSource;
pub use steps::{Player, Target, new_host, trace};
