//! What the targets in `fuzz_targets/` share. `scripts/fuzz` runs them.
//!
//! | module | its part |
//! |---|---|
//! | `dice` | any bytes as a value of any wire type, with ids that mostly exist |
//! | `steps` | what guests, another host and the operator do to a broker |
//!
//! A target for code in `shim/` or `std-host/` includes the source files that it needs, by path.
//! Depending on those packages would instrument tokio, SQLite and the rest, which takes minutes.

mod dice;
mod steps;

pub use dice::Dice;
pub use steps::{Host, Player, scene, trace};
