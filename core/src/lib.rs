//! Every rule of Recado, its wire format, and the calling side of a link.
#![no_std]
#![forbid(unsafe_code)]

mod call;
mod id;
pub mod limits;
pub mod link;
mod name;
mod policy;
mod presence;
mod refusal;
mod time;
pub mod wire;
mod word;

pub use call::*;
pub use id::*;
pub use name::*;
pub use policy::*;
pub use presence::*;
pub use refusal::*;
pub use time::*;
pub use word::UnknownWord;
