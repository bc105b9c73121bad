//! The host's part in carrying files. It reads no sender's disk: the sender's guest does.
//!
//! A message's files are first surveyed, which screens their names and finds their secrets. They
//! are then copied, and land only if what streams is what was surveyed. Each job has a thread, and
//! connections of its own.
//!
//! | module | job |
//! |---|---|
//! | `carrier` | starting and stopping jobs |
//! | `turns` | how many run at once |
//! | `tickets` | from a ticket to a guest's connection |
//! | `job` | a survey, or a copy by one of the routes |
//! | `names` | what files land as, and screening what they are called |
//! | `tally` | checking a parcel as it streams |
//! | `left_out` | the entries that do not arrive |
//! | `spool` | the files of held messages, and of those for other hosts |
//! | `lend` | serving another host from the spool |
//! | `setback` | why a job failed, in words |

mod carrier;
mod job;
mod left_out;
mod lend;
mod names;
mod setback;
mod spool;
mod tally;
mod tickets;
mod turns;

pub use carrier::Carrier;
pub use job::{Done, Job, Task};
pub use left_out::LeftOut;
pub use setback::Setback;
pub use tally::{Survey, Tallied};
pub use tickets::Tickets;
