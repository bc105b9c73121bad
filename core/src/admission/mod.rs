//! Whether a message may pass, has to wait for the operator, or is refused.
//!
//! | module | what it decides |
//! |---|---|
//! | `reach` | which machine may open contact with which |
//! | `capacity` | whether the tables can take a message and all that may follow from it |
//! | `brakes` | whether a sender is too fast, or repeats itself |
//! | `hops` | whether a message is part of a loop |
//! | `access`, `places` | what a delegate may do, and where it may work |
//! | `holds` | which messages wait for the operator, and what an approval releases |
//! | `late_approval` | how the operator revives a withheld or expired message |

mod access;
mod brakes;
mod capacity;
mod holds;
mod hops;
mod late_approval;
mod places;
mod reach;
