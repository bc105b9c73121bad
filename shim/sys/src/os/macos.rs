//! What neither POSIX nor a crate answers, on macOS. `linux.rs` has the same items.
//!
//! The calls are those of `<libproc.h>`. They fail for another user's process.
#![expect(unsafe_code, reason = "no crate wraps these calls without needing Apple's SDK to build")]

use std::ffi::{OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use crate::process::OpenFile;

/// `PROC_PIDFDVNODEPATHINFO` of `<sys/proc_info.h>`, which the `libc` crate lacks.
const FILE_WITH_PATH: c_int = 2;

/// `FWRITE` of `<sys/fcntl.h>`.
const OPEN_FOR_WRITING: u32 = 2;

/// The answer to [`FILE_WITH_PATH`]: `struct vnode_fdinfowithpath`.
#[repr(C)]
struct FileWithPath {
    /// The first field of a `struct proc_fileinfo`: the kernel's flags for the open file.
    open_flags: u32,
    _rest: [u32; 5],
    file: libc::vnode_info_path,
}

const _: () = assert!(size_of::<FileWithPath>() == 1200);

/// The foreground process group of a process's controlling terminal, if it has one.
pub fn foreground_group(pid: u32) -> Option<u32> {
    // SAFETY: `proc_bsdinfo` has only integers, and the call writes at most `size` bytes.
    let info: libc::proc_bsdinfo = unsafe {
        query(|to, size| libc::proc_pidinfo(pid.cast_signed(), libc::PROC_PIDTBSDINFO, 0, to, size))
    }?;
    // Without a terminal, the device is `NODEV`.
    (info.e_tdev != u32::MAX).then_some(info.e_tpgid)
}

/// Whether a process whose first thread has exited still has others. Here they all exit together.
pub fn has_threads_left(_pid: u32) -> bool {
    false
}

/// A process's open descriptors.
pub fn descriptors(pid: u32) -> Vec<i32> {
    // SAFETY: both calls below give a buffer of `size` bytes, or a null pointer and no size.
    let list = |to: *mut c_void, size: usize| unsafe {
        let bytes =
            libc::proc_pidinfo(pid.cast_signed(), libc::PROC_PIDLISTFDS, 0, to, size as c_int);
        usize::try_from(bytes).unwrap_or_default() / size_of::<libc::proc_fdinfo>()
    };
    // Without a buffer, the call says how much space it needs.
    let mut found =
        vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; list(ptr::null_mut(), 0)];
    let count = list(found.as_mut_ptr().cast(), size_of_val(&found[..]));
    found.iter().take(count).map(|it| it.proc_fd).collect()
}

/// The file or device behind one of a process's descriptors. A pipe or a socket has none.
pub fn open_file(pid: u32, descriptor: i32) -> Option<OpenFile> {
    // SAFETY: `FileWithPath` has only integers, and the call writes at most `size` bytes.
    let FileWithPath { open_flags, file, .. } = unsafe {
        query(|to, size| {
            libc::proc_pidfdinfo(pid.cast_signed(), descriptor, FILE_WITH_PATH, to, size)
        })
    }?;
    let path = file.vip_path.as_flattened().iter().map(|&it| it as u8);
    let path: Vec<_> = path.take_while(|&byte| byte != 0).collect();
    let stat = file.vip_vi.vi_stat;
    // `std` widens a device's number as a signed one.
    let id = (stat.vst_dev.cast_signed() as u64, stat.vst_ino);
    Some(OpenFile {
        path: OsStr::from_bytes(&path).into(),
        id,
        is_writable: open_flags & OPEN_FOR_WRITING != 0,
    })
}

/// Whether `path` is on a network file system.
pub fn is_on_network(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|it| it.f_flags & libc::MNT_LOCAL as u32 == 0)
}

/// Gives `fill` the address and the size of a `T`, and returns that if `fill` wrote all of it.
///
/// # Safety
///
/// Every pattern of bits must be a valid `T`.
unsafe fn query<T>(fill: impl FnOnce(*mut c_void, c_int) -> c_int) -> Option<T> {
    let (mut value, size) = (MaybeUninit::<T>::zeroed(), size_of::<T>() as c_int);
    // SAFETY: the value is zeroed, and the caller promises that any bits will do.
    (fill(value.as_mut_ptr().cast(), size) == size).then(|| unsafe { value.assume_init() })
}
