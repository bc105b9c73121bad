//! What runs on each machine, beside the agents.

pub mod frames;
pub mod guest;
pub mod home;
pub mod os;
pub mod profile;
