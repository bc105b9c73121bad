//! The store: whether it is sound, and what it lies on.

use recado_shim::home::Home;

use super::Finding;
use crate::store;

const CHECK: &str = "store";

/// The kernel's numbers for NFS, the three SMBs, 9P, Ceph and the two AFSs.
const NETWORKED: [u32; 8] =
    [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997, 0x00c3_6400, 0x5346_414f, 0x6b41_4653];

pub fn examine(home: &Home, is_full: bool) -> Finding {
    let path = home.store();
    if let Err(error) = store::examine(&path) {
        return Finding::wrong(CHECK, format!("{error:#}"), "run `recado stop` before you move it");
    }
    if is_full {
        let fix = "run `recado gc`, with a shorter `keep` if need be, or free 32 MiB there";
        return Finding::wrong(CHECK, "its disk is full, so sends are refused", fix);
    }
    if rustix::fs::statfs(home.path()).is_ok_and(|it| NETWORKED.contains(&(it.f_type as u32))) {
        let finding = "it is on a network file system, where a second computer would damage it";
        return Finding::advice(CHECK, finding, "set RECADO_HOME to a folder on a local disk");
    }
    Finding::ok(CHECK, if path.exists() { "it is sound" } else { "the first host will make it" })
}
