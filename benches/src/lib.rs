//! What Recado's benchmarks stand on. Those of one function are in `benches/`, and those of the
//! whole program in `src/bin/`.
//!
//! | module | job |
//! |---|---|
//! | `relay`, `void` | the broker alone, and a world for it |
//! | `stage` | a running Recado of a benchmark's own |
//! | `agent` | a session on it, by way of a real MCP shim |
//! | `usage` | what its processes use |

mod agent;
mod relay;
mod stage;
mod usage;
mod void;

pub use agent::Agent;
pub use relay::Relay;
pub use stage::{LOCAL, Stage, program, run};
pub use usage::Usage;
