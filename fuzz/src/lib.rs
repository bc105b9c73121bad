//! What the targets in `fuzz_targets/` share. `scripts/fuzz` runs them.
//!
//! | module | job |
//! |---|---|
//! | `byte_source` | turns any bytes into a value of any wire type, with ids that mostly exist |
//! | `steps` | what guests, a peer host and the operator do to a broker |

mod byte_source;
mod steps;

pub use byte_source::ByteSource;
pub use steps::{Player, Target, new_host, trace};
