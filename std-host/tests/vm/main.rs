//! Recado over real vsock, in a VM that QEMU emulates.
//!
//! Run `scripts/build-shim` and `scripts/install-vm`, then
//! `cargo test -p recado --test vm -- --ignored`.
//!
//! The machine that runs the tests may be a VM itself, whose vsock device is somebody else's. So
//! vsock is opened only in a VM of ours, which is known by [`vm::MARKER`].
//!
//! - [`boundary`]: the host is outside, and the guest inside
//! - [`listener`]: both are inside, so that the host listens on vsock
//! - [`vm`]: the VM, its `start` command and a shell in it
//! - [`image`]: its root file system
//! - [`worker`]: a scripted agent in it
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod boundary;
mod image;
#[path = "../kit/mod.rs"]
mod kit;
mod listener;
mod vm;
mod worker;
