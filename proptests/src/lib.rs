//! Drives Recado's core directly, in virtual time. The scenarios and properties are in `tests/`.
//!
//! | module | its part |
//! |---|---|
//! | `store` | a [`World`](recado_core::World) in memory |
//! | `scene` | a broker with that world and a clock; crashes, and calls that await their reply |
//! | `mirror` | two scenes, and the link between them |
//! | `promises` | what every effect and every step is checked against, in any test |
//! | `story` | what agents, guests and the operator do, in a word each |
//! | [`tool`] | calls, with their usual arguments |
//! | `dice`, `chance` | random moves, and any input at all for one broker |
//! | `pipe` | frames on their way |
//! | [`sim`] | the whole system, from one seed |

mod chance;
mod dice;
mod mirror;
mod pipe;
mod promises;
mod scene;
pub mod sim;
mod store;
mod story;
pub mod tool;

pub use dice::Move;
pub use mirror::{HOST, Mirror};
pub use scene::{LAB, LOCAL, Scene, Size, Ticket, VM};
pub use store::{Entry, Records, Store};
