//! The shared port, with pipes in memory in place of vsock.
