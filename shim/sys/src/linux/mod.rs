//! The Linux implementation: `/proc`, pidfds, inotify and vsock.

pub mod fs;
pub mod mark;
pub mod process;
pub mod socket;
pub mod terminal;
pub mod watch;

/// The machine's host name.
pub fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// Fills a buffer from the kernel's secure random number generator.
pub fn fill_random(buffer: &mut [u8; 16]) -> std::io::Result<()> {
    // The kernel always fills a buffer this small completely.
    rustix::rand::getrandom(buffer, rustix::rand::GetRandomFlags::empty())?;
    Ok(())
}
