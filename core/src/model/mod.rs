//! The vocabulary of the other layers, as plain values. Nothing here knows about the broker.

mod access;
mod call;
pub(crate) mod cbor_list;
mod contact;
mod exchange;
mod group;
mod hold;
mod id;
mod landing;
pub mod limits;
mod machine;
mod message;
mod name;
mod need;
mod note;
mod object_id;
mod policy;
mod presence;
mod prompt;
mod refusal;
mod session;
mod string_enum;
mod time;
mod timeline;

pub use self::{
    access::*, call::*, contact::*, exchange::*, group::*, hold::*, id::*, landing::*, machine::*,
    message::*, name::*, need::*, note::*, object_id::*, policy::*, presence::*, prompt::*,
    refusal::*, session::*, string_enum::*, time::*, timeline::*,
};
