//! A test kit that drives Recado's core directly, in virtual time. The scenarios and properties are
//! in `tests/`.
//!
//! | module | its part |
//! |---|---|
//! | `test_host` | a broker with a world and a clock; crashes, and calls that await their reply |
//! | `memory_world` | that [`World`](recado_core::World), in memory |
//! | `promises` | what every effect and every step is checked against, in any test |
//! | `actions` | one-line helpers for what agents, guests and the operator do |
//! | `landings` | the same for landings, and random inputs about them |
//! | [`tool`] | calls, with their usual arguments |
//! | `mirror`, `pipe` | two test hosts, and the frames between them |
//! | `rng`, `random_inputs` | random inputs of every kind for one broker |
//! | [`sim`] | the whole system, from one seed |
//! | `conformance` | [`check_world`], which holds another `World` to the answers of the one in memory |

mod actions;
mod conformance;
mod landings;
mod memory_world;
mod mirror;
mod pipe;
mod promises;
mod random_inputs;
mod rng;
pub mod sim;
mod test_host;
pub mod tool;

pub use conformance::{WorldUnderTest, check_world};
pub use landings::commit;
pub use memory_world::{MemoryWorld, Records, TimelineEntry};
pub use mirror::{HOST, Mirror};
pub use rng::SeededRng;
pub use test_host::{CallHandle, LAB, LOCAL, Size, TestHost, VM};
