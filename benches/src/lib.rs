//! Shared code for Recado's benchmarks. Microbenchmarks are in `benches/`, and benchmarks of the
//! whole program in `src/bin/`.
//!
//! | module | job |
//! |---|---|
//! | `relay` | passes messages through the broker alone, with no I/O |
//! | `null_world` | the `World` for that broker, which stores nothing |
//! | `sandbox` | an isolated, running Recado |
//! | `agent` | a session in a sandbox, driven through a real MCP shim |
//! | `usage` | the memory, descriptors and processor time of processes |

mod agent;
mod null_world;
mod relay;
mod sandbox;
mod usage;

pub use agent::Agent;
pub use relay::Relay;
pub use sandbox::{LOCAL, Sandbox, output, program, run, source_file, until};
pub use usage::Usage;

/// A percentile, by the nearest-rank method.
pub fn percentile(values: &[f64], rank: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * rank).div_ceil(100) - 1]
}
