//! What Recado's benchmarks stand on. Those of one function are in `benches/`, and those of the
//! whole program in `src/bin/`.
//!
//! | module | job |
//! |---|---|
//! | `void` | a world for the broker alone |
//! | `stage` | a running Recado of a benchmark's own |
//! | `agent` | a session on it, by way of a real MCP shim |
//! | `usage` | what its processes use |

mod agent;
mod stage;
mod usage;
mod void;

pub use agent::Agent;
pub use stage::{LOCAL, Stage, program, run};
pub use usage::Usage;
pub use void::Void;
