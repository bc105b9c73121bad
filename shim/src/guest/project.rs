//! A session's project settings file, which the guest fetches and the host reads.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// The file's name in a session's folder.
const NAME: &str = ".recado.toml";
/// Far more than its handful of keys need, and little enough to send for every session at once.
pub const BYTES: usize = 16 * 1024;

/// The bytes of the file in `folder`, if there is one.
pub fn read(folder: &Path) -> io::Result<Option<Vec<u8>>> {
    // Opening a pipe would otherwise wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = match rustix::fs::open(folder.join(NAME), flags, Mode::empty()) {
        Err(rustix::io::Errno::NOENT) => return Ok(None),
        file => File::from(file?),
    };
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    if file.take(BYTES as u64 + 1).read_to_end(&mut bytes)? > BYTES {
        return Err(io::Error::other(format!("it is larger than {} KiB", BYTES / 1024)));
    }
    Ok(Some(bytes))
}
