//! Checks the store's integrity, and the disk that it is on.

use recado_ipc::home::Home;

use super::finding::Finding;

const CHECK: &str = "store";

pub fn check(home: &Home, is_full: bool) -> Finding {
    let path = home.store();
    if let Err(error) = recado_store::check_integrity(&path) {
        return Finding::wrong(CHECK, format!("{error:#}"), "run `recado stop` before you move it");
    }
    if is_full {
        let fix = "run `recado gc`, with a shorter `keep` if need be, or free 32 MiB there";
        return Finding::wrong(CHECK, "its disk is full, so sends are refused", fix);
    }
    if recado_sys::fs::is_on_network(home.path()) {
        let finding = "it is on a network file system, where a second computer would damage it";
        return Finding::advice(CHECK, finding, "set RECADO_HOME to a folder on a local disk");
    }
    Finding::ok(CHECK, if path.exists() { "it is intact" } else { "the first host will make it" })
}
