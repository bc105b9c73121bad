//! Recado over real vsock, in a VM that QEMU emulates.
//!
//! Run `scripts/build-shim` and `scripts/install-vm`, then `cargo test -p recado --test vm --
//! --ignored`.
//!
//! The machine that runs the tests may itself be a VM, whose vsock device belongs to someone else.
//! So vsock is opened only inside a test VM, which is recognised by [`vm::MARKER`].
//!
//! - [`host_outside`]: the host is outside the VM, and the guest inside
//! - [`host_inside`]: both are inside, so that the host listens on vsock
//! - [`landing`]: a repository goes in, and a branch comes back
//! - [`power_cuts`]: the host runs on the VM's disk, and the VM is killed
//! - [`prompts`]: the operator decides a permission prompt of an agent in the VM
//! - [`vm`]: the VM, its `start` command and a shell in it
//! - [`image`]: the VM's root file system
//! - [`worker`]: a scripted agent in the VM
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod host_inside;
mod host_outside;
mod image;
mod landing;
mod power_cuts;
mod prompts;
mod vm;
mod worker;
