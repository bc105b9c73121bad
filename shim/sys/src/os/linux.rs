//! What neither POSIX nor a crate answers, on Linux. `macos.rs` has the same items.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::fs::file_id;
use crate::process::OpenFile;

/// The foreground process group of a process's controlling terminal, if it has one.
#[cfg(feature = "portable")]
pub fn foreground_group(pid: u32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_ascii_whitespace().nth(5)?.parse().ok()
}

/// Whether a process whose first thread has exited still has others.
pub fn has_threads_left(pid: u32) -> bool {
    fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count) > 1
}

/// A process's open descriptors.
pub fn descriptors(pid: u32) -> Vec<i32> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The file or device behind one of a process's descriptors. A pipe or a socket has none.
pub fn open_file(pid: u32, descriptor: i32) -> Option<OpenFile> {
    let link = PathBuf::from(format!("/proc/{pid}/fd/{descriptor}"));
    let path = fs::read_link(&link).ok().filter(|it| it.is_absolute())?;
    // The link's own mode shows how the file was opened.
    let is_writable = !link.symlink_metadata().ok()?.permissions().readonly();
    Some(OpenFile { path: strip_deleted_suffix(&path).into(), id: file_id(&link)?, is_writable })
}

/// Whether `path` is on a network file system.
pub fn is_on_network(path: &Path) -> bool {
    /// The kernel's magic numbers for NFS, the three SMBs, 9P, Ceph and the two AFSs.
    const NETWORKED: [u32; 8] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x0102_1997,
        0x00c3_6400,
        0x5346_414f,
        0x6b41_4653,
    ];
    rustix::fs::statfs(path).is_ok_and(|it| NETWORKED.contains(&(it.f_type as u32)))
}

/// Strips the suffix that `/proc` adds to the path of a file that was removed or replaced.
pub fn strip_deleted_suffix(path: &Path) -> &Path {
    let path = path.as_os_str().as_bytes();
    OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).as_ref()
}
